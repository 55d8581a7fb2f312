//! A process that ends a test's leftovers later, when the ctest run is over.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use super::marked::MarkedProcesses;
use super::supervisor::Supervisor;
use super::tree;
use crate::os::{self, ProcessIdentity};

impl Supervisor {
    /// What the last command has left running, if anything.
    pub fn leftovers(&self) -> Option<MarkedProcesses> {
        self.last_mark.filter(|_| tree::has_descendants()).map(MarkedProcesses::of_leftovers)
    }
}

/// The holder ends the leftovers when `run` ends, or at TERM. It ends itself once none remains.
pub fn start_holder(
    leftovers: &MarkedProcesses,
    run: ProcessIdentity,
    grace: Duration,
) -> io::Result<Option<ProcessIdentity>> {
    if let Some(pid) = tree::fork_helper()? {
        return Ok(ProcessIdentity::of(pid));
    }
    let waited = await_end_of_run(leftovers, run);
    leftovers.end(grace);
    tree::exit_helper(waited.is_ok())
}

fn await_end_of_run(leftovers: &MarkedProcesses, run: ProcessIdentity) -> io::Result<()> {
    let mut supervisor = Supervisor::detached()?;
    let Some(run) = run.watch() else { return Ok(()) };
    while let Some(one) = leftovers.watch_one()
        && supervisor.await_any(&[run.as_fd(), one.as_fd()], None)?.is_none()
        && !os::io::wait_readable(&[run.as_fd()], Some(std::time::Instant::now()))?[0]
    {}
    Ok(())
}
