//! One verdict from a command's and its steps'.

use super::{Status, Verdict};
use crate::record::Grade;

/// The gravest part decides. `steps` have reasons that name them; `command` is None if it never ran.
pub fn combine(command: Option<Verdict>, steps: Vec<Verdict>) -> Verdict {
    let gravity = |verdict: &&Verdict| match verdict.grade {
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
        .max_by_key(gravity)
        .map_or((Grade::Passed, Status::Code(0)), |part| (part.grade, part.status));
    Verdict { grade, status, reasons: parts.into_iter().flat_map(|part| part.reasons).collect() }
}
