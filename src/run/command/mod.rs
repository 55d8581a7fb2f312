//! Runs one planned command: a test's, a step's, a service's or a rank's.

pub mod readiness;
mod runner;
mod sanitizer_logs;
mod stdin;

pub use readiness::{ReadinessReceiver, ReadinessSender, Unmet};
pub use runner::{CommandResult, CommandRunner, Poll, explain_timeout};
