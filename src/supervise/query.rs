//! Runs a short-lived tool for its output.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::os::{self, spawn};

/// What `tool` prints by `deadline`. An error means that it could not be started.
pub fn output_of(mut tool: Command, deadline: Instant) -> io::Result<Vec<u8>> {
    const MOST: usize = 256 << 10;
    let mut output = Vec::new();
    tool.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = spawn::spawn_tool(&mut tool)?;
    if let Some(mut pipe) = child.stdout.take() {
        let mut buffer = [0; 4096];
        while output.len() < MOST
            && os::io::wait_readable(&[pipe.as_fd()], Some(deadline)).is_ok_and(|ready| ready[0])
            && let Ok(length @ 1..) = pipe.read(&mut buffer)
        {
            output.extend_from_slice(&buffer[..length]);
        }
    }
    _ = child.kill();
    _ = child.wait();
    Ok(output)
}
