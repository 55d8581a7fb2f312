//! `PROCTOR_API_VERSION`: the release whose words a project has asked for.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    pub const V0_1: Self = Self(0, 1);
    pub const V0_2: Self = Self(0, 2);
    pub const ALL: [Self; 2] = [Self::V0_1, Self::V0_2];
    pub const NEWEST: Self = Self::ALL[Self::ALL.len() - 1];
}

/// What a project gets that asks for none.
impl Default for Version {
    fn default() -> Self {
        Self::V0_1
    }
}

impl FromStr for Version {
    type Err = &'static str;

    /// A patch number changes no word, and is passed over.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_written = |version: &Self| {
            let rest = text.strip_prefix(&version.to_string());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        Self::ALL.into_iter().find(is_written).ok_or("a version up to this Proctor's, such as 0.2")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
