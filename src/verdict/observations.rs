//! What a test was seen to do.

use serde::{Deserialize, Serialize};

use crate::os::{Ending, Process};
use crate::record::Evidence;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observations {
    /// Proctor's own errors, such as a log that it could not write.
    pub faults: Vec<String>,
    pub ending: Ending,
    /// For each of the expectations' patterns, a line that matched.
    pub matches: Vec<Option<String>>,
    /// The same with colours left in, for a test that is judged by CTest's rules.
    pub ctest_matches: Vec<Option<String>>,
    /// Where several processes took part: what is wrong with how they ended.
    pub ending_problems: Vec<String>,
    /// Other expectations that were not met, such as outputs.
    pub unmet: Vec<String>,
    /// What fails the test however it ended: a crash under `CRASHES fail`, or too much memory.
    pub violations: Vec<String>,
    /// Proctor has killed it for its memory.
    pub is_over_memory: bool,
    pub evidence: Evidence,
    /// Where several processes took part: one has failed that did not skip.
    pub forbids_skip: bool,
    pub leftovers: Vec<Process>,
    pub survivors: Vec<Process>,
    #[serde(skip)]
    pub cases: Option<CaseSummary>,
}

impl Observations {
    pub fn of(ending: Ending) -> Self {
        let (faults, matches, ctest_matches, ending_problems, unmet, leftovers, survivors) =
            Default::default();
        Self {
            faults,
            ending,
            matches,
            ctest_matches,
            ending_problems,
            unmet,
            violations: Vec::new(),
            is_over_memory: false,
            evidence: Evidence::default(),
            forbids_skip: false,
            leftovers,
            survivors,
            cases: None,
        }
    }
}

/// What a test framework reported.
#[derive(Clone, Debug, Default)]
pub struct CaseSummary {
    /// The framework's name, for messages.
    pub framework: &'static str,
    /// Whether it exited as it does when nothing went wrong, which may not be with 0 if no case
    /// ran.
    pub exited_cleanly: bool,
    pub passed: usize,
    pub skipped: Vec<String>,
    pub failed: Vec<String>,
    /// Collection errors, and cases with no result. They fail even a test that expects a failure.
    pub broken: Vec<String>,
}
