//! A pattern, compiled for searching a stream.

use std::sync::OnceLock;

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, hybrid};
use regex_syntax::hir::Hir;

use super::error::{Error, MAX_COMPILED_SIZE};
use super::syntax::{Dialect, has_colour_escape, hint, parse, parse_rust};
use crate::text::excerpt;

#[derive(Debug)]
pub struct Pattern {
    source: Vec<u8>,
    dialect: Dialect,
    has_colour: bool,
    /// If there are any, one of these lies near the start of every match, so searching waits for
    /// one.
    pub(super) literals: &'static [&'static str],
    engine: OnceLock<Engine>,
}

#[derive(Debug)]
pub(super) enum Engine {
    Dfa(Box<hybrid::dfa::DFA>, Option<Prefilter>),
    /// For a Unicode `\b`, which no byte-wise DFA can decide.
    Nfa(NFA),
}

impl Pattern {
    pub fn new(source: &[u8], dialect: Dialect) -> Result<Self, Error> {
        let tree = parse(source, dialect)?;
        let has_colour = has_colour_escape(&tree);
        Ok(Self {
            source: source.to_vec(),
            dialect,
            has_colour,
            literals: &[],
            engine: compile(&tree)?.into(),
        })
    }

    /// Unless colours are kept, such a pattern can never match.
    pub fn has_colour_escape(&self) -> bool {
        self.has_colour
    }

    /// One of Proctor's own patterns, in the Rust dialect. Most runs never print one of its
    /// `literals`, and so never pay for compiling it.
    pub fn built_in(source: &'static str, literals: &'static [&'static str]) -> Self {
        Self {
            source: source.into(),
            dialect: Dialect::Rust,
            has_colour: false,
            literals,
            engine: OnceLock::new(),
        }
    }

    pub(super) fn engine(&self) -> &Engine {
        let compile = || parse_rust(&self.source).and_then(|tree| compile(&tree));
        self.engine.get_or_init(|| compile().expect("a built-in pattern is valid"))
    }

    /// The pattern as a message shows it.
    pub fn shown(&self) -> String {
        format!("\"{}\"", excerpt(&self.source))
    }

    /// What the author probably expected of this pattern and will not get.
    pub fn hint(&self) -> Option<String> {
        hint(&self.source, self.dialect)
    }

    pub fn memory_usage(&self) -> usize {
        match self.engine() {
            Engine::Dfa(dfa, _) => dfa.get_nfa().memory_usage(),
            Engine::Nfa(nfa) => nfa.memory_usage(),
        }
    }
}

fn compile(tree: &Hir) -> Result<Engine, Error> {
    let config = thompson::Config::new()
        .utf8(false)
        .which_captures(WhichCaptures::None)
        .nfa_size_limit(Some(MAX_COMPILED_SIZE));
    let nfa = thompson::Compiler::new()
        .configure(config)
        .build_from_hir(tree)
        .map_err(|_| Error::TooComplex)?;
    if nfa.look_set_any().contains_word_unicode() {
        return Ok(Engine::Nfa(nfa));
    }
    let prefilter = Prefilter::from_hir_prefix(MatchKind::All, tree).filter(Prefilter::is_fast);
    let config = hybrid::dfa::Config::new()
        .specialize_start_states(prefilter.is_some())
        .cache_capacity(256 << 10)
        .skip_cache_capacity_check(true);
    let dfa = hybrid::dfa::Builder::new()
        .configure(config)
        .build_from_nfa(nfa)
        .map_err(|_| Error::TooComplex)?;
    Ok(Engine::Dfa(Box::new(dfa), prefilter))
}
