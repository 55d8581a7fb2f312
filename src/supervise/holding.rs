//! Stays the parent of a command's leftovers after the test is over, and ends them later.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use super::supervisor::Supervisor;
use super::tree;
use super::watch::KILLING_TIME;
use crate::os::wait::Reaped;
use crate::os::{self, Signal};

impl Supervisor {
    /// Returns when `run` is readable, a signal says to stop, or no leftover remains.
    pub fn hold_leftovers(&mut self, run: &OwnedFd) -> io::Result<()> {
        tree::reclaim_children();
        while has_children()? {
            if os::io::wait_readable(&[run.as_fd(), self.signals.fd()], None)?[0] {
                return Ok(());
            }
            while let Some(event) = self.signals.take()? {
                if matches!(event, os::signals::SignalEvent::Interrupt(_)) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// TERM, and after `grace` KILL.
    pub fn end_leftovers(&mut self, grace: Duration) -> io::Result<()> {
        tree::reclaim_children();
        tree::signal_descendants(&[Signal::TERM, Signal::CONT]);
        self.await_no_children(grace, || {})?;
        // A process may fork between the listing and the signal.
        self.await_no_children(KILLING_TIME, || tree::signal_descendants(&[Signal::KILL]))
    }

    fn await_no_children(&mut self, limit: Duration, each_turn: fn()) -> io::Result<()> {
        let until = Instant::now() + limit;
        while has_children()? && Instant::now() < until {
            each_turn();
            os::io::wait_readable(&[self.signals.fd()], Some(until))?;
            while self.signals.take()?.is_some() {}
        }
        Ok(())
    }
}

/// Collects those that have ended first.
fn has_children() -> io::Result<bool> {
    loop {
        match tree::reap()? {
            Reaped::Child { .. } => {}
            Reaped::NoneYet => return Ok(true),
            Reaped::NoneLeft => return Ok(false),
        }
    }
}
