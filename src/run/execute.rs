//! The heart of a run: steps, the command, and the verdict on them all.

use std::time::Instant;

use anyhow::Result;

use super::attend::{self, Attendant};
use super::steps::{self, Steps};
use super::{Run, block, ranks, workspace};
use crate::plan::{Plan, Surroundings};
use crate::record::{Grade, Stamp, When};
use crate::spec::Loaded;
use crate::supervise::Ending;
use crate::verdict::{self, Observations, Status, Verdict};

impl Run<'_> {
    pub(super) fn execute(
        &mut self,
        test: &Loaded,
        plan: &mut Plan,
        steps: &Steps,
        surroundings: &Surroundings,
    ) -> Result<Verdict> {
        self.perform(steps, When::Before, true);
        let command = self.steps_passed().then(|| {
            if surroundings.rehearsal {
                *plan = Plan::new(test, Surroundings { rehearsal: false, ..surroundings.clone() })?;
                self.describe(plan);
            }
            self.run_command(test, plan, steps)
        });
        let command = command.transpose();
        let has_passed =
            |seen: &Observations| verdict::judge(&plan.expectations, seen).grade == Grade::Passed;
        let all_is_well = self.steps_passed()
            && command.as_ref().is_ok_and(|seen| seen.as_ref().is_some_and(has_passed));
        self.perform(steps, When::After, all_is_well);

        let command = match command {
            Ok(seen) => seen.map(|seen| {
                self.judge(
                    test,
                    plan,
                    seen,
                    all_is_well && self.steps_passed() || self.record.steps.is_empty(),
                )
            }),
            Err(error) => Some(Verdict::error(vec![format!("{error:#}")])),
        };
        let mut parts: Vec<Verdict> = self.record.steps.iter().map(steps::share).collect();
        // An ALWAYS step may run past the limit, and CTest has then called the test a Timeout.
        if test.spec.steps.iter().any(|step| step.always)
            && all_is_well
            && self.deadline.is_some_and(|deadline| deadline <= Instant::now())
        {
            let account = vec!["the time ran out in an ALWAYS step, which was let finish".into()];
            parts.push(verdict::judge(
                &plan.expectations,
                &Observations { account, ..Observations::of(Ending::TimedOut) },
            ));
        }
        let verdict = verdict::steps::combine(command, parts);
        self.request.framework.conclude(test, verdict.grade)?;
        Ok(verdict)
    }

    pub(super) fn perform(&mut self, steps: &Steps, when: When, all_is_well: bool) {
        let mut attendant = Attendant::new(&mut self.supervisor, &mut self.console, self.deadline);
        steps.perform(when, all_is_well, &mut attendant, &mut self.record.steps);
    }

    pub(super) fn steps_passed(&self) -> bool {
        self.record.steps.iter().all(|step| step.verdict == Grade::Passed)
    }

    fn run_command(
        &mut self,
        test: &Loaded,
        plan: &mut Plan,
        steps: &Steps,
    ) -> Result<Observations> {
        self.request.framework.prepare(test)?;
        let inputs = workspace::stamp_inputs(test, plan);
        let (director, announcer) =
            steps.start_director(&mut self.supervisor, self.deadline)?.unzip();
        let mut attendant = Attendant::new(&mut self.supervisor, &mut self.console, self.deadline);
        attendant.announcer = announcer;
        let attended = match plan.job {
            Some(_) => ranks::lead(&mut attendant, test, plan, self.request),
            None => attendant
                .attend(plan, &test.layout.log(), &mut |ending| attend::explain(plan, ending))
                .map(|alone| (alone, Vec::new())),
        };
        drop(attendant);
        if let Some(director) = director {
            let is_sound = attended.as_ref().is_ok_and(|(attendance, _)| {
                plan.expectations.exit.accepts(attendance.seen.ending)
            });
            self.record.steps.extend(steps.dismiss(director, is_sound, &mut self.supervisor)?);
        }
        let (attendance, ranks) = attended?;

        let (mut seen, record) = (attendance.seen, &mut self.record);
        record.ending = Some(seen.ending);
        record.usage = attendance.usage;
        record.ranks = ranks;
        record.inputs = inputs.into_iter().filter(Stamp::is_current).collect();
        record.log = Stamp::of(&test.layout.log());
        record.log_omitted_bytes = attendance.log_omitted;
        record.leftovers = seen.leftovers.clone();
        self.console.say(&block::leftovers(&seen.leftovers, plan.expectations.leftovers));
        if let Err(error) = self.request.framework.observe(test, &mut seen) {
            seen.faults.push(format!("{error:#}"));
        }
        Ok(seen)
    }

    /// Where steps that would have written them did not run, missing outputs are no news.
    fn judge(
        &mut self,
        test: &Loaded,
        plan: &Plan,
        mut seen: Observations,
        outputs_are_due: bool,
    ) -> Verdict {
        let harvest = workspace::harvest(test, plan, &mut self.record.ranks);
        self.record.outputs = harvest.outputs;
        if outputs_are_due {
            seen.unmet.extend(harvest.missing);
        }
        let verdict = verdict::judge(&plan.expectations, &seen);
        if verdict.grade == Grade::Interrupted
            && !self.steps_passed()
            && !self.supervisor.is_told_to_stop(Instant::now())
        {
            // A `DURING` step had it ended, which is not its fault. What else it did still counts.
            return match verdict.reasons[1..].to_vec() {
                reasons if reasons.is_empty() => Verdict::passed(),
                reasons => Verdict { grade: Grade::Failed, status: Status::Code(1), reasons },
            };
        }
        if !plan.ctest_verdict {
            return verdict;
        }
        let (verdict, excused) = verdict::ctest::overrule(&plan.expectations, &seen, verdict);
        let warnings = plan
            .warnings
            .iter()
            .chain(&excused)
            .map(|warning| plan.secrets.hide_in_message(warning));
        self.record.warnings = warnings.collect();
        self.console.say(&block::warnings(&self.record.warnings));
        verdict
    }
}
