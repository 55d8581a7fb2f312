//! Ports and socket names on this host.

use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{fs, io};

/// A name that only one process on this host can hold, whatever its user, and only while it lives.
pub fn claim_name(name: &str) -> io::Result<OwnedFd> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?).map(Into::into)
}

/// Reads the kernel's tables instead of connecting: some servers accept only one connection.
pub fn is_listening(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| fs::read_to_string(table).ok());
    tables.collect::<String>().lines().any(|line| {
        let fields: Vec<&str> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.ends_with(&suffix))
    })
}
