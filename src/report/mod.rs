//! `proctor list` and `proctor report`: what the tests' records say.

use std::fmt::Write;

use serde::Serialize;

use crate::ctest::Test;
use crate::files;
use crate::record::{Grade, Record};
use crate::spec::{self, Errand, Layout};
use crate::text::excerpt;

const PAGE: &str = include_str!("page.html");
const MOST_RANKED: usize = 5;

/// One Proctor test.
#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub disabled: bool,
    /// The execute test that it validates.
    pub validates: Option<String>,
    pub record: Option<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
}

impl Entry {
    /// None for a test that is not Proctor's.
    pub fn of(test: &Test) -> Option<Self> {
        let call = test.call()?;
        let layout = Layout::of(&call.spec);
        let validates =
            spec::load(&layout, call.config.as_deref()).ok().and_then(|test| test.spec.validates);
        let errand =
            if call.stop { Errand::Stop } else { call.case.map_or(Errand::Whole, Errand::Case) };
        let record = Record::read(&layout.on(&errand).record()).unwrap_or_else(|error| {
            Some(Record { reasons: vec![format!("{error:#}")], ..Record::default() })
        });
        Some(Self {
            name: test.name.clone(),
            disabled: test.has("DISABLED"),
            validates: validates.map(|name| name.to_string()),
            record: record.filter(|record| record.config.is_none() || record.config == call.config),
            log_tail: Vec::new(),
        })
    }

    pub fn verdict(&self) -> String {
        match &self.record {
            _ if self.disabled => "disabled".into(),
            Some(record) => format!("{:?}", record.verdict).to_lowercase(),
            None => "not run".into(),
        }
    }

    fn is_red(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| !matches!(record.verdict, Grade::Passed | Grade::Skipped))
    }
}

fn paint(entry: &Entry, colour: bool) -> String {
    let verdict = format!("{:<11}", entry.verdict());
    match colour {
        true if entry.is_red() => format!("\x1b[1;31m{verdict}\x1b[0m"),
        true if verdict.starts_with("passed") => format!("\x1b[32m{verdict}\x1b[0m"),
        _ => verdict,
    }
}

pub fn list(entries: &[Entry], colour: bool) -> String {
    let line = |entry: &Entry| {
        let pair = entry
            .validates
            .as_ref()
            .map(|producer| format!("  (validates {})", excerpt(producer.as_bytes())));
        format!(
            "{} {}{}\n",
            paint(entry, colour),
            excerpt(entry.name.as_bytes()),
            pair.unwrap_or_default()
        )
    };
    entries.iter().map(line).collect()
}

/// Forgets the records of earlier runs than the newest one's: `ctest -R` leaves those in place.
pub fn keep_last_run(entries: &mut [Entry]) {
    let newest = entries
        .iter()
        .filter_map(|entry| entry.record.as_ref())
        .max_by(|a, b| a.started.total_cmp(&b.started));
    let last = newest.map(|record| record.run.clone());
    for entry in entries {
        // One that cannot be read has no run, and is shown.
        entry.record.take_if(|record| record.version > 0 && Some(&record.run) != last.as_ref());
        let log = entry.record.as_ref().and_then(|record| record.log.as_ref());
        entry.log_tail = log.map(|log| files::last_lines(log.path.path())).unwrap_or_default();
    }
}

pub fn summary(entries: &[Entry], colour: bool) -> String {
    let mut text = String::new();
    let mut ran: Vec<(&Entry, &Record)> =
        entries.iter().filter_map(|entry| Some((entry, entry.record.as_ref()?))).collect();
    for (entry, record) in ran.iter().filter(|(entry, _)| entry.is_red()) {
        _ = writeln!(text, "{} {}", paint(entry, colour), excerpt(entry.name.as_bytes()));
        record.reasons.iter().for_each(|reason| _ = writeln!(text, "    {reason}"));
        record.log.iter().for_each(|log| _ = writeln!(text, "    log: {}", log.path.quoted()));
    }
    let mut rank = |title: &str, unit: &str, measure: fn(&Record) -> f64| {
        ran.sort_by(|a, b| measure(b.1).total_cmp(&measure(a.1)));
        let top = ran.iter().take(MOST_RANKED).filter(|(_, record)| measure(record) > 0.0);
        let lines: String = top
            .map(|(entry, record)| {
                format!(
                    "  {:>9.2} {unit:<2}  {}\n",
                    measure(record),
                    excerpt(entry.name.as_bytes())
                )
            })
            .collect();
        if !lines.is_empty() {
            _ = write!(text, "\n{title}\n{lines}");
        }
    };
    rank("slowest", "s", |record| record.seconds);
    rank("largest", "MB", |record| record.usage.peak_memory_bytes as f64 / 1e6);

    let mut counts = std::collections::BTreeMap::new();
    entries.iter().for_each(|entry| *counts.entry(entry.verdict()).or_insert(0) += 1);
    let counts: Vec<String> =
        counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    format!(
        "{}\n{}\n",
        text.trim_start_matches('\n'),
        if counts.is_empty() { "there is no Proctor test here".into() } else { counts.join(", ") }
    )
}

/// The page builds itself from JSON, and sets only text. No `<` is left that could end the script.
pub fn page(entries: &[Entry]) -> serde_json::Result<String> {
    Ok(PAGE.replacen("ENTRIES", &serde_json::to_string(entries)?.replace('<', "\\u003c"), 1))
}
