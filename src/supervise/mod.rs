//! Runs one command to its end, and leaves none of its descendants behind.
//!
//! Proctor is a subreaper, so whatever the command orphans becomes Proctor's child. One loop waits
//! for output, signals and the current phase's deadline; there are no threads and no polling.

mod signal;
mod stacks;
#[allow(unsafe_code)]
pub mod sys;
mod watch;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::env::Variables;
use crate::text::Text;
use sys::{Notice, Signals};

pub use signal::Signal;
pub use stacks::{Backtrace, explain_hang};

/// Exactly what is handed to `execve`.
#[derive(Clone, Debug)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<Text>,
    pub variables: Variables,
    pub directory: PathBuf,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub deadline: Option<Instant>,
    pub grace: Duration,
    pub keep_leftovers: bool,
    /// Give stderr a pipe of its own. Sharing one keeps the order of the two.
    pub split_streams: bool,
    /// Whether the caller's word that time is up applies to this command.
    pub heeds_callers_timeout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Stdout, with stderr unless they are split.
    Out,
    Err,
}

pub trait Sink {
    fn started(&mut self, pid: i32);
    fn output(&mut self, stream: Stream, bytes: &[u8]);
    /// The command is about to be ended early. Until this returns, it is left as it is.
    fn cutting_short(&mut self, ending: Ending);
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(u8),
    Signalled(Signal),
    TimedOut,
    /// Proctor was told to stop, or its parent died.
    Interrupted(Signal),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Signalled(signal) => write!(f, "died of {signal}"),
            Self::TimedOut => write!(f, "timed out"),
            Self::Interrupted(signal) => write!(f, "was interrupted by {signal}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: i32,
    pub command: Vec<Text>,
}

/// What the command and the descendants that were waited for consumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub user_seconds: f64,
    pub system_seconds: f64,
    /// The largest resident set of any one process.
    pub peak_memory_bytes: u64,
}

impl Usage {
    pub fn add(&mut self, other: Usage) {
        self.user_seconds += other.user_seconds;
        self.system_seconds += other.system_seconds;
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub ended: SystemTime,
    /// How the process itself ended, even if it was cut short.
    pub last_act: Option<Ending>,
    pub usage: Usage,
    /// Alive after the command ended by itself.
    pub leftovers: Vec<Process>,
    /// Alive even after KILL.
    pub survivors: Vec<Process>,
    /// The pipes that kept leftovers still write to.
    pub open_pipes: Vec<(Stream, File)>,
}

/// This process's role as a supervisor. There is one, made before any thread.
pub struct Supervisor {
    signals: Signals,
    /// Whoever started us has declared the time up, or is gone.
    caller_gave_up: bool,
    /// Each ends the command once it is readable. The second is only held open.
    stops: Vec<(OwnedFd, Option<OwnedFd>)>,
}

impl Supervisor {
    /// With `own_group`, a KILL sent to the caller's process group spares Proctor, which then
    /// learns of the caller's death and clears up.
    pub fn new(own_group: bool) -> io::Result<Self> {
        Ok(Self {
            signals: sys::become_supervisor(own_group, false)?,
            caller_gave_up: false,
            stops: Vec::new(),
        })
    }

    /// Launchers end a rank with KILL. So this process forks, and stays as a shield for that blow;
    /// the child returns, outlives it, and can still clear up and report.
    pub fn for_rank() -> io::Result<Self> {
        sys::fork_behind_shield()?;
        Ok(Self {
            signals: sys::become_supervisor(true, true)?,
            caller_gave_up: false,
            stops: Vec::new(),
        })
    }

    /// For a forked process that is to outlive its parent.
    pub fn detached() -> io::Result<Self> {
        sys::detach()?;
        let supervisor = Self::new(false)?;
        sys::outlive_parent().map(|()| supervisor)
    }

    pub fn stop_on(&mut self, source: OwnedFd, held: Option<OwnedFd>) {
        self.stops.push((source, held));
    }

    pub fn forget_stops(&mut self) {
        self.stops.clear();
    }

    /// Returns when a source given to [`Self::stop_on`] is readable, or a signal says to stop.
    pub fn await_stop(&mut self) -> io::Result<()> {
        let stops = std::mem::take(&mut self.stops);
        if self.caller_gave_up {
            return Ok(());
        }
        self.await_any(&stops.iter().map(|(stop, _)| stop.as_fd()).collect::<Vec<_>>(), None)
            .map(drop)
    }

    /// Waits until `file` is readable or `until` has come, unless something says to stop.
    pub fn await_readable(
        &mut self,
        file: BorrowedFd,
        until: Option<Instant>,
    ) -> io::Result<Option<Ending>> {
        self.await_any(&[file], until)
    }

    fn await_any(
        &mut self,
        files: &[BorrowedFd],
        until: Option<Instant>,
    ) -> io::Result<Option<Ending>> {
        loop {
            let ready = sys::wait_readable(&[files, &[self.signals.fd()]].concat(), until)?;
            while let Some(notice) = self.signals.take()? {
                if let Some(ending) = self.interpret(notice) {
                    return Ok(Some(ending));
                }
            }
            if ready[..files.len()].contains(&true)
                || until.is_some_and(|until| until <= Instant::now())
            {
                return Ok(None);
            }
        }
    }

    /// Sleeps until `until`, unless something says to stop.
    pub fn pause(&mut self, until: Instant) -> io::Result<Option<Ending>> {
        self.await_any(&[], Some(until))
    }

    /// Whether the caller has said to stop, or does so by `until`.
    pub fn is_told_to_stop(&mut self, until: Instant) -> bool {
        if !self.caller_gave_up {
            drop(self.pause(until));
        }
        self.caller_gave_up
    }

    fn interpret(&mut self, notice: Notice) -> Option<Ending> {
        self.caller_gave_up |= !matches!(notice, Notice::Child | Notice::Relay(_));
        match notice {
            Notice::Child | Notice::Relay(_) => None,
            Notice::TimeUp => Some(Ending::TimedOut),
            Notice::Interrupt(signal) => Some(Ending::Interrupted(signal)),
            Notice::Orphaned => Some(Ending::Interrupted(Signal::HUP)),
        }
    }
}

/// What a helper program prints by `deadline`.
pub fn ask(mut helper: Command, deadline: Instant) -> Vec<u8> {
    const MOST: usize = 256 << 10;
    let mut output = Vec::new();
    helper.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut child) = sys::spawn_helper(&mut helper) else { return output };
    if let Some(mut pipe) = child.stdout.take() {
        let mut buffer = [0; 4096];
        while output.len() < MOST
            && sys::wait_readable(&[pipe.as_fd()], Some(deadline)).is_ok_and(|ready| ready[0])
            && let Ok(length @ 1..) = pipe.read(&mut buffer)
        {
            output.extend_from_slice(&buffer[..length]);
        }
    }
    _ = child.kill();
    _ = child.wait();
    output
}
