//! One of Proctor's own tests, from its spec file to its verdict.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::request::{Debugging, RunRequest};
use super::test_run::TestRun;
use crate::frameworks;
use crate::os::host;
use crate::plan::Timing;
use crate::record::{Grade, Record};
use crate::spec::{self, Layout, RunMode, ShellSettings};
use crate::supervise::Supervisor;
use crate::text::Text;
use crate::verdict::Verdict;

/// How long past CTest's deadline to wait for its timeout signal.
pub(super) const CTEST_LATENESS: Duration = Duration::from_secs(2);

/// A failed test is a verdict. An error means that this process cannot supervise at all.
pub fn run(request: &RunRequest) -> Result<Verdict> {
    let started = Instant::now();
    let under_ctest = host::is_under_ctest();
    let own_group = match request.debugging {
        // The terminal's Ctrl-C is for a debugger, and must not reach a job that runs beside it.
        Some(debugging) => matches!(debugging, Debugging::Rank(_)),
        // While it reads its tests, an older ctest waits for its children before it obeys Ctrl-C.
        None => under_ctest && request.mode != RunMode::Collect,
    };
    let supervisor =
        Supervisor::new(own_group).context("cannot supervise processes on this system")?;
    let layout = Layout::of(request.spec);
    let record = Record::begin(Text::new(&layout.spec), request.config);
    let test = spec::load(&layout, request.config)
        .and_then(|test| Ok(ShellSettings::read()?.apply(test)))
        .map(|test| frameworks::scale_timeout(test.in_mode(&request.mode)));
    let layout = layout.in_mode(&request.mode);
    let timing = test.as_ref().ok().and_then(|test| Timing::of(&test.spec).ok());
    let deadline = timing
        .filter(|_| request.debugging.is_none())
        .and_then(|timing| timing.timeout)
        .map(|timeout| started + timeout);

    let mut run = TestRun::new(request, supervisor, record, deadline);
    if request.mode == RunMode::Collect {
        run.console.mute();
    }
    let mut verdict = run
        .lock_and_run(&layout, test)
        .unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
    // A verdict that cannot be recorded is an error.
    if let Err(error) = run.write_record(&layout, &verdict, started.elapsed()) {
        verdict = Verdict::error([vec![format!("{error:#}")], verdict.reasons].concat());
        run.note(&verdict);
    }
    run.say_closing();
    run.console.finish();

    // CTest shows Timeout only for a test that is still running at CTest's own deadline.
    let ctest_timeout = timing.and_then(|timing| timing.ctest_timeout);
    if let Some(limit) = ctest_timeout.filter(|_| under_ctest && verdict.grade == Grade::Timeout) {
        run.supervisor.is_told_to_stop(started + limit + CTEST_LATENESS);
    }
    Ok(verdict)
}
