//! A verdict, and the exit status that reports it to CTest.

use crate::os::Signal;
use crate::record::Grade;

pub const SKIPPED: u8 = 77;
pub const TIMED_OUT: u8 = 124;
pub const CANNOT_RUN: u8 = 125;

/// How `proctor run` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Code(u8),
    Signal(Signal),
}

impl Status {
    /// As a shell would report it.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal.0 as u8,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub grade: Grade,
    pub status: Status,
    pub reasons: Vec<String>,
}

impl Verdict {
    pub fn passed() -> Self {
        Self { grade: Grade::Passed, status: Status::Code(0), reasons: Vec::new() }
    }

    pub fn failed(reasons: Vec<String>) -> Self {
        Self { grade: Grade::Failed, status: Status::Code(1), reasons }
    }

    pub fn error(reasons: Vec<String>) -> Self {
        Self { grade: Grade::Error, status: Status::Code(CANNOT_RUN), reasons }
    }

    pub fn skipped(reasons: Vec<String>) -> Self {
        Self { grade: Grade::Skipped, status: Status::Code(SKIPPED), reasons }
    }
}
