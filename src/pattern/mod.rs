//! Regular expressions over a stream of output, in linear time and constant memory.
//!
//! Both dialects become one syntax tree. [`Scanner`] cleans the stream as CTest does and feeds it
//! to one automaton a pattern.

mod cmake;
mod dfa;
mod lookout;
mod nfa;
mod normalize;
mod scanner;

use std::str::FromStr;
use std::sync::OnceLock;

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Input, MatchKind, hybrid, meta};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Repetition};

use crate::text::{Text, excerpt};

pub use lookout::Lookout;
pub use scanner::Scanner;

pub const MAX_PATTERNS: usize = 1000;
const MAX_LENGTH: usize = 64 << 10;
const MAX_NESTING: u32 = 256;
const MAX_COMPILED_SIZE: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    CMake,
    Rust,
}

impl FromStr for Dialect {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_ascii_lowercase().as_str() {
            "cmake" => Ok(Self::CMake),
            "rust" => Ok(Self::Rust),
            _ => Err("cmake or rust"),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{problem} at position {}", offset + 1)]
    Syntax { offset: usize, problem: String },
    #[error("it is longer than the limit of 64 KiB")]
    TooLong,
    #[error("it compiles to more than the limit of 16 MiB; use smaller repetition counts")]
    TooComplex,
    #[error("it is empty, and would match any output")]
    Empty,
}

#[derive(Debug)]
pub struct Pattern {
    source: Vec<u8>,
    dialect: Dialect,
    has_colour: bool,
    /// If there are any: one of these lies near the start of every match.
    cues: &'static [&'static str],
    engine: OnceLock<Engine>,
}

#[derive(Debug)]
enum Engine {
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
            cues: &[],
            engine: compile(&tree)?.into(),
        })
    }

    /// Unless colours are kept, such a pattern can never match.
    pub fn has_colour_escape(&self) -> bool {
        self.has_colour
    }

    /// One of Proctor's own patterns, in the Rust dialect. Most runs never print a cue, and so
    /// never pay for compiling it.
    pub fn built_in(source: &'static str, cues: &'static [&'static str]) -> Self {
        Self {
            source: source.into(),
            dialect: Dialect::Rust,
            has_colour: false,
            cues,
            engine: OnceLock::new(),
        }
    }

    fn engine(&self) -> &Engine {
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

/// As [`Pattern::hint`], for a source that may not compile.
pub fn hint(source: &[u8], dialect: Dialect) -> Option<String> {
    let habit = cmake::perl_habit(source).filter(|_| dialect == Dialect::CMake)?;
    Some(format!("in CMake's dialect {habit}; for Perl's syntax add REGEX_SYNTAX rust"))
}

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

    fn matches_from(&self, text: &[u8], start: usize) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(Input::new(text).range(start..)))
    }
}

fn parse(source: &[u8], dialect: Dialect) -> Result<Hir, Error> {
    match dialect {
        _ if source.is_empty() => Err(Error::Empty),
        _ if source.len() > MAX_LENGTH => Err(Error::TooLong),
        Dialect::CMake => cmake::parse(source),
        Dialect::Rust => parse_rust(source).map(span_stray_bytes),
    }
}

fn parse_rust(source: &[u8]) -> Result<Hir, Error> {
    let source = str::from_utf8(source).map_err(|error| Error::Syntax {
        offset: error.valid_up_to(),
        problem: r"a byte that is not UTF-8 (write it as (?-u:\xFF))".into(),
    })?;
    let mut builder = regex_syntax::ParserBuilder::new();
    builder.multi_line(true).utf8(false).nest_limit(MAX_NESTING);
    builder.build().parse(source).map_err(|error| {
        let (offset, problem) = match &error {
            regex_syntax::Error::Parse(e) => (e.span().start.offset, e.kind().to_string()),
            regex_syntax::Error::Translate(e) => (e.span().start.offset, e.kind().to_string()),
            other => (0, other.to_string()),
        };
        Error::Syntax { offset, problem }
    })
}

/// Lets `.*`, `[^x]+` and the like run over bytes that are not UTF-8. In the regex crate they stop
/// there, and one Latin-1 file name would hide a line from `ERROR.*failed`.
fn span_stray_bytes(tree: Hir) -> Hir {
    let all = |trees: Vec<Hir>| trees.into_iter().map(span_stray_bytes).collect();
    let takes_anything = |sub: &Hir| match sub.kind() {
        HirKind::Class(Class::Unicode(class)) => class.iter().any(|range| range.end() == char::MAX),
        _ => false,
    };
    if tree.kind().subs().is_empty() {
        return tree;
    }
    match tree.into_kind() {
        HirKind::Repetition(Repetition { min: min @ 0..=1, max: None, sub, .. })
            if takes_anything(&sub) =>
        {
            let stray =
                Hir::class(Class::Bytes(ClassBytes::new([ClassBytesRange::new(0x80, 0xff)])));
            let either = Box::new(Hir::alternation(vec![(*sub).clone(), stray]));
            let run = Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: either });
            // A `+` still needs one whole character, so nothing changes on valid text.
            if min == 0 { run } else { Hir::concat(vec![run.clone(), *sub, run]) }
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(repetition.with(span_stray_bytes((*repetition.sub).clone())))
        }
        HirKind::Capture(capture) => span_stray_bytes(*capture.sub),
        HirKind::Concat(trees) => Hir::concat(all(trees)),
        HirKind::Alternation(trees) => Hir::alternation(all(trees)),
        _ => unreachable!("the other kinds have no parts"),
    }
}

fn has_colour_escape(tree: &Hir) -> bool {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.windows(2).any(|pair| pair == b"\x1b["),
        kind => kind.subs().iter().any(has_colour_escape),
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
