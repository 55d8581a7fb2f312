//! A checker's structured results: one JSON object a line. Words in its output never count.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::text::{Text, excerpt};
use crate::verdict::Cases;

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The checker cannot do its job.
    Unusable {
        why: String,
    },
    /// `sources` are the files and directories that decided which cases there are.
    Collected {
        cases: Vec<Case>,
        sources: Vec<Text>,
    },
    Result(CaseResult),
    Finished,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    /// A digest of the id, which is safe in a file name and on a command line.
    pub key: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CaseResult {
    #[serde(flatten)]
    pub case: Case,
    pub outcome: Outcome,
    pub summary: String,
    /// The traceback and the captured output.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
    Uncollectable,
}

impl CaseResult {
    pub fn line(&self) -> String {
        let verb = match self.outcome {
            Outcome::Passed => "passed",
            Outcome::Skipped => "was skipped",
            Outcome::Failed => "failed",
            Outcome::Uncollectable => "could not be collected",
        };
        excerpt(format!("{} {verb}: {}", self.case.id, self.summary).as_bytes())
    }
}

/// All that one run of a checker reported.
#[derive(Default)]
pub struct Session {
    pub collected: Vec<Case>,
    pub sources: Vec<Text>,
    pub results: Vec<CaseResult>,
    pub finished: bool,
}

impl Session {
    pub fn read(path: &Path) -> Result<Self> {
        let (lines, mut session) = (fs::read(path).unwrap_or_default(), Self::default());
        // A line cut short by a crash reads as no event, and its case then has no result.
        for event in
            lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
        {
            match event {
                Event::Unusable { why } => bail!(why),
                Event::Collected { cases, sources } => {
                    (session.collected, session.sources) = (cases, sources)
                }
                Event::Result(result) => session.results.push(result),
                Event::Finished => session.finished = true,
            }
        }
        Ok(session)
    }

    pub fn lines(&self, outcome: Outcome) -> Vec<String> {
        self.results
            .iter()
            .filter(|result| result.outcome == outcome)
            .map(CaseResult::line)
            .collect()
    }

    /// Every case that the session knew of, once. A file that skipped itself counts as one.
    pub fn known(&self) -> Vec<&Case> {
        let mut seen = HashSet::new();
        let reported = self.results.iter().map(|result| &result.case);
        self.collected.iter().chain(reported).filter(|case| seen.insert(&case.key)).collect()
    }

    pub fn cases(&self) -> Cases {
        let mut cases = Cases {
            passed: self.results.iter().filter(|result| result.outcome == Outcome::Passed).count(),
            skipped: self.lines(Outcome::Skipped),
            failed: self.lines(Outcome::Failed),
            broken: self.lines(Outcome::Uncollectable),
        };
        // After `-x` or a collection error the rest are not meant to run, and the cause is named.
        if !self.finished || cases.failed.is_empty() && cases.broken.is_empty() {
            let reported: HashSet<&String> =
                self.results.iter().map(|result| &result.case.key).collect();
            let silent = self.collected.iter().filter(|case| !reported.contains(&case.key));
            cases.broken.extend(
                silent.map(|case| excerpt(format!("{} has no result", case.id).as_bytes())),
            );
        }
        if !self.finished {
            cases.broken.insert(0, "the checker ended without finishing its run".into());
        }
        cases
    }
}
