//! The results that a shared run leaves for its cases' own CTest tests.
//!
//! A result is a file of its own, so that reading one takes the same time however many there are.
//! It is good for one reading, by the ctest process that it was made for.

use std::fs;

use serde::{Deserialize, Serialize};

use super::cases::CaseResult;
use crate::files;
use crate::os::host;
use crate::record::{Grade, Record, Stamp};
use crate::spec::{Layout, RunMode};
use crate::text::Text;
use crate::verdict::{SKIPPED, Status};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredResult {
    pub caller: String,
    pub result: CaseResult,
}

/// What to print and how to end, if the shared run has left this caller an unread result.
pub fn take_result(layout: &Layout, config: Option<&str>, key: &str) -> Option<(String, Status)> {
    let path = layout.case_results().join(key);
    let StoredResult { caller, result } = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
    if caller != host::caller_identity() || files::remove_file(&path).is_err() {
        return None;
    }
    let verdict = result.outcome.grade();
    let status = match verdict {
        Grade::Passed => 0,
        Grade::Skipped => SKIPPED,
        _ => 1,
    };
    let reasons = Vec::from_iter((status != 0).then(|| result.line()));
    let text = reasons
        .iter()
        .fold(result.detail.clone(), |text, reason| format!("{text}proctor: {reason}\n"));

    // For `proctor report`. No test depends on it.
    let own = layout.in_mode(&RunMode::Case(key.into()));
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
