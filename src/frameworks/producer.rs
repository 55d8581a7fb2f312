//! A test with discovered cases, as a producer. Its shared run passes though a case fails, so the
//! record's own verdict is not enough.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::cases::Case;
use super::shared;
use crate::record::Record;
use crate::spec::{LoadedSpec, RunMode};

/// `record` is that of the producer's last run, which passed.
pub fn check_cases(producer: &LoadedSpec, record: &Record, validating: bool) -> Result<()> {
    if record.cases_left_out > 0 {
        bail!("ran only the cases that ctest's -R and -E selected");
    }
    let Some(cases) = shared::registered(producer) else { return Ok(()) };
    let failed = record.cases.iter().filter(|case| case.verdict.is_failure());
    let failed: BTreeSet<&String> = failed.map(|case| &case.name).collect();
    // A case that passes later does so in a process and a directory of its own.
    if let Some(case) = failed.first().filter(|_| validating || !record.outputs.is_empty()) {
        bail!("left the results of a process in which {case} failed");
    }
    let has_failed = |case: &&Case| {
        let own = producer.layout.in_mode(&RunMode::Case(case.key.clone())).record();
        match Record::read(&own).ok().flatten().filter(|own| own.started >= record.started) {
            Some(own) => own.verdict.is_failure(),
            None => failed.contains(&case.id),
        }
    };
    match cases.iter().find(has_failed) {
        Some(case) => bail!("has a case that did not pass, {}", case.id),
        None => Ok(()),
    }
}
