//! A file of structured results, one JSON object a line. Words in a framework's output never count.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::cases::{Case, CaseReport, CaseResult};
use crate::text::Text;

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The framework or the comparison cannot do its job.
    Unusable {
        why: String,
    },
    /// `sources` are the files and directories that decided which cases there are.
    Collected {
        cases: Vec<Case>,
        sources: Vec<Text>,
    },
    Started(Case),
    Result(CaseResult),
    /// What the framework captured outside any case.
    Output {
        text: String,
    },
    /// A process that ran cases died, and the framework went on.
    Crashed {
        why: String,
    },
    Finished,
}

/// A missing file reads as a run that reported nothing.
pub fn read(path: &Path) -> Result<CaseReport> {
    let (lines, mut report) = (fs::read(path).unwrap_or_default(), CaseReport::default());
    // A line cut short by a crash reads as no event, and its case then has no result.
    for event in
        lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
    {
        match event {
            Event::Unusable { why } => bail!(why),
            Event::Collected { cases, sources } => {
                (report.collected, report.sources) = (cases, sources)
            }
            Event::Started(case) => report.started.push(case),
            Event::Output { text } => report.output.push(text),
            Event::Crashed { why } => report.crashes.push(why),
            Event::Result(result) => report.results.push(result),
            Event::Finished => report.finished = true,
        }
    }
    Ok(report)
}
