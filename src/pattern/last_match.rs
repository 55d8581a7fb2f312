//! The first group of a pattern's last match in a stream.
//!
//! A group cannot be had from an automaton that forgets what it has read. So here a match keeps to
//! one line, unless the pattern spells out a newline, and the lines are searched whole.

use std::ops::Range;

use regex_automata::{Input, PatternID, meta};
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look,
};

use super::error::Error;
use super::line_filter::build;
use super::syntax::{Dialect, map_parts, most_newlines, parse};
use super::window::CONTEXT;

const MOST_LINES: usize = 100;
/// Past this, the start of an unfinished line is searched and dropped.
const MOST_HELD: usize = 1 << 20;
/// A longer match may be missed in such a line.
const LONGEST_MATCH: usize = 16 << 10;

#[derive(Debug)]
pub struct GroupPattern {
    regex: meta::Regex,
    newlines: usize,
}

impl GroupPattern {
    pub fn new(source: &[u8], dialect: Dialect) -> Result<Self, Error> {
        let tree = within_lines(parse(source, dialect)?);
        let newlines = most_newlines(&tree).filter(|&it| it < MOST_LINES);
        let (newlines, regex) = (newlines.ok_or(Error::TooManyLines)?, build(&[tree], true)?);
        match regex.group_info().group_len(PatternID::ZERO) {
            0 | 1 => Err(Error::NoGroup),
            _ => Ok(Self { regex, newlines }),
        }
    }
}

/// No `.` or class matches a newline, and `^` and `$` are a line's ends.
fn within_lines(tree: Hir) -> Hir {
    match tree.kind() {
        HirKind::Look(Look::Start) => Hir::look(Look::StartLF),
        HirKind::Look(Look::End) => Hir::look(Look::EndLF),
        HirKind::Class(class) => {
            let mut class = class.clone();
            match &mut class {
                Class::Bytes(it) => {
                    it.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]))
                }
                Class::Unicode(it) => {
                    it.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]))
                }
            }
            Hir::class(class)
        }
        _ => map_parts(tree, within_lines),
    }
}

/// What a group matched, within its line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub line: Vec<u8>,
    pub span: Range<usize>,
    /// The pattern does not say what comes before the group, or what follows it.
    pub starts_match: bool,
    pub ends_match: bool,
}

pub struct LastMatch<'p> {
    pattern: &'p GroupPattern,
    held: Vec<u8>,
    /// No match that is still to be found starts before this place in `held`.
    from: usize,
    pub group: Option<Group>,
}

impl<'p> LastMatch<'p> {
    pub fn new(pattern: &'p GroupPattern) -> Self {
        Self { pattern, held: Vec::new(), from: 0, group: None }
    }

    /// The stream must end with a newline.
    pub fn feed(&mut self, chunk: &[u8]) {
        let old = self.held.len();
        self.held.extend_from_slice(chunk);
        // A progress meter writes each line over the one before.
        memchr::memchr_iter(b'\r', chunk).for_each(|at| self.held[old + at] = b'\n');
        if let Some(end) =
            memchr::memrchr(b'\n', &self.held[old..]).map(|newline| old + newline + 1)
        {
            // Matches are often dense, so the last few lines are tried first.
            let starts = [256, 4096, end].map(|length| self.line_start(end.saturating_sub(length)));
            _ = starts.into_iter().find_map(|start| self.search(start, end, end));
            let earlier = memchr::memrchr_iter(b'\n', &self.held[..end]).nth(self.pattern.newlines);
            self.drop_before(earlier.map_or(0, |newline| newline + 1).max(self.from));
        }
        if self.held.len() > MOST_HELD {
            let (end, settled) = (self.held.len(), self.held.len() - LONGEST_MATCH);
            let next = self.search(self.from, settled, end).unwrap_or(0);
            self.drop_before(next.max(settled));
        }
    }

    fn line_start(&self, within: usize) -> usize {
        let start = memchr::memrchr(b'\n', &self.held[..within]).map_or(0, |newline| newline + 1);
        start.max(self.from)
    }

    fn drop_before(&mut self, from: usize) {
        self.from = from.min(CONTEXT);
        self.held.drain(..from - self.from);
    }

    /// Keeps the last match that starts in `at..until` and ends by `end`. Returns where the next could start.
    fn search(&mut self, mut at: usize, until: usize, end: usize) -> Option<usize> {
        let (regex, text, mut last) = (&self.pattern.regex, &self.held[..end], None);
        while at < until
            && let Some(found) = regex.find(Input::new(text).range(at..))
            && found.start() < until
        {
            // Each line may start a match, so that it does not matter where the search began.
            let in_first_line = memchr::memchr(b'\n', &text[found.range()]);
            at = found.start() + in_first_line.map_or(found.len().max(1), |newline| newline + 1);
            last = Some(found);
        }
        let (last, mut groups) = (last?, regex.create_captures());
        regex.search_captures(&Input::new(text).range(last.range()), &mut groups);
        let span = groups.get_group(1).map_or(last.end()..last.end(), |group| group.range());
        let in_line = |byte: &&u8| **byte != b'\n';
        let before = text[..span.start].iter().rev().take(CONTEXT).take_while(in_line).count();
        let after = text[span.end..].iter().take(CONTEXT).take_while(in_line).count();
        self.group = Some(Group {
            line: text[span.start - before..span.end + after].to_vec(),
            span: before..before + span.len(),
            starts_match: span.start == last.start(),
            ends_match: span.end == last.end(),
        });
        Some(at)
    }
}
