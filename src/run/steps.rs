//! Runs a test's steps, each with the same plan, supervisor and verdict as a test.
//!
//! `DURING` steps run in a forked process, the director, so that the command keeps its own loop.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::attend::{self, Attendant};
use super::console::Console;
use super::cues::{self, Announcer, Unmet, Waiter};
use super::producers::Supply;
use super::{block, workspace};
use crate::files;
use crate::plan::{self, Plan, Surroundings};
use crate::record::{Grade, Stamp, StepRecord, When};
use crate::spec::{Loaded, given};
use crate::supervise::{Ending, Signal, Supervisor, sys};
use crate::text::{Text, shell_words};
use crate::verdict::{self, Status, Verdict};

/// For an `ALWAYS` step with no `TIMEOUT`. The CMake package allows for it in CTest's limit.
const ALWAYS_SECONDS: f64 = 10.0;

struct Step {
    test: Loaded,
    when: When,
    /// Made before anything runs, when the step's program need not exist yet.
    rehearsal: Plan,
    log: PathBuf,
}

pub struct Steps<'a> {
    steps: Vec<Step>,
    surroundings: &'a Surroundings<'a>,
    supply: &'a Supply<'a>,
    old_files: HashMap<PathBuf, Stamp>,
    directors_report: PathBuf,
}

/// The process that runs the `DURING` steps.
pub struct Director {
    pid: i32,
    /// Ends when the director does.
    alive: File,
}

impl<'a> Steps<'a> {
    pub fn plan(
        test: &Loaded,
        surroundings: &'a Surroundings<'a>,
        supply: &'a Supply<'a>,
    ) -> Result<Self> {
        let directory = test.layout.steps();
        let step = |(index, spec)| {
            let mut step = test.step(spec);
            let context = format!("step {}", step.name);
            let when = plan::when(spec).context(context.clone())?;
            step.pid = (when == When::During).then_some(0);
            let rehearsal = Plan::new(
                &step,
                Surroundings { rehearsal: true, tool: &[], ..surroundings.clone() },
            )
            .context(context)?;
            let name =
                step.name.lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            Ok(Step {
                log: directory.join(format!("{}-{name:.100}.log", index + 1)),
                test: step,
                when,
                rehearsal,
            })
        };
        let steps = test.spec.steps.iter().enumerate().map(step).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            steps,
            surroundings,
            supply,
            old_files: HashMap::new(),
            directors_report: directory.join("during.json"),
        })
    }

    /// Called once the test's outputs are cleared, before anything runs.
    pub fn prepare(&mut self, test: &Loaded) -> Result<()> {
        if !self.steps.is_empty() {
            let directory = test.layout.steps();
            files::remove_tree(&directory)
                .and_then(|()| fs::create_dir(&directory))
                .with_context(|| format!("cannot empty {}", directory.display()))?;
            self.old_files = cues::old_files(self.steps.iter().map(|step| &step.rehearsal));
        }
        Ok(())
    }

    fn at(&self, when: When) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.when == when)
    }

    /// Runs the `BEFORE` or `AFTER` steps. Once anything has not passed, only `ALWAYS` ones run.
    pub fn perform(
        &self,
        when: When,
        mut all_is_well: bool,
        attendant: &mut Attendant,
        records: &mut Vec<StepRecord>,
    ) {
        for step in self.at(when) {
            if all_is_well || step.test.spec.always {
                let record = self.run(step, None, attendant);
                all_is_well &= record.verdict == Grade::Passed;
                records.push(record);
            }
        }
    }

    /// If a `DURING` step does not pass, the director has `supervisor` end the command.
    pub fn start_director(
        &self,
        supervisor: &mut Supervisor,
        deadline: Option<Instant>,
    ) -> Result<Option<(Director, Announcer<'_>)>> {
        let plans: Vec<&Plan> = self.at(When::During).map(|step| &step.rehearsal).collect();
        if plans.is_empty() {
            return Ok(None);
        }
        let (announcer, waiter) = cues::connect(&plans, self.old_files.clone())?;
        let ((alive, lifeline), (alarm, bell)) = (sys::output_pipe()?, sys::output_pipe()?);
        let Some(pid) = sys::fork_companion()? else {
            drop(announcer);
            let _lifeline = lifeline;
            sys::end_companion(self.direct(waiter, bell, deadline).is_ok());
        };
        // While we hold the writing end too, only a write makes it readable.
        supervisor.stop_on(alarm.into(), Some(bell.into()));
        Ok(Some((Director { pid, alive }, announcer)))
    }

    fn direct(&self, mut waiter: Waiter, mut bell: File, deadline: Option<Instant>) -> Result<()> {
        let (mut supervisor, mut console) = (Supervisor::new(true)?, Console::until(deadline));
        let mut attendant = Attendant::new(&mut supervisor, &mut console, deadline);
        let mut records = Vec::new();
        for (number, step) in self.at(When::During).enumerate() {
            let record = self.await_and_run(number, step, &mut waiter, &mut attendant);
            let passed = record.verdict == Grade::Passed;
            records.push(record);
            if !passed {
                break;
            }
        }
        files::write_atomically(&self.directors_report, &serde_json::to_vec(&records)?)?;
        // At a timeout the command explains itself first.
        if records.iter().any(|record| !matches!(record.verdict, Grade::Passed | Grade::Timeout)) {
            _ = bell.write_all(b"!");
        }
        console.finish();
        Ok(())
    }

    /// Waits for the director. With a command that has failed, there is nothing left to wait for.
    pub fn dismiss(
        &self,
        director: Director,
        command_is_sound: bool,
        supervisor: &mut Supervisor,
    ) -> Result<Vec<StepRecord>> {
        supervisor.forget_stops();
        let mut must_end = !command_is_sound;
        loop {
            if must_end && sys::is_child_of(director.pid, std::process::id() as i32) {
                sys::send(director.pid, Signal::TERM);
            }
            match supervisor.await_readable(director.alive.as_fd(), None)? {
                Some(_) => must_end = true,
                None => break,
            }
        }
        let report = fs::read(&self.directors_report)
            .context("the process that ran the DURING steps died")?;
        let mut records: Vec<StepRecord> = serde_json::from_slice(&report)?;
        for record in records.iter_mut().filter(|record| record.verdict == Grade::Interrupted) {
            record.verdict = Grade::Failed;
        }
        Ok(records)
    }

    fn await_and_run(
        &self,
        number: usize,
        step: &Step,
        waiter: &mut Waiter,
        attendant: &mut Attendant,
    ) -> StepRecord {
        let deadline = step.deadline(attendant.deadline);
        let mut wait = || {
            // A condition may hold <PID>, so the command has to start before it is planned.
            let started = waiter.wait(number, &[], attendant.supervisor, deadline)?;
            let plan = self.replan(step, waiter.pid.or(Some(0)), true)?.1;
            anyhow::Ok(if started.is_ok() {
                waiter.wait(number, &plan.conditions, attendant.supervisor, deadline)?
            } else {
                started
            })
        };
        match wait() {
            Ok(Ok(())) => self.run(step, waiter.pid, attendant),
            Ok(Err(Unmet { awaited, cause })) => {
                let (grade, what) = match cause {
                    Some(Ending::TimedOut) => (step.on_timeout(attendant.deadline), "time ran out"),
                    _ => (Grade::Failed, "the command ended"),
                };
                step.record(grade, vec![format!("{what} while it was waiting for {awaited}")])
            }
            Err(error) => step.record(Grade::Error, vec![format!("{error:#}")]),
        }
    }

    fn replan(&self, step: &Step, pid: Option<i32>, rehearsal: bool) -> Result<(Loaded, Plan)> {
        let test = Loaded { pid, ..step.test.clone() };
        let plan =
            Plan::new(&test, Surroundings { rehearsal, tool: &[], ..self.surroundings.clone() })?;
        Ok((test, plan))
    }

    fn run(&self, step: &Step, pid: Option<i32>, attendant: &mut Attendant) -> StepRecord {
        let started = Instant::now();
        let record = match (step.rehearsal.signal, pid) {
            (Some(signal), Some(pid)) if sys::is_child_of(pid, sys::parent()) => {
                sys::send(pid, signal);
                Ok(step.record(Grade::Passed, Vec::new()))
            }
            (Some(signal), _) => Ok(step.record(
                Grade::Failed,
                vec![format!("the command had ended before it could send {signal}")],
            )),
            (None, _) => self.run_command(step, pid, attendant),
        };
        let record = record.unwrap_or_else(|error| {
            step.record(
                Grade::Error,
                vec![step.rehearsal.secrets.hide_in_message(&format!("{error:#}"))],
            )
        });
        StepRecord { seconds: started.elapsed().as_secs_f64(), ..record }
    }

    fn run_command(
        &self,
        step: &Step,
        pid: Option<i32>,
        attendant: &mut Attendant,
    ) -> Result<StepRecord> {
        workspace::stage_copies(&step.test)?;
        let absent = self.replan(step, pid, true)?.1.absent;
        if !absent.0.is_empty() {
            return Ok(step.record(Grade::Skipped, absent.reasons()));
        }
        let (test, plan) = self.replan(step, pid, false)?;
        workspace::remove_outputs(&test, &plan, self.supply)?;
        let mut own = Attendant::new(
            attendant.supervisor,
            attendant.console,
            step.deadline(attendant.deadline),
        );
        own.heeds_callers_timeout = !test.spec.always;
        let mut seen =
            own.attend(&plan, &step.log, &mut |ending| attend::explain(&plan, ending))?.seen;
        seen.unmet.extend(workspace::harvest(&test, &plan, &mut []).missing);
        attendant.console.say(&block::leftovers(&seen.leftovers, plan.expectations.leftovers));

        let Verdict { grade, reasons, .. } = verdict::judge(&plan.expectations, &seen);
        let (grade, reasons) = match grade {
            Grade::Timeout => {
                (step.on_timeout(attendant.deadline), vec!["did not end in time".into()])
            }
            grade => (grade, reasons),
        };
        let command = plan.shown().0;
        let last_lines =
            if grade == Grade::Passed { Vec::new() } else { files::last_lines(&step.log) };
        let last_lines = last_lines.iter().map(|line| plan.secrets.hide_in_message(line)).collect();
        Ok(StepRecord {
            command,
            log: Some(Text::new(&step.log)),
            last_lines,
            ..step.record(grade, reasons)
        })
    }
}

impl Step {
    fn deadline(&self, tests: Option<Instant>) -> Option<Instant> {
        let (spec, timing) = (&self.test.spec, self.rehearsal.timing);
        let own = given(&spec.timeout).and(timing.timeout).map(|timeout| Instant::now() + timeout);
        match (spec.always, own) {
            (true, Some(own)) => Some(own),
            (true, None) => tests.map(|tests| {
                tests.max(Instant::now() + Duration::from_secs_f64(ALWAYS_SECONDS * timing.scale))
            }),
            (false, _) => own.into_iter().chain(tests).min(),
        }
    }

    /// Only the test's own limit makes the test a Timeout. CTest's may be a moment earlier.
    fn on_timeout(&self, tests: Option<Instant>) -> Grade {
        let has_own = given(&self.test.spec.timeout).is_some();
        let tests_is_up =
            tests.is_some_and(|tests| tests <= Instant::now() + Duration::from_millis(500));
        if tests_is_up || !has_own { Grade::Timeout } else { Grade::Failed }
    }

    fn record(&self, verdict: Grade, reasons: Vec<String>) -> StepRecord {
        let (command, log, last_lines) = Default::default();
        StepRecord {
            name: self.test.name.clone(),
            when: self.when,
            verdict,
            reasons,
            seconds: 0.0,
            command,
            log,
            last_lines,
        }
    }
}

/// A step's record as its share of the test's verdict.
pub fn share(step: &StepRecord) -> Verdict {
    let (grade, status) = match step.verdict {
        Grade::Passed => (Grade::Passed, Status::Code(0)),
        Grade::Skipped => (Grade::Skipped, Status::Code(verdict::SKIPPED)),
        Grade::Failed | Grade::Exception => (Grade::Failed, Status::Code(1)),
        Grade::Timeout => (Grade::Timeout, Status::Code(verdict::TIMED_OUT)),
        Grade::Interrupted => (Grade::Interrupted, Status::Signal(Signal::TERM)),
        Grade::Error => (Grade::Error, Status::Code(verdict::CANNOT_RUN)),
    };
    let mut reasons: Vec<String> =
        step.reasons.iter().map(|reason| format!("step {}: {reason}", step.name)).collect();
    if let Some(log) =
        step.log.as_ref().filter(|_| !matches!(grade, Grade::Passed | Grade::Skipped))
    {
        reasons.push(format!("  command: {}", shell_words(&step.command)));
        reasons.push(format!("  log:     {}", log.quoted()));
        reasons.extend(step.last_lines.iter().map(|line| format!("  | {line}")));
    }
    Verdict { grade, status, reasons }
}
