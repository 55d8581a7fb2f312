//! The list and the summary, with colour escapes.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::entry::Entry;
use crate::record::{Grade, Record};
use crate::text::excerpt;
use crate::verdict;

const MOST_RANKED: usize = 5;

fn paint(entry: &Entry) -> String {
    let verdict = entry.verdict();
    let style = match verdict.as_str() {
        _ if entry.is_red() => AnsiColor::Red.on_default().bold(),
        "passed" => AnsiColor::Green.on_default(),
        _ => Style::new(),
    };
    format!("{style}{verdict:<11}{style:#}")
}
pub fn list(entries: &[Entry]) -> String {
    let line = |entry: &Entry| {
        let pair = entry
            .validates
            .as_ref()
            .map(|producer| format!("  (validates {})", excerpt(producer.as_bytes())));
        format!("{} {}{}\n", paint(entry), excerpt(entry.name.as_bytes()), pair.unwrap_or_default())
    };
    entries.iter().map(line).collect()
}

/// The counts, and the cases that did not pass and that no reason has named.
fn cases(record: &Record) -> Vec<String> {
    let with = |grade| record.cases.iter().filter(move |case| case.verdict == grade);
    let kinds = [(Grade::Failed, "failed"), (Grade::Skipped, "skipped"), (Grade::Passed, "passed")];
    let counts =
        kinds.iter().map(|&(grade, word)| (with(grade).count(), word)).filter(|it| it.0 > 0);
    let counts: Vec<String> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let named =
        kinds[..2].iter().flat_map(|&(grade, word)| with(grade).map(move |case| (case, word)));
    let lines = named
        .filter(|(case, _)| !record.reasons.iter().any(|reason| reason.starts_with(&case.name)))
        .map(|(case, word)| {
            format!("  {word} {}: {}", excerpt(case.name.as_bytes()), case.message)
        });
    let heading = (!counts.is_empty()).then(|| format!("cases: {}", counts.join(", ")));
    heading.into_iter().chain(verdict::abridged(&lines.collect::<Vec<_>>())).collect()
}

pub fn summary(entries: &[Entry]) -> String {
    let mut text = String::new();
    let mut ran: Vec<(&Entry, &Record)> =
        entries.iter().filter_map(|entry| Some((entry, entry.record.as_ref()?))).collect();
    let red = ran.iter().filter(|(entry, _)| entry.is_red());
    let wrong = ran.iter().filter(|(entry, record)| !entry.is_red() && !record.warnings.is_empty());
    let lying = wrong.clone().count();
    let with_details = ran.iter().filter(|(entry, record)| {
        !entry.is_red()
            && record.warnings.is_empty()
            && !(record.unchecked.is_empty() && record.cases.is_empty())
    });
    for (entry, record) in red.chain(wrong).chain(with_details) {
        _ = writeln!(text, "{} {}", paint(entry), excerpt(entry.name.as_bytes()));
        record.reasons.iter().for_each(|reason| _ = writeln!(text, "    {reason}"));
        record.warnings.iter().for_each(|warning| _ = writeln!(text, "    but: {warning}"));
        cases(record).iter().for_each(|line| _ = writeln!(text, "    {line}"));
        record.unchecked.iter().for_each(|line| _ = writeln!(text, "    not checked: {line}"));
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
    let lying = if lying > 0 { format!("; {lying} green but wrong") } else { String::new() };
    format!(
        "{}\n{}{lying}\n",
        text.trim_start_matches('\n'),
        if counts.is_empty() { "there is no Proctor test here".into() } else { counts.join(", ") }
    )
}
