//! One test from its spec to its record: load, lock, plan, attempt, record.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::attempt::{self, Attempt};
use super::command::CommandRunner;
use super::debug;
use super::output::{Console, summary};
use super::request::{Debugging, RunRequest};
use super::service::{self, ServiceState};
use super::steps::Steps;
use super::workspace::{self, Locks, ProducerResults, assign_ports};
use crate::files::{self, Missing};
use crate::plan::{
    self, AbsentPaths, DebugMode, Disabled, Plan, PlanContext, ProcessRole, Producers, Timing,
};
use crate::record::{Grade, Record, Stamp};
use crate::spec::{self, Layout, LoadedSpec, RunMode};
use crate::supervise::Supervisor;
use crate::text::Text;
use crate::verdict::Verdict;
use crate::{env, frameworks};

/// How long past CTest's deadline to wait for its timeout signal.
const CTEST_LATENESS: Duration = Duration::from_secs(2);

/// A failed test is a verdict. An error means that this process cannot supervise at all.
pub fn run(request: &RunRequest) -> Result<Verdict> {
    let started = Instant::now();
    let under_ctest = ["CTEST_INTERACTIVE_DEBUG_MODE", "DART_TEST_FROM_DART"]
        .iter()
        .any(|n| std::env::var_os(n).is_some());
    // The terminal's Ctrl-C is for a debugger, and must not reach a job that runs beside it.
    let own_group =
        request.debugging.map_or(under_ctest, |debugging| matches!(debugging, Debugging::Rank(_)));
    let supervisor =
        Supervisor::new(own_group).context("cannot supervise processes on this system")?;
    let layout = Layout::of(request.spec);
    let record = Record::begin(Text::new(&layout.spec), request.config);
    let test = spec::load(&layout, request.config)
        .map(|test| frameworks::scale_timeout(test.in_mode(&request.mode)));
    let layout = layout.in_mode(&request.mode);
    let timing = test.as_ref().ok().and_then(|test| Timing::of(&test.spec).ok());
    let deadline = timing
        .filter(|_| request.debugging.is_none())
        .and_then(|timing| timing.timeout)
        .map(|timeout| started + timeout);
    let mut run = TestRun {
        request,
        supervisor,
        console: Console::until(deadline),
        locks: Locks::default(),
        record,
        deadline,
        owns_directory: false,
        debug_arguments: vec![Text::new(request.spec)],
    };

    if request.mode == RunMode::Collect {
        run.console.mute();
    }
    let verdict = run
        .lock_and_run(&layout, test)
        .unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
    let verdict = run.write_record(&layout, verdict, started.elapsed());

    // CTest shows Timeout only for a test that is still running at CTest's own deadline.
    let ctest_timeout = timing.and_then(|timing| timing.ctest_timeout);
    if let Some(limit) = ctest_timeout.filter(|_| under_ctest && verdict.grade == Grade::Timeout) {
        drop(run.locks);
        run.supervisor.is_told_to_stop(started + limit + CTEST_LATENESS);
    }
    Ok(verdict)
}

struct TestRun<'a> {
    request: &'a RunRequest<'a>,
    supervisor: Supervisor,
    console: Console,
    locks: Locks,
    record: Record,
    deadline: Option<Instant>,
    /// No other run is using the test's directory, and the old record is gone.
    owns_directory: bool,
    /// The words by which `proctor debug` finds the test.
    debug_arguments: Vec<Text>,
}

impl TestRun<'_> {
    fn lock_and_run(&mut self, layout: &Layout, test: Result<LoadedSpec>) -> Result<Verdict> {
        let test = match test {
            Ok(test) => test,
            Err(error) => {
                if layout.record().exists() {
                    self.lock_directory(layout)?;
                }
                return Err(error);
            }
        };
        self.identify(&test);
        workspace::create_test_directory(&test)?;
        let state = ServiceState::of(layout);
        if test.spec.service && state.belongs_to_caller() && state.is_running() {
            // Under `--repeat` the service is up already, and the first run's record stands.
            return Ok(Verdict::passed());
        }
        let service_lock = test
            .spec
            .service
            .then(|| state.lock(&mut self.supervisor, self.deadline))
            .transpose()?;
        self.lock_directory(layout)?;
        self.plan_and_attempt(test, service_lock)
    }

    /// `service_lock` is given for a service's start test.
    fn plan_and_attempt(
        &mut self,
        mut test: LoadedSpec,
        service_lock: Option<Locks>,
    ) -> Result<Verdict> {
        let producers = plan::producers(&test)?;
        let mut producer_results = self.read_producers(&test, &producers)?;
        workspace::stage_copies(&test)?;
        let _claims = assign_ports(&mut test, &producers)?;
        self.record.ports = test.ports.clone();
        let context = PlanContext {
            shell: env::inherited(),
            producers: &producers,
            tool: self.request.tool,
            role: ProcessRole::Lead,
            provisional: test.spec.steps.iter().any(|step| step.before),
            debug_mode: DebugMode::None,
        };
        let mut plan = match Plan::new(&test, context.clone()) {
            Ok(plan) => plan,
            Err(error) => {
                return skip_reasons(&error, &producer_results).map(Verdict::skipped).ok_or(error);
            }
        };
        attempt::record_plan(&mut self.record, &plan);
        self.console.say(&summary::overrides(&self.record));
        let warnings = std::mem::take(&mut producer_results.warnings);
        let mut steps = Steps::plan(&test, &context, &producer_results)?;

        let reasons_to_skip = [plan.absent.reasons(), producer_results.reasons_to_skip()].concat();
        if !reasons_to_skip.is_empty() {
            return Ok(Verdict::skipped(reasons_to_skip));
        }
        producer_results.check_logs(&plan.logs_read)?;
        plan.compared.iter().try_for_each(|actual| producer_results.check_fresh(&test, actual))?;
        plan.warnings.extend(warnings);
        workspace::clear(&test, &plan, &producer_results)?;
        steps.prepare(&test)?;
        let mut attempt = Attempt {
            request: self.request,
            test: &test,
            context: &context,
            steps: &steps,
            supervisor: &mut self.supervisor,
            console: &mut self.console,
            deadline: self.deadline,
            record: &mut self.record,
        };
        let verdict = match (service_lock, self.request.debugging) {
            (_, Some(Debugging::Program(debugger))) => {
                // What a person does in a debugger is no result, so no record is written.
                self.owns_directory = false;
                debug::debug_program(&mut attempt, debugger)
            }
            (Some(service_lock), _) => {
                let mut runner =
                    CommandRunner::new(attempt.supervisor, attempt.console, self.deadline);
                service::start(&mut runner, &test, &plan, &mut self.locks, service_lock)
                    .inspect(|_| self.record.log = Stamp::of(&test.layout.log()))
            }
            (None, _) => attempt.run(&mut plan),
        };
        let mut verdict =
            verdict.unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
        verdict.reasons =
            verdict.reasons.iter().map(|reason| plan.secrets.hide_in_message(reason)).collect();
        Ok(verdict)
    }

    fn identify(&mut self, test: &LoadedSpec) {
        self.record.name = test.name.clone();
        self.record.spec_digest = Some(test.digest.clone());
        if test.spec.binary_dir.is_some() && test.mode == RunMode::Whole {
            self.debug_arguments =
                vec![test.name.clone(), "--test-dir".into(), Text::new(&test.build_dir)];
        }
        self.debug_arguments
            .extend(test.config.iter().flat_map(|config| ["-C".into(), Text::new(config)]));
    }

    fn read_producers<'p>(
        &mut self,
        test: &LoadedSpec,
        producers: &'p Producers,
    ) -> Result<ProducerResults<'p>> {
        // Cases are collected before any test runs, whatever state the producers are in.
        if test.mode == RunMode::Collect {
            return Ok(ProducerResults::default());
        }
        for producer in &producers.enabled {
            self.locks.share(producer, &mut self.supervisor, self.deadline)?;
        }
        workspace::inspect_producers(test, producers)
    }

    /// Also removes the old record, so that a run that is killed leaves none.
    fn lock_directory(&mut self, layout: &Layout) -> Result<()> {
        self.locks.own(layout, &mut self.supervisor, self.deadline)?;
        for old in [layout.record(), layout.log()] {
            files::remove_file(&old).with_context(|| format!("cannot remove {}", old.display()))?;
        }
        self.owns_directory = true;
        Ok(())
    }

    /// Writes the record and the closing block. A verdict that cannot be recorded is an error.
    fn write_record(
        &mut self,
        layout: &Layout,
        mut verdict: Verdict,
        elapsed: Duration,
    ) -> Verdict {
        let note = |record: &mut Record, verdict: &Verdict| {
            (record.verdict, record.status) = (verdict.grade, verdict.status.code());
            record.reasons = verdict.reasons.clone();
        };
        self.record.seconds = elapsed.as_secs_f64();
        note(&mut self.record, &verdict);
        if self.owns_directory
            && let Err(error) = self.record.write(&layout.record())
        {
            verdict = Verdict::error([vec![format!("{error:#}")], verdict.reasons].concat());
            note(&mut self.record, &verdict);
        }
        self.console.say(&summary::closing(&self.record, &self.debug_arguments));
        self.console.finish();
        verdict
    }
}

/// Planning may fail because of the very thing that skips the test, such as a program that a
/// skipped producer would have built. The test is then skipped, for the reasons returned.
fn skip_reasons(error: &anyhow::Error, producer_results: &ProducerResults) -> Option<Vec<String>> {
    if let Some(absent) = error.downcast_ref::<AbsentPaths>() {
        return Some(absent.reasons());
    }
    if let Some(disabled) = error.downcast_ref::<Disabled>() {
        return Some(vec![disabled.to_string()]);
    }
    let missing = error.downcast_ref::<Missing>()?;
    producer_results.was_skipped(&missing.path).then(|| producer_results.reasons_to_skip())
}
