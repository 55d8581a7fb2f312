//! `DISCOVER_CASES`: one pytest process runs every case, and each case's CTest test reads its result.
//!
//! A result is a file of its own, so that reading one takes the same time however many there are.
//! It is good for one reading, by the ctest process that it was made for.

use std::collections::{HashMap, HashSet};
use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::discovery::Registry;
use crate::env::typed;
use crate::files;
use crate::record::{Grade, Record, Stamp};
use crate::spec::{Errand, Layout, Loaded};
use crate::supervise::{Ending, sys};
use crate::text::Text;
use crate::validate::events::{Case, CaseResult, Outcome, Session};
use crate::verdict::{Observations, SKIPPED, Status, abridged};

#[derive(Serialize, Deserialize)]
struct Published {
    caller: String,
    result: CaseResult,
}

/// None unless this run is the shared one, and has cases registered for it.
fn registered(test: &Loaded) -> Option<Vec<Case>> {
    let is_shared = test.spec.discover_cases && test.errand == Errand::Whole;
    is_shared
        .then(|| Registry::read(&test.layout))
        .flatten()
        .map(|registry| registry.cases)
        .filter(|cases| !cases.is_empty())
}

pub(in crate::validate) fn stretch_timeout(mut test: Loaded) -> Loaded {
    if test.spec.timeout_per_case && test.errand == Errand::Whole {
        let scale = test
            .spec
            .timeout_scale
            .as_ref()
            .and_then(|scale| typed::number(scale).ok())
            .unwrap_or(1.0);
        let cases = registered(&test).map_or(1, |cases| cases.len());
        test.spec.timeout_scale = Some(Text::new((scale * cases as f64).to_string()));
    }
    test
}

/// Returns whether this is the shared run. That answers only for what no case's test will show:
/// were it to fail for a case's sake, CTest would run none of them.
pub(in crate::validate) fn observe(
    test: &Loaded,
    session: &Session,
    seen: &mut Observations,
) -> bool {
    let Some(registered) = registered(test) else { return false };
    if !matches!(seen.ending, Ending::Exited(_) | Ending::Signalled(_)) {
        return true;
    }
    let known = session.known();
    let only_in = |these: &[&Case], those: &[&Case], what: &str| {
        let keys: HashSet<&String> = those.iter().map(|case| &case.key).collect();
        abridged(
            &these
                .iter()
                .filter(|case| !keys.contains(&case.key))
                .map(|case| format!("{} {what}", case.id))
                .collect::<Vec<_>>(),
        )
    };
    let registered: Vec<&Case> = registered.iter().collect();
    let differences = [
        only_in(&known, &registered, "is not registered with CTest"),
        only_in(&registered, &known, "was not collected"),
    ]
    .concat();
    if !differences.is_empty() {
        Registry::expire(&test.layout);
        seen.faults.push(
            "the cases are not those that were discovered; the next ctest run discovers them anew"
                .into(),
        );
        seen.faults.extend(session.lines(Outcome::Uncollectable).into_iter().chain(differences));
        return true;
    }

    let is_sound =
        |result: &&CaseResult| matches!(result.outcome, Outcome::Passed | Outcome::Skipped);
    let sound: HashSet<&String> =
        session.results.iter().filter(is_sound).map(|result| &result.case.key).collect();
    let a_case_will_fail = !test.spec.isolate_cases
        && (sound.len() < registered.len() || !session.results.iter().all(|r| is_sound(&r)));
    // pytest exits with 5 when whole files were skipped and so nothing was collected.
    if a_case_will_fail
        || session.finished && session.collected.is_empty() && seen.ending == Ending::Exited(5)
    {
        seen.ending = Ending::Exited(0);
    } else if !session.finished {
        seen.faults.push(format!("pytest {} without finishing its run", seen.ending));
    }
    true
}

pub(in crate::validate) fn publish(test: &Loaded, grade: Grade) -> Result<()> {
    let Some(registered) =
        registered(test).filter(|_| grade == Grade::Passed && !test.spec.isolate_cases)
    else {
        return Ok(());
    };
    let session = Session::read(&test.layout.events())?;
    let mut results: HashMap<&String, &CaseResult> = HashMap::new();
    for result in &session.results {
        // A plugin may run a case twice. A failure then stands.
        let kept = results.entry(&result.case.key).or_insert(result);
        if kept.outcome != Outcome::Failed {
            *kept = result;
        }
    }
    let (directory, caller) = (test.layout.case_results(), sys::caller_identity());
    fs::create_dir_all(&directory)?;
    for case in &registered {
        let result =
            results.get(&case.key).map(|&result| result.clone()).unwrap_or_else(|| CaseResult {
                case: case.clone(),
                outcome: Outcome::Failed,
                summary: format!(
                    "it has no result, as pytest ended first; see {}",
                    test.layout.log().display()
                ),
                detail: String::new(),
            });
        let path = directory.join(&case.key);
        let json = serde_json::to_vec(&Published { caller: caller.clone(), result })?;
        fs::write(&path, json).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// What to print and how to end, if the shared run has left this caller an unread result.
pub fn take_result(layout: &Layout, config: Option<&str>, key: &str) -> Option<(String, Status)> {
    let path = layout.case_results().join(key);
    let Published { caller, result } = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
    if caller != sys::caller_identity() || files::remove_file(&path).is_err() {
        return None;
    }
    let (verdict, status) = match result.outcome {
        Outcome::Passed => (Grade::Passed, 0),
        Outcome::Skipped => (Grade::Skipped, SKIPPED),
        Outcome::Failed | Outcome::Uncollectable => (Grade::Failed, 1),
    };
    let reasons = Vec::from_iter((status != 0).then(|| result.line()));
    let text = reasons
        .iter()
        .fold(result.detail.clone(), |text, reason| format!("{text}proctor: {reason}\n"));

    // For `proctor report`. No test depends on it.
    let own = layout.on(&Errand::Case(key.into()));
    _ = fs::create_dir_all(&own.home).and_then(|()| fs::write(own.log(), &result.detail));
    _ = Record {
        verdict,
        status,
        reasons,
        log: Stamp::of(&own.log()),
        ..Record::begin(Text::new(&result.case.id), config)
    }
    .write(&own.record());
    Some((text, Status::Code(status)))
}
