//! Plans a test's steps, and runs them in order.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

use super::step::Step;
use crate::files;
use crate::os::{Signal, procfs, signals};
use crate::plan::{self, Plan, PlanContext};
use crate::record::{Grade, Stamp, StepRecord, When};
use crate::run::command::{CommandRunner, explain_timeout, readiness};
use crate::run::output::summary;
use crate::run::workspace::{self, Inputs, ProducerResults, UsedFiles};
use crate::spec::LoadedSpec;
use crate::text::Text;
use crate::verdict::{self, Verdict};

pub struct Steps<'a> {
    steps: Vec<Step>,
    context: &'a PlanContext<'a>,
    producer_results: &'a ProducerResults<'a>,
    /// By the steps that have run so far, and by the test's own command.
    pub used: RefCell<UsedFiles>,
    /// See [`plan::signal_for_ranks`].
    signal_for_ranks: Option<Signal>,
    /// The files that the test's own command is to write.
    results: Vec<PathBuf>,
    pub(super) old_files: HashMap<PathBuf, Stamp>,
    pub(super) during_report: PathBuf,
}

impl<'a> Steps<'a> {
    pub fn plan(
        test: &LoadedSpec,
        context: &'a PlanContext<'a>,
        producer_results: &'a ProducerResults<'a>,
    ) -> Result<Self> {
        let directory = test.layout.steps();
        let step = |(index, spec)| {
            let mut step = test.step(spec);
            let label = format!("step {}", step.name);
            let when = plan::when(spec).context(label.clone())?;
            step.pid = (when == When::During).then_some(0);
            let provisional =
                Plan::new(&step, PlanContext { provisional: true, tool: &[], ..context.clone() })
                    .context(label)?;
            let name =
                step.name.lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            Ok(Step {
                log: directory.join(format!("{}-{name:.100}.log", index + 1)),
                test: step,
                when,
                provisional,
            })
        };
        let steps = test.spec.steps.iter().enumerate().map(step).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            steps,
            context,
            producer_results,
            used: RefCell::default(),
            signal_for_ranks: plan::signal_for_ranks(&test.spec),
            results: Vec::new(),
            old_files: HashMap::new(),
            during_report: directory.join("during.json"),
        })
    }

    /// Called once the test's outputs are cleared, before anything runs.
    pub fn prepare(&mut self, test: &LoadedSpec, plan: &Plan) -> Result<()> {
        if !self.steps.is_empty() {
            let directory = test.layout.steps();
            files::remove_tree(&directory)
                .and_then(|()| fs::create_dir(&directory))
                .with_context(|| format!("cannot empty {}", directory.display()))?;
            let streams = plan.streams.stdout.iter().chain(&plan.streams.stderr).cloned();
            self.results = plan.outputs.iter().map(|it| it.place.path()).chain(streams).collect();
            self.old_files = readiness::old_files(self.steps.iter().map(|step| &step.provisional));
        }
        Ok(())
    }

    pub(super) fn at(&self, when: When) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.when == when)
    }

    /// Runs the `BEFORE` or `AFTER` steps. Once anything has not passed, only `ALWAYS` ones run.
    pub fn run_all(
        &self,
        when: When,
        mut all_passed: bool,
        runner: &mut CommandRunner,
        records: &mut Vec<StepRecord>,
    ) {
        for step in self.at(when) {
            if all_passed || step.test.spec.always {
                let record = self.run(step, None, runner);
                all_passed &= record.verdict == Grade::Passed;
                records.push(record);
            }
        }
    }

    pub(super) fn replan(
        &self,
        step: &Step,
        pid: Option<i32>,
        provisional: bool,
    ) -> Result<(LoadedSpec, Plan)> {
        let test = LoadedSpec { pid, ..step.test.clone() };
        let plan =
            Plan::new(&test, PlanContext { provisional, tool: &[], ..self.context.clone() })?;
        Ok((test, plan))
    }

    pub(super) fn run(
        &self,
        step: &Step,
        pid: Option<i32>,
        runner: &mut CommandRunner,
    ) -> StepRecord {
        let started = Instant::now();
        let record = match (step.provisional.signal, pid) {
            (Some(signal), Some(pid)) if procfs::is_child_of(pid, procfs::parent()) => {
                let sent = match self.signal_for_ranks == Some(signal) {
                    true => fs::write(step.test.layout.signal_request(), ""),
                    false => {
                        signals::send(pid, signal);
                        Ok(())
                    }
                };
                sent.map(|()| step.record(Grade::Passed, Vec::new()))
                    .context("cannot signal the ranks")
            }
            (Some(signal), _) => Ok(step.record(
                Grade::Failed,
                vec![format!("the command had ended before it could send {signal}")],
            )),
            (None, _) => self.run_command(step, pid, runner),
        };
        let record = record.unwrap_or_else(|error| {
            step.record(
                Grade::Error,
                vec![step.provisional.secrets.hide_in_message(&format!("{error:#}"))],
            )
        });
        StepRecord { seconds: started.elapsed().as_secs_f64(), ..record }
    }

    fn run_command(
        &self,
        step: &Step,
        pid: Option<i32>,
        runner: &mut CommandRunner,
    ) -> Result<StepRecord> {
        let own = self.results.iter().map(PathBuf::as_path).filter(|_| step.when != When::Before);
        let produced =
            self.producer_results.outputs().filter(|_| step.test.spec.validates.is_some());
        let mut copies = self.used.borrow().copies.clone();
        let earlier = copies.len();
        copies.extend(workspace::stage_copies(&step.test, own.chain(produced))?);
        let provisional = self.replan(step, pid, true)?.1;
        if !provisional.absent.0.is_empty() {
            return Ok(step.record(Grade::Skipped, provisional.absent.reasons()));
        }
        copies.extend(workspace::stage_private_copies(&provisional, &copies)?);
        let (test, plan) = self.replan(step, pid, false)?;
        workspace::remove_outputs(&test, &plan, self.producer_results, &copies)?;
        let inputs = Inputs::of(&test, &plan);
        let mut own =
            CommandRunner::new(runner.supervisor, runner.console, step.deadline(runner.deadline));
        own.obeys_callers_timeout = !test.spec.always;
        let mut seen =
            own.run(&plan, &step.log, &mut |ending| explain_timeout(&plan, ending))?.seen;
        let collected = workspace::collect_outputs(&test, &plan, &mut [], &copies);
        self.used.borrow_mut().add(UsedFiles {
            inputs: inputs.settle(),
            outputs: collected.files,
            copies: copies.split_off(earlier),
        });
        seen.unmet.extend(collected.missing);
        runner.console.say(&summary::leftovers(&seen.leftovers, plan.expectations.leftovers));

        let Verdict { grade, reasons, .. } = verdict::judge(&plan.expectations, &seen);
        let (grade, reasons) = match grade {
            Grade::Timeout => {
                (step.on_timeout(runner.deadline), vec!["did not end in time".into()])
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
            evidence: seen.evidence,
            ..step.record(grade, reasons)
        })
    }
}
