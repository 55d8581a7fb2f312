//! The producers of a whole project, for tests whose fixtures are named by generator expressions.
//!
//! Configure cannot tell such a test's producers, and listing all in each spec would be quadratic.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::text::Text;

#[derive(Default, Serialize, Deserialize)]
pub struct ProducerIndex {
    /// Sorted. Each fixture, with the specs of the tests that set it up.
    pub by_fixture: Vec<(Text, Vec<Text>)>,
    /// The specs of those that name a fixture with a generator expression themselves.
    pub unknown: Vec<Text>,
}

impl ProducerIndex {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}; run CMake again", path.display()))
    }

    /// Adds to `specs` those that may set up one of the fixtures.
    pub fn complete(&self, specs: &mut Vec<Text>, fixtures: &[Text]) {
        let place = |fixture| self.by_fixture.binary_search_by(|(name, _)| name.cmp(fixture)).ok();
        let known = fixtures.iter().filter_map(place).flat_map(|place| &self.by_fixture[place].1);
        let mut seen: BTreeSet<Text> = specs.iter().cloned().collect();
        specs.extend(known.chain(&self.unknown).filter(|&spec| seen.insert(spec.clone())).cloned());
    }
}
