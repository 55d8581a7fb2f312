//! A pattern, compiled for searching a stream.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, hybrid};
use regex_syntax::hir::{Dot, Hir, HirKind, Look, Repetition};

use super::dfa::Automaton;
use super::error::{Error, MAX_COMPILED_SIZE};
use super::syntax::{Dialect, has_colour_escape, hint, parse, parse_rust};
use super::window::CONTEXT;
use crate::text::excerpt;

/// Each stage searches what the one before has left of a read, so their number is bounded.
const MOST_STAGES: usize = 16;

#[derive(Debug)]
pub struct Pattern {
    source: Vec<u8>,
    dialect: Dialect,
    /// If there are any, one of these lies near the start of every match, so searching waits for
    /// one.
    pub(super) literals: Vec<Cow<'static, [u8]>>,
    compiled: OnceLock<Compiled>,
}

#[derive(Debug)]
pub(super) struct Compiled {
    pub tree: Hir,
    /// `a.*b` is searched as `a` and then `b`, since each can then skip to its own literal.
    pub stages: Vec<Engine>,
}

#[derive(Debug)]
pub(super) enum Engine {
    Dfa(Box<Automaton>),
    /// For a Unicode `\b`, which no byte-wise DFA can decide.
    Nfa(NFA),
}

impl Pattern {
    pub fn new(source: &[u8], dialect: Dialect) -> Result<Self, Error> {
        let compiled = compile(parse(source, dialect)?)?.into();
        Ok(Self { source: source.to_vec(), dialect, literals: Vec::new(), compiled })
    }

    /// One pattern that matches where any of these does.
    pub fn any_of(patterns: &[Self], dialect: Dialect) -> Result<Self, Error> {
        let trees = patterns.iter().map(|pattern| pattern.compiled().tree.clone());
        let sources = patterns.iter().map(|it| [b"(", &it.source[..], b")"].concat());
        Ok(Self {
            source: sources.collect::<Vec<_>>().join(&b'|'),
            dialect,
            literals: Vec::new(),
            compiled: compile(Hir::alternation(trees.collect()))?.into(),
        })
    }

    /// One of Proctor's own patterns, in the Rust dialect. Most runs never print one of its
    /// `literals`, and so never pay for compiling it.
    pub fn built_in(source: &'static str, literals: &[&'static str]) -> Self {
        Self {
            source: source.into(),
            dialect: Dialect::Rust,
            literals: literals.iter().map(|literal| literal.as_bytes().into()).collect(),
            compiled: OnceLock::new(),
        }
    }

    /// The same as plain text. None if that is what it means anyway.
    pub fn as_literal(&self) -> Option<Self> {
        let Self { source, .. } = self;
        // The text before its first special character is likely to be common in the output.
        let special = source.iter().position(|it| br"\^$.[]()*+?|{".contains(it)).unwrap_or(0);
        let rare = &source[special.min(source.len().saturating_sub(4)).min(CONTEXT / 2)..];
        (self.compiled().tree != Hir::literal(&source[..])).then(|| Self {
            source: source.clone(),
            dialect: Dialect::Literal,
            literals: vec![rare[..rare.len().min(CONTEXT / 2)].to_vec().into()],
            compiled: OnceLock::new(),
        })
    }

    /// Unless colours are kept, such a pattern can never match.
    pub fn has_colour_escape(&self) -> bool {
        has_colour_escape(&self.compiled().tree)
    }

    pub(super) fn compiled(&self) -> &Compiled {
        let tree = || match self.dialect {
            Dialect::Rust => parse_rust(&self.source),
            dialect => parse(&self.source, dialect),
        };
        let compile = || tree().and_then(compile);
        self.compiled.get_or_init(|| compile().expect("a built-in or literal pattern is valid"))
    }

    /// The pattern as a message shows it.
    pub fn shown(&self) -> String {
        format!("\"{}\"", excerpt(&self.source))
    }

    /// What the author probably expected of this pattern and will not get.
    pub fn hint(&self) -> Option<String> {
        hint(&self.source, self.dialect)
    }

    /// Whether it can match only where the output starts.
    pub fn is_anchored(&self) -> bool {
        self.compiled().tree.properties().look_set_prefix().contains(Look::Start)
    }

    pub fn memory_usage(&self) -> usize {
        let of_stage = |stage: &Engine| match stage {
            Engine::Dfa(automaton) => automaton.dfa.get_nfa().memory_usage(),
            Engine::Nfa(nfa) => nfa.memory_usage(),
        };
        self.compiled().stages.iter().map(of_stage).sum()
    }
}

fn compile(tree: Hir) -> Result<Compiled, Error> {
    let any_byte = Hir::dot(Dot::AnyByte);
    let is_gap = |piece: &Hir| matches!(piece.kind(), HirKind::Repetition(Repetition { min: 0, max: None, sub, .. }) if **sub == any_byte);
    let stages: Vec<Hir> = match tree.kind() {
        HirKind::Concat(pieces) => {
            pieces.splitn(MOST_STAGES, is_gap).map(|stage| Hir::concat(stage.to_vec())).collect()
        }
        _ => vec![tree.clone()],
    };
    Ok(Compiled { stages: stages.into_iter().map(engine).collect::<Result<_, _>>()?, tree })
}

fn engine(tree: Hir) -> Result<Engine, Error> {
    let config = thompson::Config::new()
        .utf8(false)
        .which_captures(WhichCaptures::None)
        .nfa_size_limit(Some(MAX_COMPILED_SIZE));
    let nfa = thompson::Compiler::new()
        .configure(config)
        .build_from_hir(&tree)
        .map_err(|_| Error::TooComplex)?;
    if nfa.look_set_any().contains_word_unicode() {
        return Ok(Engine::Nfa(nfa));
    }
    let prefilter = Prefilter::from_hir_prefix(MatchKind::All, &tree).filter(Prefilter::is_fast);
    let config = hybrid::dfa::Config::new()
        .specialize_start_states(prefilter.is_some())
        .cache_capacity(256 << 10)
        .skip_cache_capacity_check(true);
    let dfa = hybrid::dfa::Builder::new()
        .configure(config)
        .build_from_nfa(nfa)
        .map_err(|_| Error::TooComplex)?;
    Ok(Engine::Dfa(Box::new(Automaton { dfa, prefilter, tree })))
}
