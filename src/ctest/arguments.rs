//! The few of ctest's own arguments that Proctor has to know about.

use crate::env::typed;
use crate::os::host;
use crate::pattern::{Dialect, LineFilter};
use crate::text::Text;

/// With one of these, ctest runs no test.
const INFORMING: [&str; 6] =
    ["-N", "--show-only", "--print-labels", "--list-presets", "--version", "--help"];

pub struct CTestArguments<'a>(&'a [Text]);

impl<'a> CTestArguments<'a> {
    /// What follows a `--` is for the tests.
    pub fn new(words: &'a [Text]) -> Self {
        Self(words.split(|word| word.0 == "--").next().unwrap_or_default())
    }

    pub fn runs_no_test(&self) -> bool {
        let informs = |word: &Text| {
            let name = word.split_assignment().map_or_else(|| word.clone(), |(name, _)| name);
            INFORMING.iter().any(|known| name.0 == *known) || name.bytes().starts_with(b"--help-")
        };
        self.0.iter().any(informs)
    }

    pub fn reruns_failed(&self) -> bool {
        self.0.iter().any(|word| word.0 == "--rerun-failed")
    }

    pub fn picks_by_number(&self) -> bool {
        self.reruns_failed() || self.value("-I").or(self.value("--tests-information")).is_some()
    }

    /// Whether the ctest that has started this process does.
    pub fn caller_reruns_failed() -> bool {
        CTestArguments::new(&host::callers_command_line()).reruns_failed()
    }

    /// Whether `-R` and `-E` select a test's name. None if they are not what selects the tests.
    pub fn name_filter(&self) -> Option<impl Fn(&Text) -> bool + use<>> {
        let pattern = |options: [&str; 2]| {
            let source = options.into_iter().find_map(|option| self.value(option))?;
            LineFilter::new(&[source], Dialect::CMake).ok()
        };
        let (include, exclude) =
            (pattern(["-R", "--tests-regex"]), pattern(["-E", "--exclude-regex"]));
        let is_overruled =
            self.reruns_failed() || self.0.iter().any(|it| it.0 == "-U" || it.0 == "--union");
        ((include.is_some() || exclude.is_some()) && !is_overruled).then_some(move |name: &Text| {
            let matches = |pattern: &LineFilter| pattern.matches(name.bytes());
            include.as_ref().is_none_or(matches) && !exclude.as_ref().is_some_and(matches)
        })
    }

    pub fn config(&self) -> Option<Text> {
        self.value("-C").or_else(|| self.value("--build-config"))
    }

    pub fn test_dir(&self) -> Option<Text> {
        self.value("--test-dir").or_else(|| self.value("--build-dir"))
    }

    pub fn has_preset(&self) -> bool {
        self.value("--preset").is_some()
    }

    /// The limit of a test that has none of its own, in seconds.
    pub fn timeout(&self) -> Option<f64> {
        typed::number(&self.value("--timeout")?).ok().filter(|&seconds| seconds > 0.0)
    }

    /// The last one counts.
    fn value(&self, option: &str) -> Option<Text> {
        self.0.iter().enumerate().rev().find_map(|(index, word)| match word.split_assignment() {
            Some((name, value)) => (name.0 == option).then_some(value),
            None => self.0.get(index + 1).filter(|_| word.0 == option).cloned(),
        })
    }
}
