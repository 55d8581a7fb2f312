//! One verdict from a command's and its steps'.

use super::status::{CANNOT_RUN, SKIPPED, Status, TIMED_OUT, Verdict};
use crate::os::Signal;
use crate::record::{Grade, StepRecord};
use crate::text::shell_words;

/// The worst part decides. `steps` have reasons that name them; `command` is None if it never ran.
pub fn combine(command: Option<Verdict>, steps: Vec<Verdict>) -> Verdict {
    let severity = |verdict: &&Verdict| match verdict.grade {
        Grade::Passed => 0,
        Grade::Skipped => 1,
        Grade::Failed => 2,
        Grade::Exception => 3,
        Grade::Timeout => 4,
        Grade::Interrupted => 5,
        Grade::Error => 6,
    };
    let parts: Vec<Verdict> = command.into_iter().chain(steps).collect();
    let (grade, status) = parts
        .iter()
        .rev()
        .max_by_key(severity)
        .map_or((Grade::Passed, Status::Code(0)), |part| (part.grade, part.status));
    Verdict { grade, status, reasons: parts.into_iter().flat_map(|part| part.reasons).collect() }
}

/// A step's part of the test's verdict.
pub fn of_step(step: &StepRecord) -> Verdict {
    let (grade, status) = match step.verdict {
        Grade::Passed => (Grade::Passed, Status::Code(0)),
        Grade::Skipped => (Grade::Skipped, Status::Code(SKIPPED)),
        Grade::Failed | Grade::Exception => (Grade::Failed, Status::Code(1)),
        Grade::Timeout => (Grade::Timeout, Status::Code(TIMED_OUT)),
        Grade::Interrupted => (Grade::Interrupted, Status::Signal(Signal::TERM)),
        Grade::Error => (Grade::Error, Status::Code(CANNOT_RUN)),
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
