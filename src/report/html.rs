//! The report as one page.

use serde::Serialize;

use super::entry::Entry;
use super::results::{Results, Section};
use crate::record::history::PastRun;

const PAGE: &str = include_str!("page.html");
const MOST_PLOTTED: usize = 50;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    /// Of each past run: the verdict's first letter, with `k` for flaky; milliseconds; kilobytes.
    past: Vec<(char, u64, u64)>,
}

/// The page builds itself from JSON, and sets only text. No `<` is left that could end the script.
pub fn page(results: &Results, sections: &[Section]) -> serde_json::Result<String> {
    let point = |run: &PastRun| {
        let letter = if run.flaky { 'k' } else { run.verdict.word().chars().next().unwrap_or('e') };
        (letter, (run.seconds * 1e3) as u64, run.peak_memory_bytes / 1000)
    };
    let rows = results.entries.iter().map(|entry| Row {
        entry,
        past: entry.history.iter().rev().take(MOST_PLOTTED).rev().map(point).collect(),
    });
    let data = serde_json::to_string(&(rows.collect::<Vec<_>>(), sections, results.gaps()))?;
    Ok(PAGE.replacen("ENTRIES", &data.replace('<', "\\u003c"), 1))
}
