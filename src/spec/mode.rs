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

    /// For a command line. No case has one of the other modes' words for its key.
    pub fn word(&self) -> &str {
        match self {
            Self::Whole => "whole",
            Self::Collect => "collect",
            Self::Case(key) => key,
            Self::Stop => "stop",
        }
    }

    pub fn of_word(word: &str) -> Self {
        let mut others = [Self::Whole, Self::Collect, Self::Stop].into_iter();
        others.find(|mode| mode.word() == word).unwrap_or_else(|| Self::Case(word.into()))
    }
}
