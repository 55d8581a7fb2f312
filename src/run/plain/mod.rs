//! Runs a command that was not written for Proctor, and leaves its verdict to the caller.

mod command;
mod ending;
mod plain_run;
mod wrapped;

pub use command::{CommandRequest, run_command};
pub use plain_run::debug_plain;
pub use wrapped::run_wrapped;
