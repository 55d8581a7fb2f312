//! The summary that closes a supervised ctest run, with colour escapes.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::audit::{Audit, Remarks};
use super::stacks;
use crate::ctest::Leftovers;
use crate::record::Record;
use crate::text::{Text, excerpt, shell_words};
use crate::verdict;

/// How many hung or crashed tests have their stacks shown. The logs and records have the rest.
const MOST_HANGS: usize = 5;

const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

pub fn closing(audit: Option<&Audit>, leftovers: &[Leftovers]) -> String {
    let mut text = String::new();
    if let Some(audit) = audit {
        let hang = |(index, record): (usize, &Record)| {
            (record.name.clone(), describe_hang(record, index < MOST_HANGS))
        };
        let hangs = audit.timed_out.iter().enumerate().map(hang).collect();
        section(&mut text, RED, "Timed out", &hangs);
        let mut crashes = audit.crashed.clone();
        crashes.iter_mut().skip(MOST_HANGS).for_each(|(_, lines)| lines.truncate(1));
        section(&mut text, RED, "A process crashed", &crashes);
        section(&mut text, YELLOW, "Flaky: passed after a failure", &audit.flaky);
        section(
            &mut text,
            RED,
            "Failed by Proctor, though green by CTest's rules",
            &audit.overruled,
        );
        section(&mut text, YELLOW, "Green, but wrong (--strict fails these)", &audit.findings);
    }
    for (title, are_kept) in
        [("Left running, and now ended", false), ("Left running, and kept", true)]
    {
        let some = leftovers.iter().filter(|it| it.are_kept == are_kept);
        let remarks = some.map(|it| (it.test.clone(), describe_leftovers(it))).collect();
        section(&mut text, YELLOW, title, &remarks);
    }
    let last = match audit {
        Some(Audit { declined: Some(cause), .. }) => format!("no plain test was audited: {cause}"),
        Some(Audit { audited: 0, unsupervised, .. }) if unsupervised.is_empty() => {
            "no test was audited, as none ran to its end".into()
        }
        Some(audit) => {
            section(&mut text, YELLOW, "Not supervised, and so not audited", &by_cause(audit));
            counts(audit, leftovers)
        }
        None => "no test counts as audited, since ctest has written no log".into(),
    };
    format!("{text}\nproctor: {last}\n")
}

fn section(text: &mut String, style: Style, title: &str, remarks: &Remarks) {
    if !remarks.is_empty() {
        _ = writeln!(text, "\n{style}{title}:{style:#}");
    }
    for (heading, lines) in remarks {
        _ = writeln!(text, "  {}", excerpt(heading.bytes()));
        lines.iter().for_each(|line| _ = writeln!(text, "    {line}"));
    }
}

fn describe_hang(record: &Record, with_stacks: bool) -> Vec<String> {
    let mut lines = record.reasons.clone();
    let Some(log) = &record.log else { return lines };
    if with_stacks {
        lines.extend(stacks::abridged(log.path.path()));
    }
    lines.push(format!("log: {}", log.path.quoted()));
    lines
}

fn describe_leftovers(leftovers: &Leftovers) -> Vec<String> {
    let lines = leftovers.processes.iter().map(|process| {
        format!("{} {}", process.pid, excerpt(shell_words(&process.command).as_bytes()))
    });
    verdict::abridged(&lines.collect::<Vec<_>>())
}

fn by_cause(audit: &Audit) -> Remarks {
    let mut tests: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (test, cause) in &audit.unsupervised {
        tests.entry(cause).or_default().push(excerpt(test.bytes()));
    }
    tests.into_iter().map(|(cause, tests)| (Text::new(format!("because {cause}")), tests)).collect()
}

fn counts(audit: &Audit, leftovers: &[Leftovers]) -> String {
    let counted = [
        (audit.findings.len(), "green but wrong"),
        (audit.overruled.len(), "failed by Proctor"),
        (audit.timed_out.len(), "timed out"),
        (audit.crashed.len(), "had a crash"),
        (audit.flaky.len(), "flaky"),
        (audit.unwatched, "not wholly watched for crashes"),
        (leftovers.len(), "left processes running"),
    ];
    let found: Vec<String> = counted
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let of = match audit.unsupervised.len() {
        0 => String::new(),
        others => format!(" of {}", audit.audited + others),
    };
    let noun = if audit.audited == 1 && of.is_empty() { "test" } else { "tests" };
    let found = if found.is_empty() { "nothing found".into() } else { found.join(", ") };
    format!("{}{of} {noun} audited: {found}", audit.audited)
}
