//! Formats lists of reasons.

use crate::os::Process;

/// The most cases that a failure names.
const MOST_NAMED: usize = 20;

/// One line for each process, such as `process 12 (sleep 9) was left running`.
pub fn describe_processes(processes: &[Process], predicate: &str) -> Vec<String> {
    let line = |process: &Process| {
        let command = crate::text::excerpt(crate::text::shell_words(&process.command).as_bytes());
        format!("process {} ({command}) {predicate}", process.pid)
    };
    processes.iter().map(line).collect()
}

pub fn abridged(lines: &[String]) -> Vec<String> {
    let rest = (lines.len() > MOST_NAMED)
        .then(|| format!("and {} more like that", lines.len() - MOST_NAMED));
    lines.iter().take(MOST_NAMED).cloned().chain(rest).collect()
}
