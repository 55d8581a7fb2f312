//! `proctor summary`: what a bare ctest runs after its tests, if its project is supervised.

use anyhow::{Context, Result};

use super::common::print_styled;
use crate::ctest::{self, RunDirectory};
use crate::os::{ProcessIdentity, procfs};
use crate::report::{self, Audit};
use crate::verdict::Status;

pub fn main() -> Result<Status> {
    let ctest = ProcessIdentity::of(procfs::parent()).context("the ctest run is over")?;
    let run = RunDirectory::of(&std::env::current_dir()?, ctest);
    // There is none if ctest only lists its tests.
    if run.path().exists() {
        close(&run, true)?;
    }
    Ok(Status::Code(0))
}

/// Ends the run's leftovers, and prints its summary. A ctest that has failed without running a test
/// has said why.
pub fn close(run: &RunDirectory, may_be_green: bool) -> Result<()> {
    let leftovers = ctest::end_leftovers(run);
    let (audit, has_begun) = (Audit::of(run), run.settings().is_ok());
    run.remove();
    if audit.is_some() || has_begun || may_be_green {
        print_styled(&report::closing(audit.as_ref(), &leftovers))?;
    }
    Ok(())
}
