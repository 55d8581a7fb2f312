//! One run of a framework or of `COMPARE`: what it is asked, and what its results add to the
//! test's.

use anyhow::{Context, Result};

use super::framework::{Selection, Task};
use super::shared::{self, SharedResults};
use super::{events, known};
use crate::files;
use crate::os::Ending;
use crate::spec::{Form, LoadedSpec, RunMode};
use crate::verdict::Observations;

/// What the test's mode asks of its framework.
pub fn task(test: &LoadedSpec) -> Task<'_> {
    let list_only = test.only_collects();
    let selection = match &test.mode {
        RunMode::Case(key) if key != RunMode::ALL_CASES => Selection::One(key),
        // Only DISCOVERY_ARGS can make the registered cases fewer than those that would run.
        RunMode::Whole if !test.spec.discovery_args.is_empty() && !list_only => {
            Selection::Listed(test.layout.case_list())
        }
        _ => Selection::All,
    };
    Task { selection, list_only }
}

/// Removes an earlier run's results, and writes what the command needs.
pub fn prepare(test: &LoadedSpec) -> Result<()> {
    if test.spec.form()? != Form::Command {
        let events = test.layout.events();
        files::remove_file(&events)
            .with_context(|| format!("cannot remove {}", events.display()))?;
    }
    let Some(framework) = known::of(&test.spec) else { return Ok(()) };
    files::remove_tree(&test.layout.case_results()).context("cannot remove the old results")?;
    framework.write_driver(&test.layout)
}

/// Adds the command's structured results to `seen`. If the cases have CTest tests of their own, the
/// results are theirs instead, and are returned.
pub fn observe(test: &LoadedSpec, seen: &mut Observations) -> Result<Option<SharedResults>> {
    let exited_with_0 = seen.ending == Ending::Exited(0);
    let Some(framework) = known::of(&test.spec) else {
        if test.spec.form()? == Form::Compare {
            seen.cases =
                Some(events::read(&test.layout.events())?.summary("COMPARE", exited_with_0));
        }
        return Ok(None);
    };
    let report = framework.results(&test.layout)?;
    let Some(registered) = shared::registered(test) else {
        let exited_cleanly = exited_with_0 || framework.means_no_cases(seen.ending);
        seen.cases = Some(report.summary(framework.name(), exited_cleanly));
        return Ok(None);
    };
    let results = SharedResults { framework, registered, report };
    results.observe(test, seen);
    Ok(Some(results))
}
