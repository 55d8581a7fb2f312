//! pytest's structured results, as `proctor_pytest.py` writes them. Words in its output never count.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::files;
use crate::plan::Framework;
use crate::spec::Loaded;
use crate::text::excerpt;
use crate::verdict::Cases;

const DRIVER: &str = include_str!("proctor_pytest.py");

pub struct Pytest;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    /// The interpreter cannot run pytest.
    Unusable {
        why: String,
    },
    Collected {
        ids: Vec<String>,
    },
    Case {
        id: String,
        outcome: Outcome,
        summary: String,
    },
    Finished,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Passed,
    Skipped,
    Failed,
    Uncollectable,
}

impl Framework for Pytest {
    fn prepare(&self, test: &Loaded) -> Result<()> {
        if test.spec.test_paths.is_empty() {
            return Ok(());
        }
        let driver = test.layout.pytest_driver();
        files::remove_file(&test.layout.pytest_results())
            .and_then(|()| files::write_atomically(&driver, DRIVER.as_bytes()))
            .with_context(|| format!("cannot write {}", driver.display()))
    }

    fn cases(&self, test: &Loaded) -> Result<Option<Cases>> {
        if test.spec.test_paths.is_empty() {
            return Ok(None);
        }
        let results = fs::read(test.layout.pytest_results()).unwrap_or_default();
        // A line cut short by a crash reads as no event, and its case then has no result.
        let events = results
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok());
        let (mut cases, mut expected, mut reported, mut finished) =
            (Cases::default(), Vec::new(), HashSet::new(), false);
        for event in events {
            match event {
                Event::Unusable { why } => bail!(why),
                Event::Collected { ids } => expected.extend(ids),
                Event::Finished => finished = true,
                Event::Case { id, outcome, summary } => {
                    let line = |verb: &str| excerpt(format!("{id} {verb}: {summary}").as_bytes());
                    match outcome {
                        Outcome::Passed => cases.passed += 1,
                        Outcome::Skipped => cases.skipped.push(line("was skipped")),
                        Outcome::Failed => cases.failed.push(line("failed")),
                        Outcome::Uncollectable => cases.broken.push(line("could not be collected")),
                    }
                    reported.insert(id);
                }
            }
        }
        // After `-x` or a collection error the rest are not meant to run, and the cause is named.
        if !finished || cases.failed.is_empty() && cases.broken.is_empty() {
            let silent = expected.into_iter().filter(|id| reported.insert(id.clone()));
            cases.broken.extend(silent.map(|id| excerpt(format!("{id} has no result").as_bytes())));
        }
        if !finished {
            cases.broken.insert(0, "pytest ended without finishing its run".into());
        }
        Ok(Some(cases))
    }
}
