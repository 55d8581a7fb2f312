//! The results of one run, or of the parts of one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::entry::Entry;
use crate::ctest::{LastRun, Part};
use crate::record::{self, Grade, Record};
use crate::text::Text;

const UNRECORDED: &str = "ctest failed it, and Proctor has no record of why: it ran unsupervised, or a \
    fixture, its program or a required file was missing";

#[derive(Default)]
pub struct Results {
    pub entries: Vec<Entry>,
    pub parts: Vec<Part>,
}

/// Something to say of the run as a whole.
#[derive(Serialize)]
pub struct Section {
    pub title: String,
    pub lines: Vec<String>,
}

impl Results {
    /// Forgets the records of earlier runs than the newest one's: `ctest -R` leaves those in place.
    pub fn of_last_run(mut entries: Vec<Entry>, tree: &Path) -> Result<Self> {
        let records = entries.iter().filter_map(|entry| entry.record.as_ref());
        let newest = records.max_by(|a, b| a.started.total_cmp(&b.started));
        let run = LastRun::read(tree).filter(|run| newest.is_none_or(|it| it.started <= run.ended));
        let is_own =
            |record: &&Record| run.as_ref().is_none_or(|run| record.started >= run.started);
        let last = newest.filter(is_own).map(|record| record.run.clone());
        let (partition, failed) = run.map(|run| (run.partition, run.failed)).unwrap_or_default();
        let others: HashSet<String> =
            partition.iter().flat_map(|it| &it.others).map(Text::to_string).collect();
        entries.retain(|entry| !others.contains(&entry.name));
        for entry in &mut entries {
            // A record that cannot be read belongs to no run, and is kept so that its error is shown.
            entry.record.take_if(|record| record.version > 0 && Some(&record.run) != last.as_ref());
            entry.read_files()?;
        }
        let mut results = Self { entries, parts: Vec::from_iter(partition.map(|it| it.part)) };
        results.add_unrecorded(failed);
        Ok(results)
    }

    /// Makes the tests red that ctest has `failed` and that have no record of that.
    fn add_unrecorded(&mut self, failed: Vec<String>) {
        let mut failed = BTreeSet::from_iter(failed);
        let red: HashSet<String> =
            self.entries.iter().filter(|it| it.is_red()).map(|it| it.name.clone()).collect();
        // A validate test or a case does not run after the test that it follows has failed.
        for entry in self.entries.iter().filter(|it| it.record.is_none()) {
            let mut stems = entry
                .name
                .match_indices('.')
                .map(|(at, _)| &entry.name[..at])
                .chain(entry.validates.as_deref());
            if stems.any(|stem| red.contains(stem)) {
                failed.remove(&entry.name);
            }
        }
        failed.retain(|name| !red.contains(name));
        let record = |name: &str| Record {
            version: record::VERSION,
            name: name.into(),
            verdict: Grade::Failed,
            reasons: vec![UNRECORDED.into()],
            ..Record::default()
        };
        for entry in self.entries.iter_mut().filter(|it| failed.remove(&it.name)) {
            entry.record = Some(record(&entry.name));
        }
        self.entries.extend(failed.into_iter().map(|name| Entry {
            record: Some(record(&name)),
            name,
            ..Entry::default()
        }));
    }

    /// A test that ran in several keeps each of its results.
    pub fn merge(all: Vec<Self>) -> Self {
        let (is_single, mut merged) = (all.len() == 1, Self::default());
        for Self { entries, parts } in all {
            merged.entries.extend(entries);
            merged.parts.extend(parts);
        }
        let ran = merged.entries.iter().filter(|entry| entry.record.is_some());
        let mut shown: HashSet<String> = ran.map(|entry| entry.name.clone()).collect();
        merged.entries.retain(|entry| {
            is_single || entry.record.is_some() || shown.insert(entry.name.clone())
        });
        merged
    }

    /// What keeps the parts from being a whole.
    pub fn gaps(&self) -> Vec<String> {
        let mut splits: BTreeMap<(u32, &str), BTreeSet<u32>> = BTreeMap::new();
        for part in &self.parts {
            splits.entry((part.of, &part.split)).or_default().insert(part.number);
        }
        let mut gaps = Vec::new();
        if splits.len() > 1 {
            gaps.push("the parts are of different splits, so a test may be in none".into());
        }
        for (&(of, _), present) in &splits {
            let missing: Vec<String> = (1..=of)
                .filter(|it| !present.contains(it))
                .map(|it| format!("{it}/{of}"))
                .collect();
            match &missing[..] {
                [] => {}
                [one] => gaps.push(format!("part {one} is missing")),
                _ => gaps.push(format!("parts {} are missing", missing.join(", "))),
            }
        }
        gaps
    }

    /// The tests that there is something to say about, the worst first.
    pub(super) fn remarkable(&self) -> Vec<(&Entry, Vec<String>)> {
        let all = self.entries.iter().map(|entry| (entry, entry.remarks()));
        let mut some: Vec<_> =
            all.filter(|(entry, remarks)| entry.is_red() || !remarks.is_empty()).collect();
        some.sort_by_key(|(entry, _)| (!entry.is_red(), !entry.has_findings(), !entry.is_flaky()));
        some
    }

    /// Such as `1 failed, 9 passed; 2 flaky`.
    pub(super) fn headline(&self) -> String {
        let mut counts = BTreeMap::new();
        self.entries.iter().for_each(|entry| *counts.entry(entry.verdict()).or_insert(0) += 1);
        let counts: Vec<String> =
            counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        let mut pieces = vec![if counts.is_empty() {
            "there is no Proctor test here".into()
        } else {
            counts.join(", ")
        }];
        for (holds, what) in [
            (Entry::has_findings as fn(&Entry) -> bool, "green but wrong"),
            (Entry::is_flaky, "flaky"),
        ] {
            let count = self.entries.iter().filter(|entry| holds(entry)).count();
            pieces.extend((count > 0).then(|| format!("{count} {what}")));
        }
        [pieces, self.gaps()].concat().join("; ")
    }
}
