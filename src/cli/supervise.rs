//! `proctor supervise`: what the hook puts in front of a plain test's command.

use anyhow::{Context, Result};

use super::common::print_error;
use crate::ctest::WrapperCall;
use crate::os::Signal;
use crate::run;
use crate::text::Text;
use crate::verdict::Status;

/// `words` are the whole command line.
pub fn main(words: &[Text]) -> Result<Status> {
    let call = WrapperCall::of(words).context("the command line is cut short");
    call.and_then(|call| run::run_wrapped(&call)).or_else(crash)
}

/// For an error in a plain test. `WILL_FAIL` or a pass pattern could make any exit status a pass.
pub fn crash(error: anyhow::Error) -> Result<Status> {
    print_error(&error);
    Ok(Status::Signal(Signal::ABRT))
}
