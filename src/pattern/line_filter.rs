//! Patterns for text that is in memory as a whole.

use regex_automata::{Input, meta};

use super::error::{Error, MAX_COMPILED_SIZE};
use super::syntax::{Dialect, parse};
use crate::text::Text;

/// Patterns for text that is at hand whole, such as one line of a file.
#[derive(Debug)]
pub struct LineFilter(Option<meta::Regex>);

impl LineFilter {
    pub fn new(sources: &[Text], dialect: Dialect) -> Result<Self, Error> {
        let trees = sources
            .iter()
            .map(|source| parse(source.bytes(), dialect))
            .collect::<Result<Vec<_>, _>>()?;
        let config = meta::Config::new().utf8_empty(false).nfa_size_limit(Some(MAX_COMPILED_SIZE));
        let build = || {
            meta::Builder::new()
                .configure(config)
                .build_many_from_hir(&trees)
                .map_err(|_| Error::TooComplex)
        };
        Ok(Self((!trees.is_empty()).then(build).transpose()?))
    }

    pub fn matches(&self, line: &[u8]) -> bool {
        self.matches_from(line, 0)
    }

    pub(super) fn matches_from(&self, text: &[u8], start: usize) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(Input::new(text).range(start..)))
    }
}
