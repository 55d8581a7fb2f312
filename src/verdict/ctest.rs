//! CTest's own rules, for tests that were written against them.

use super::expectations::{Exit, Expectations, PatternRole};
use super::observations::Observations;
use super::status::Verdict;
use crate::os::Ending;
use crate::record::Grade;

/// What CTest makes of a command that exited with `code`. The status is left to the caller.
pub fn judge(expected: &Expectations, seen: &Observations, code: u8, will_fail: bool) -> Verdict {
    let line = |role| expected.lines(role, &seen.ctest_matches).next();
    if let Some(line) = line(PatternRole::Skip) {
        return Verdict::skipped(vec![format!("a skip pattern matched: {line}")]);
    }
    if expected.skip_code == Some(code) {
        return Verdict::skipped(vec![format!("exited with the skip code {code}")]);
    }
    let failure = match line(PatternRole::Fail) {
        Some(line) => Some(format!("a fail pattern matched: {line}")),
        None if expected.has_pass_patterns => {
            line(PatternRole::Pass).is_none().then(|| "no pass pattern matched".into())
        }
        None => (code != 0).then(|| format!("exited with {code}")),
    };
    match (failure, will_fail) {
        (Some(reason), false) => Verdict::failed(vec![reason]),
        (None, true) => {
            Verdict::failed(vec!["succeeded by CTest's rules, and WILL_FAIL is set".into()])
        }
        _ => Verdict::passed(),
    }
}

/// Replaces Proctor's verdict where CTest's differs. For a pass that Proctor's rules would have
/// failed, it also returns why.
pub fn overrule(
    expected: &Expectations,
    seen: &Observations,
    native: Verdict,
) -> (Verdict, Option<String>) {
    // On a launch failure, a timeout and a crash the two agree.
    let (Ending::Exited(code), true) =
        (seen.ending, seen.faults.is_empty() && seen.violations.is_empty())
    else {
        return (native, None);
    };
    let theirs = judge(expected, seen, code, expected.exit == Exit::Nonzero);
    match (theirs.grade, native.grade) {
        (Grade::Failed, Grade::Failed) | (Grade::Passed, Grade::Passed) => (native, None),
        // The framework skipped every case.
        (Grade::Passed, Grade::Skipped) if seen.cases.is_some() => (native, None),
        (Grade::Passed, _) => (theirs, Some(native.reasons.join("; "))),
        _ => (theirs, None),
    }
}
