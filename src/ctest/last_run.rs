//! What only `proctor ctest` knows of a run, and `proctor report` needs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::partition::Partition;
use crate::files;

#[derive(Serialize, Deserialize)]
pub struct LastRun {
    /// In seconds since 1970. A record from before or after is of another run.
    pub started: f64,
    pub ended: f64,
    pub partition: Option<Partition>,
    /// By ctest's own list, which also has the tests that it could not start.
    pub failed: Vec<String>,
}

impl LastRun {
    fn file(tree: &Path) -> PathBuf {
        tree.join("Testing/Temporary/ProctorLastRun.json")
    }

    pub(super) fn forget(tree: &Path) {
        _ = files::remove_file(&Self::file(tree));
    }

    pub(super) fn store(&self, tree: &Path) -> Result<()> {
        files::write_atomically(&Self::file(tree), &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", Self::file(tree).display()))
    }

    pub fn read(tree: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::file(tree)).ok()?).ok()
    }
}
