//! `proctor run`: carries out a plan, and leaves a record.

mod attend;
mod block;
mod capture;
mod console;
mod cues;
mod debug;
mod echo;
mod execute;
mod lock;
mod log;
mod ports;
mod producers;
mod ranks;
mod sanitizer_logs;
mod service;
mod steps;
mod tags;
mod workspace;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::env;
use crate::files::{self, Missing};
use crate::plan::{
    self, Absent, Disabled, Framework, Plan, Producers, Seat, Surroundings, Timing, Watcher,
};
use crate::record::{Grade, Record, Stamp};
use crate::spec::{self, Errand, Layout, Loaded};
use crate::supervise::Supervisor;
use crate::text::Text;
use crate::verdict::Verdict;
use attend::Attendant;
use console::Console;
use lock::Locks;
use producers::Supply;
use service::Kennel;
use steps::Steps;

pub use capture::drain;
pub use debug::debug_rank;
pub use ports::assign_ports;
pub use ranks::member;
pub use service::stop;

/// How long past CTest's own deadline to wait for it to act.
const CTEST_LATENESS: Duration = Duration::from_secs(2);

pub struct Request<'a> {
    pub spec: &'a Path,
    pub config: Option<&'a str>,
    pub errand: Errand,
    /// A tool that was put on Proctor and belongs on the program.
    pub tool: &'a [Text],
    pub framework: &'a dyn Framework,
    /// With a debugger there is no timeout.
    pub debugging: Option<Debugging<'a>>,
}

#[derive(Clone, Copy)]
pub enum Debugging<'a> {
    /// Start the program under this debugger.
    Program(&'a [Text]),
    /// Have this rank wait for one.
    Rank(u32),
}

/// A failed test is a verdict. An error is a process that cannot supervise at all.
pub fn run(request: &Request) -> Result<Verdict> {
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
        .map(|test| request.framework.adapt(test.on(&request.errand)));
    let layout = layout.on(&request.errand);
    let timing = test.as_ref().ok().and_then(|test| Timing::of(&test.spec).ok());
    let deadline = timing
        .filter(|_| request.debugging.is_none())
        .and_then(|timing| timing.timeout)
        .map(|timeout| started + timeout);
    let mut run = Run {
        request,
        supervisor,
        console: Console::until(deadline),
        locks: Locks::default(),
        record,
        deadline,
        owns_home: false,
        known_as: vec![Text::new(request.spec)],
    };

    if request.errand == Errand::Collect {
        run.console.mute();
    }
    let verdict = run
        .attempt(&layout, test)
        .unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
    let verdict = run.conclude(&layout, verdict, started.elapsed());

    // CTest shows Timeout only for a test that is still running at CTest's own deadline.
    let ctest_timeout = timing.and_then(|timing| timing.ctest_timeout);
    if let Some(limit) = ctest_timeout.filter(|_| under_ctest && verdict.grade == Grade::Timeout) {
        drop(run.locks);
        run.supervisor.is_told_to_stop(started + limit + CTEST_LATENESS);
    }
    Ok(verdict)
}

struct Run<'a> {
    request: &'a Request<'a>,
    supervisor: Supervisor,
    console: Console,
    locks: Locks,
    record: Record,
    deadline: Option<Instant>,
    /// No other run is using the test's directory, and the old record is gone.
    owns_home: bool,
    /// The words by which `proctor debug` finds the test.
    known_as: Vec<Text>,
}

impl Run<'_> {
    fn attempt(&mut self, layout: &Layout, test: Result<Loaded>) -> Result<Verdict> {
        let test = match test {
            Ok(test) => test,
            Err(error) => {
                if layout.record().exists() {
                    self.claim(layout)?;
                }
                return Err(error);
            }
        };
        self.introduce(&test);
        workspace::make_home(&test)?;
        let kennel = Kennel::of(layout);
        if test.spec.service && kennel.is_callers() && kennel.is_running() {
            // Under `--repeat`. The first run's record stands.
            return Ok(Verdict::passed());
        }
        let tenancy = test
            .spec
            .service
            .then(|| kennel.occupy(&mut self.supervisor, self.deadline))
            .transpose()?;
        self.claim(layout)?;
        self.carry_out(test, tenancy)
    }

    /// `tenancy` is a service's hold on its keeper's files.
    fn carry_out(&mut self, mut test: Loaded, tenancy: Option<Locks>) -> Result<Verdict> {
        let producers = plan::producers(&test)?;
        let mut supply = self.follow(&test, &producers)?;
        workspace::stage_copies(&test)?;
        let _claims = assign_ports(&mut test, &producers)?;
        self.record.ports = test.ports.clone();
        let surroundings = Surroundings {
            shell: env::inherited(),
            producers: &producers,
            tool: self.request.tool,
            seat: Seat::Lead,
            rehearsal: test.spec.steps.iter().any(|step| step.before),
            watcher: Watcher::None,
        };
        let mut plan = match Plan::new(&test, surroundings.clone()) {
            Ok(plan) => plan,
            Err(error) => return excuse(&error, &supply).map(Verdict::skipped).ok_or(error),
        };
        self.describe(&plan);
        self.console.say(&block::overrides(&self.record));
        let warnings = std::mem::take(&mut supply.warnings);
        let mut steps = Steps::plan(&test, &surroundings, &supply)?;

        let reasons_to_skip = [plan.absent.reasons(), supply.reasons_to_skip()].concat();
        if !reasons_to_skip.is_empty() {
            return Ok(Verdict::skipped(reasons_to_skip));
        }
        supply.check_logs(&plan.logs_read)?;
        plan.compared.iter().try_for_each(|actual| supply.check_fresh(&test, actual))?;
        plan.warnings.extend(warnings);
        workspace::clear(&test, &plan, &supply)?;
        steps.prepare(&test)?;
        let verdict = match (tenancy, self.request.debugging) {
            (_, Some(Debugging::Program(debugger))) => {
                self.debug(&test, &steps, &surroundings, debugger)
            }
            (Some(tenancy), _) => {
                let mut attendant =
                    Attendant::new(&mut self.supervisor, &mut self.console, self.deadline);
                service::start(&mut attendant, &test, &plan, &mut self.locks, tenancy)
                    .inspect(|_| self.record.log = Stamp::of(&test.layout.log()))
            }
            (None, _) => self.execute(&test, &mut plan, &steps, &surroundings),
        };
        let mut verdict =
            verdict.unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
        verdict.reasons =
            verdict.reasons.iter().map(|reason| plan.secrets.hide_in_message(reason)).collect();
        Ok(verdict)
    }

    fn introduce(&mut self, test: &Loaded) {
        self.record.name = test.name.clone();
        self.record.spec_digest = Some(test.digest.clone());
        if test.spec.binary_dir.is_some() && test.errand == Errand::Whole {
            self.known_as =
                vec![test.name.clone(), "--test-dir".into(), Text::new(&test.build_dir)];
        }
        self.known_as
            .extend(test.config.iter().flat_map(|config| ["-C".into(), Text::new(config)]));
    }

    fn follow<'p>(&mut self, test: &Loaded, producers: &'p Producers) -> Result<Supply<'p>> {
        // Cases are collected before any test runs, whatever state the producers are in.
        if test.errand == Errand::Collect {
            return Ok(Supply::default());
        }
        for producer in &producers.enabled {
            self.locks.share(producer, &mut self.supervisor, self.deadline)?;
        }
        producers::inspect(test, producers)
    }

    /// From here on, a run that is killed leaves no record at all.
    fn claim(&mut self, layout: &Layout) -> Result<()> {
        self.locks.own(layout, &mut self.supervisor, self.deadline)?;
        for old in [layout.record(), layout.log()] {
            files::remove_file(&old).with_context(|| format!("cannot remove {}", old.display()))?;
        }
        self.owns_home = true;
        Ok(())
    }

    fn describe(&mut self, plan: &Plan) {
        (self.record.command, self.record.environment) = plan.shown();
        self.record.working_directory = Some(Text::new(&plan.directory));
        self.record.preload = plan.invocation.preload.clone();
    }

    /// Writes the record and the closing block. A verdict that cannot be recorded is an error.
    fn conclude(&mut self, layout: &Layout, mut verdict: Verdict, elapsed: Duration) -> Verdict {
        let note = |record: &mut Record, verdict: &Verdict| {
            (record.verdict, record.status) = (verdict.grade, verdict.status.code());
            record.reasons = verdict.reasons.clone();
        };
        self.record.seconds = elapsed.as_secs_f64();
        note(&mut self.record, &verdict);
        if self.owns_home
            && let Err(error) = self.record.write(&layout.record())
        {
            verdict = Verdict::error([vec![format!("{error:#}")], verdict.reasons].concat());
            note(&mut self.record, &verdict);
        }
        self.console.say(&block::closing(&self.record, &self.known_as));
        self.console.finish();
        verdict
    }
}

/// A test that cannot be planned for the very reason that it is to be skipped is skipped.
fn excuse(error: &anyhow::Error, supply: &Supply) -> Option<Vec<String>> {
    if let Some(absent) = error.downcast_ref::<Absent>() {
        return Some(absent.reasons());
    }
    if let Some(disabled) = error.downcast_ref::<Disabled>() {
        return Some(vec![disabled.to_string()]);
    }
    let missing = error.downcast_ref::<Missing>()?;
    supply.was_skipped(&missing.path).then(|| supply.reasons_to_skip())
}
