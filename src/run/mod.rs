//! `proctor run`: carries out a plan, and leaves a record.

mod attend;
mod block;
mod capture;
mod console;
mod echo;
mod lock;
mod log;
mod producers;
mod ranks;
mod sanitizer_logs;
mod tags;
mod workspace;

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use crate::env;
use crate::files::{self, Missing};
use crate::plan::{self, Absent, Disabled, Framework, Plan, Seat, Surroundings, Timing};
use crate::record::{self, Grade, Record, Stamp};
use crate::spec::{self, Errand, Layout, Loaded};
use crate::supervise::Supervisor;
use crate::text::Text;
use crate::verdict::{self, Verdict};
use attend::{Attendance, Attendant};
use console::Console;
use lock::Locks;

pub use capture::drain;
pub use ranks::member;

/// How long past CTest's own deadline to wait for it to act.
const CTEST_LATENESS: Duration = Duration::from_secs(2);

pub struct Request<'a> {
    pub spec: &'a Path,
    pub config: Option<&'a str>,
    pub errand: Errand,
    /// A tool that was put on Proctor and belongs on the program.
    pub tool: &'a [Text],
    pub framework: &'a dyn Framework,
}

/// A failed test is a verdict. An error is a process that cannot supervise at all.
pub fn run(request: &Request) -> Result<Verdict> {
    let started = Instant::now();
    let under_ctest = ["CTEST_INTERACTIVE_DEBUG_MODE", "DART_TEST_FROM_DART"]
        .iter()
        .any(|n| std::env::var_os(n).is_some());
    let supervisor =
        Supervisor::new(under_ctest).context("cannot supervise processes on this system")?;
    let layout = Layout::of(request.spec);
    let record = Record {
        version: record::VERSION,
        name: Text::new(&layout.spec),
        config: request.config.map(String::from),
        started: seconds(SystemTime::now()),
        ..Record::default()
    };
    let test = spec::load(&layout, request.config)
        .map(|test| request.framework.adapt(test.on(&request.errand)));
    let layout = layout.on(&request.errand);
    let timing = test.as_ref().ok().and_then(|test| Timing::of(&test.spec).ok());
    let deadline = timing.and_then(|timing| timing.timeout).map(|timeout| started + timeout);
    let mut run = Run {
        request,
        supervisor,
        console: Console::until(deadline),
        locks: Locks::default(),
        record,
        deadline,
        owns_home: false,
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
        self.record.name = test.name.clone();
        self.record.spec_digest = Some(test.digest.clone());
        workspace::make_home(&test)?;
        self.claim(layout)?;

        let producers = plan::producers(&test)?;
        // Cases are collected before any test runs, whatever state the producers are in.
        let mut supply = producers::Supply::default();
        if test.errand != Errand::Collect {
            for producer in &producers.enabled {
                self.locks.share(producer, &mut self.supervisor, self.deadline)?;
            }
            supply = producers::inspect(&test, &producers)?;
        }
        workspace::stage_copies(&test)?;
        let surroundings = Surroundings {
            shell: env::inherited(),
            producers: &producers,
            tool: self.request.tool,
            seat: Seat::Lead,
        };
        let mut plan = match Plan::new(&test, surroundings) {
            Ok(plan) => plan,
            Err(error) => return excuse(&error, &supply).map(Verdict::skipped).ok_or(error),
        };
        self.describe(&plan);

        let reasons_to_skip = [absent_reasons(&plan.absent), supply.reasons_to_skip()].concat();
        if !reasons_to_skip.is_empty() {
            return Ok(Verdict::skipped(reasons_to_skip));
        }
        supply.check_logs(&plan.logs_read)?;
        plan.compared.iter().try_for_each(|actual| supply.check_fresh(&test, actual))?;
        plan.warnings.append(&mut supply.warnings);
        workspace::clear(&test, &plan, &supply)?;
        let mut verdict = self
            .execute(&test, &mut plan)
            .unwrap_or_else(|error| Verdict::error(vec![format!("{error:#}")]));
        verdict.reasons =
            verdict.reasons.iter().map(|reason| plan.secrets.hide_in_message(reason)).collect();
        Ok(verdict)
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
        let (record, secrets) = (&mut self.record, &plan.secrets);
        record.command =
            plan.invocation.words.iter().map(|word| secrets.hide_in_argument(word)).collect();
        record.working_directory = Some(Text::new(&plan.invocation.launch.directory));
        record.preload = plan.invocation.preload.clone();
        let variables = plan.environment.touched().iter();
        record.environment = variables
            .map(|(name, v)| (name.to_string(), secrets.hide_in_variable(name, v)))
            .collect();
        self.console.say(&block::overrides(record));
    }

    fn execute(&mut self, test: &Loaded, plan: &mut Plan) -> Result<Verdict> {
        self.request.framework.prepare(test)?;
        let inputs = workspace::stamp_inputs(test, plan);
        let mut attendant = Attendant {
            supervisor: &mut self.supervisor,
            console: &mut self.console,
            deadline: self.deadline,
        };
        let (attendance, mut ranks) = match plan.job {
            Some(_) => ranks::lead(&mut attendant, test, plan, self.request.tool)?,
            None => (
                attendant.attend(plan, &test.layout.log(), &mut |ending| {
                    attend::explain(plan, ending)
                })?,
                Vec::new(),
            ),
        };
        let Attendance { mut seen, usage, log_omitted, .. } = attendance;
        let harvest = workspace::harvest(test, plan, &mut ranks);
        seen.unmet.extend(harvest.missing);
        self.record.ending = Some(seen.ending);
        if let Err(error) = self.request.framework.observe(test, &mut seen) {
            seen.faults.push(format!("{error:#}"));
        }

        let record = &mut self.record;
        record.usage = usage;
        record.ranks = ranks;
        record.inputs = inputs.into_iter().filter(Stamp::is_current).collect();
        record.outputs = harvest.outputs;
        record.log = Stamp::of(&test.layout.log());
        record.log_omitted_bytes = log_omitted;
        record.leftovers = seen.leftovers.clone();
        self.console.say(&block::leftovers(&seen.leftovers, plan.expectations.leftovers));
        let mut verdict = verdict::judge(&plan.expectations, &seen);
        if plan.ctest_verdict {
            let excused;
            (verdict, excused) = verdict::ctest::overrule(&plan.expectations, &seen, verdict);
            let warnings = plan
                .warnings
                .iter()
                .chain(&excused)
                .map(|warning| plan.secrets.hide_in_message(warning));
            self.record.warnings = warnings.collect();
            self.console.say(&block::warnings(&self.record.warnings));
        }
        self.request.framework.conclude(test, verdict.grade)?;
        Ok(verdict)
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
        self.console.say(&block::closing(&self.record));
        self.console.finish();
        verdict
    }
}

/// Since 1970.
fn seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn absent_reasons(absent: &Absent) -> Vec<String> {
    absent.0.iter().map(|path| format!("{} does not exist", path.display())).collect()
}

/// A test that cannot be planned for the very reason that it is to be skipped is skipped.
fn excuse(error: &anyhow::Error, supply: &producers::Supply) -> Option<Vec<String>> {
    if let Some(absent) = error.downcast_ref::<Absent>() {
        return Some(absent_reasons(absent));
    }
    if let Some(disabled) = error.downcast_ref::<Disabled>() {
        return Some(vec![disabled.to_string()]);
    }
    let missing = error.downcast_ref::<Missing>()?;
    supply.was_skipped(&missing.path).then(|| supply.reasons_to_skip())
}
