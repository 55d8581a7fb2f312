//! One run of a framework or of `COMPARE`: what it is asked, and what its results add to the
//! test's.

use anyhow::{Context, Result};

use super::framework::{Selection, Task};
use super::shared::{self, SharedResults};
use super::{captured, case_list, events, known};
use crate::files;
use crate::os::Ending;
use crate::spec::{Form, LoadedSpec, RunMode};
use crate::text::excerpt;
use crate::verdict::{Expectations, Observations};

/// What the test's mode asks of its framework.
pub fn task(test: &LoadedSpec) -> Task<'_> {
    let list_only = test.only_collects();
    let selection = match &test.mode {
        RunMode::Case(key) if key != RunMode::ALL_CASES => Selection::One(key),
        _ if !test.spec.discovery_args.is_empty() && !list_only => Selection::Discovered,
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
pub fn observe(
    test: &LoadedSpec,
    expected: &Expectations,
    seen: &mut Observations,
) -> Result<Option<SharedResults>> {
    let exited_with_0 = seen.ending == Ending::Exited(0);
    let Some(framework) = known::of(&test.spec) else {
        if test.spec.form()? == Form::Compare {
            seen.cases =
                Some(events::read(&test.layout.events())?.summary("COMPARE", exited_with_0));
        }
        return Ok(None);
    };
    let (mut report, registered) = (framework.results(&test.layout)?, shared::registered(test));
    captured::search(test, expected, (&mut report, registered.is_some()), seen);
    if seen.ending == Ending::TimedOut {
        let running =
            report.running().map(|case| excerpt(format!("{} was running", case.id).as_bytes()));
        seen.ending_problems.extend(running.chain(framework.stack(&test.layout)));
    }
    let Some(registered) = registered else {
        let exited_cleanly = exited_with_0 || framework.means_no_cases(seen.ending);
        let mut cases = report.summary(framework.name(), exited_cleanly);
        if exited_cleanly && case_list::is_rightly_empty(test, &report) {
            cases.skipped.push("DISCOVERY_ARGS select no case".into());
            seen.ending = Ending::Exited(0);
        }
        seen.cases = Some(cases);
        return Ok(None);
    };
    let results = SharedResults { framework, registered, report };
    results.observe(test, seen);
    Ok(Some(results))
}
