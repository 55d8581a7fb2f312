//! Where a test's files are.

use std::path::{Path, PathBuf};

/// A spec of this name has its directory to itself. The CMake package uses it.
const OWNING_NAME: &str = "proctor-spec.json";

/// Follows from the spec's path alone, so that even a broken spec cannot leave an old record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub spec: PathBuf,
    /// The test's private directory.
    pub home: PathBuf,
}

impl Layout {
    pub fn of(spec: &Path) -> Self {
        let spec = std::path::absolute(spec).unwrap_or_else(|_| spec.to_owned());
        let home = match spec.parent() {
            Some(directory) if spec.ends_with(OWNING_NAME) => directory.to_owned(),
            _ => spec.with_extension("proctor"),
        };
        Self { spec, home }
    }

    pub fn output_dir(&self) -> PathBuf {
        self.home.join("out")
    }

    pub fn log(&self) -> PathBuf {
        self.home.join("output.log")
    }

    pub fn record(&self) -> PathBuf {
        self.home.join("result.json")
    }

    pub fn lock(&self) -> PathBuf {
        self.home.join("lock")
    }

    pub fn ranks(&self) -> PathBuf {
        self.home.join("ranks")
    }

    /// Where a rank that waits for a debugger says which process it is.
    pub fn held(&self) -> PathBuf {
        self.home.join("held")
    }

    pub fn steps(&self) -> PathBuf {
        self.home.join("steps")
    }

    pub fn pytest_driver(&self) -> PathBuf {
        self.home.join("proctor_pytest.py")
    }

    /// A checker's structured results.
    pub fn events(&self) -> PathBuf {
        self.home.join("events.jsonl")
    }

    /// The discovered cases.
    pub fn registry(&self) -> PathBuf {
        self.home.join("cases.json")
    }

    /// The results that the cases' own tests have not read yet.
    pub fn case_results(&self) -> PathBuf {
        self.home.join("results")
    }
}
