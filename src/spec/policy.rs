//! Whose rules a test follows. A test that was written for plain CTest may keep CTest's.

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Proctor,
    CTest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// Under CTest's rules, what only Proctor would fail a test for is a warning.
    pub verdict: Rules,
    /// Under CTest's rules, `<OUTPUT_DIR>` and the other placeholders are plain text.
    pub text: Rules,
}

impl Policy {
    pub fn expands_placeholders(self) -> bool {
        self.text == Rules::Proctor
    }

    /// For a check that CTest does not make. Under CTest's rules a failure only adds a warning,
    /// and the result is None.
    pub fn enforce<T>(self, check: Result<T>, warnings: &mut Vec<String>) -> Result<Option<T>> {
        match (check, self.verdict) {
            (Err(error), Rules::CTest) => {
                warnings.push(format!("{error:#}"));
                Ok(None)
            }
            (check, _) => check.map(Some),
        }
    }
}
