//! A process that only forwards signals to its child, and ends as the child does.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGCHLD, SIGTERM};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process;

use super::io::output_pipe;
use super::procfs::parent;
use super::signal_names::Signal;
use super::signals::{INTERRUPTS, ORPHANED, RELAYED, die_of, outlive_parent, send, set_ignored};
use super::spawn::fork;
use super::wait::{Ending, Reaped, reap};

/// The child's hold on its proxy.
pub struct Proxy {
    pid: i32,
    endings: File,
}

/// Returns only in a new child. The parent becomes its signal proxy.
pub fn fork_behind_proxy() -> io::Result<Proxy> {
    let (launcher, pid) = (parent(), std::process::id() as i32);
    let watched: SigSet =
        INTERRUPTS.into_iter().chain(RELAYED).chain([SIGCHLD, ORPHANED]).collect();
    watched.thread_set_mask()?;
    set_ignored(SIGCHLD, false);
    let (mut announced, endings) = output_pipe()?;
    let Some(child) = fork()? else { return Ok(Proxy { pid, endings }) };
    prctl::set_pdeathsig(ORPHANED)?;
    loop {
        match watched.wait() {
            Ok(SIGCHLD) => {
                let (reaped, mut message) = (reap()?, [0; 2]);
                match (announced.read_exact(&mut message).map(|()| message), reaped) {
                    (Ok([0, code]), _) => end_as(Ending::Exited(code)),
                    (Ok([signal, _]), _) => end_as(Ending::Signalled(Signal(signal.into()))),
                    (_, Reaped::Child { ending, .. }) => end_as(ending),
                    _ => {}
                }
            }
            Ok(ORPHANED) if parent() != launcher => send(child, Signal::TERM),
            Ok(ORPHANED) | Err(_) => {}
            Ok(signal) => send(child, Signal(signal as i32)),
        }
    }
}

fn end_as(ending: Ending) -> ! {
    match ending {
        Ending::Exited(code) => std::process::exit(code.into()),
        Ending::Signalled(signal) | Ending::Interrupted(signal) => die_of(signal),
        Ending::TimedOut => die_of(Signal::KILL),
    }
}

impl Proxy {
    /// Has the proxy die of `signal`, or else exit with `code`, while this process lives on.
    pub fn end(mut self, signal: Option<Signal>, code: u8) -> io::Result<()> {
        outlive_parent()?;
        self.endings.write_all(&[signal.map_or(0, |signal| signal.0 as u8), code])?;
        send(self.pid, Signal(SIGCHLD as i32));
        Ok(())
    }
}

/// Runs a program in the foreground, and passes on the interrupts that are sent to this process
/// alone. Whatever the program orphans becomes this process's child.
pub fn run_forwarding_signals(command: &mut Command) -> io::Result<Ending> {
    let watched: SigSet = INTERRUPTS.into_iter().chain([SIGCHLD]).collect();
    watched.thread_set_mask()?;
    set_ignored(SIGCHLD, false);
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC)?;
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            SigSet::empty().thread_set_mask()?;
            Ok(prctl::set_pdeathsig(SIGTERM)?)
        });
    }
    let child = command.spawn()?.id() as i32;
    loop {
        let Some(info) = signals.read_signal()? else { continue };
        // What the terminal sends has reached the whole process group already.
        if info.ssi_signo != SIGCHLD as u32 && info.ssi_code != libc::SI_KERNEL {
            send(child, Signal(info.ssi_signo as i32));
        }
        while let Reaped::Child { pid, ending, .. } = reap()? {
            if pid == child {
                return Ok(ending);
            }
        }
    }
}
