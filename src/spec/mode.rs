//! One spec may serve several runs, each in a directory of its own.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    /// The test as it is written.
    #[default]
    Whole,
    /// Only find out which cases there are.
    Collect,
    /// Only the case with this key.
    Case(String),
    /// Stop the service.
    Stop,
}

impl RunMode {
    /// The key that stands for every case.
    pub const ALL_CASES: &str = "all";
}
