//! CTest's own rules, for tests that were written against them.

use super::expectations::{Exit, Expectations, PatternRole};
use super::observations::Observations;
use super::status::{Status, Verdict};
use crate::os::Ending;
use crate::record::Grade;

/// Replaces Proctor's verdict where CTest's differs. For a pass that Proctor's rules would have
/// failed, it also returns why.
pub fn overrule(
    expected: &Expectations,
    seen: &Observations,
    native: Verdict,
) -> (Verdict, Option<String>) {
    // On a launch failure, a timeout and a crash the two agree.
    let (Ending::Exited(code), true) = (seen.ending, seen.faults.is_empty()) else {
        return (native, None);
    };
    let lines = |wanted: PatternRole| {
        let all = expected.patterns.iter().zip(&seen.ctest_matches);
        all.filter(move |((role, _), _)| *role == wanted).map(|(_, line)| line)
    };
    if let Some(line) = lines(PatternRole::Skip).flatten().next() {
        return (Verdict::skipped(vec![format!("a skip pattern matched: {line}")]), None);
    }
    if expected.skip_code == Some(code) {
        return (Verdict::skipped(vec![format!("exited with the skip code {code}")]), None);
    }

    let failure = match lines(PatternRole::Fail).flatten().next() {
        Some(line) => Some(format!("a fail pattern matched: {line}")),
        None if expected.has_pass_patterns => {
            lines(PatternRole::Pass).all(Option::is_none).then(|| "no pass pattern matched".into())
        }
        None => (code != 0).then(|| format!("exited with {code}")),
    };
    let failure = match (failure, expected.exit == Exit::Nonzero) {
        (failure, false) => failure,
        (Some(_), true) => None,
        (None, true) => Some("succeeded by CTest's rules, and WILL_FAIL is set".into()),
    };
    match (failure, native.grade) {
        (Some(_), Grade::Failed) | (None, Grade::Passed) => (native, None),
        // The framework skipped every case.
        (None, Grade::Skipped) if seen.cases.is_some() => (native, None),
        (Some(reason), _) => {
            (Verdict { grade: Grade::Failed, status: Status::Code(1), reasons: vec![reason] }, None)
        }
        (None, _) => (Verdict::passed(), Some(native.reasons.join("; "))),
    }
}
