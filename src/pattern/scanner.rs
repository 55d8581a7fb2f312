//! Watches one stream for many patterns, and keeps the line where each first matched.

use super::compiled::{Engine, Pattern};
use super::normalize::Normalizer;
use super::{dfa, nfa};
use crate::text::excerpt;

/// How much of a matching line is kept on each side of the match's end.
const CONTEXT: usize = 200;

pub struct Scanner<'p> {
    normalizer: Normalizer,
    watches: Watches<'p>,
}

impl<'p> Scanner<'p> {
    pub fn new(patterns: impl IntoIterator<Item = &'p Pattern>) -> Self {
        let each = patterns.into_iter().map(|pattern| match pattern.literals {
            [] => Watch::start(pattern),
            _ => Watch::Dormant(pattern),
        });
        let watches = Watches { each: each.collect(), recent: Vec::new() };
        Self { normalizer: Normalizer::default(), watches }
    }

    /// Sees exactly what CTest would.
    pub fn keeping_colours(mut self) -> Self {
        self.normalizer.keep_colours = true;
        self
    }

    pub fn feed(&mut self, raw: &[u8]) {
        self.normalizer.feed(raw, &mut |clean| self.watches.feed(clean));
    }

    /// For each pattern, the line in which its first match ends.
    pub fn finish(mut self) -> Vec<Option<String>> {
        self.normalizer.finish(&mut |clean| self.watches.feed(clean));
        let Watches { each, recent } = self.watches;
        let line_at = |from_end: usize| Line::around(&recent, &[], from_end);
        let lines = each.into_iter().map(|watch| match watch {
            Watch::Dfa(mut search) => search.finish().then(|| line_at(0)),
            Watch::Nfa(mut search) => search.finish().map(line_at),
            Watch::Matched(line) => Some(line),
            Watch::Dormant(_) => None,
        });
        lines.map(|line| line.map(|line| excerpt(&line.text))).collect()
    }
}

struct Watches<'p> {
    each: Vec<Watch<'p>>,
    /// The end of what came before the current chunk.
    recent: Vec<u8>,
}

enum Watch<'p> {
    /// No literal has been seen yet.
    Dormant(&'p Pattern),
    Dfa(Box<dfa::Search<'p>>),
    Nfa(nfa::Search<'p>),
    Matched(Line),
}

impl<'p> Watch<'p> {
    fn start(pattern: &'p Pattern) -> Self {
        match pattern.engine() {
            Engine::Dfa(dfa, prefilter) => {
                Self::Dfa(Box::new(dfa::Search::new(dfa, prefilter.as_ref())))
            }
            Engine::Nfa(nfa) => Self::Nfa(nfa::Search::new(nfa)),
        }
    }

    fn feed(&mut self, recent: &[u8], chunk: &[u8]) {
        let from_end = match self {
            Self::Dfa(search) => search.feed(chunk).map(|end| chunk.len() - end),
            Self::Nfa(search) => search.feed(chunk),
            Self::Matched(line) => return line.extend(chunk),
            Self::Dormant(pattern) => {
                let seam = [recent, &chunk[..chunk.len().min(CONTEXT)]].concat();
                let is_seen = |literal: &&str| {
                    [chunk, &seam]
                        .iter()
                        .any(|text| memchr::memmem::find(text, literal.as_bytes()).is_some())
                };
                if pattern.literals.iter().any(is_seen) {
                    *self = Self::start(pattern);
                    self.feed(&[], recent);
                    self.feed(recent, chunk);
                }
                return;
            }
        };
        if let Some(from_end) = from_end {
            *self = Self::Matched(Line::around(recent, chunk, from_end));
        }
    }
}

impl Watches<'_> {
    fn feed(&mut self, chunk: &[u8]) {
        self.each.iter_mut().for_each(|watch| watch.feed(&self.recent, chunk));
        let keep = 2 * CONTEXT;
        self.recent.extend_from_slice(&chunk[chunk.len().saturating_sub(keep)..]);
        self.recent.drain(..self.recent.len().saturating_sub(keep));
    }
}

/// A matching line, whose end may still be to come.
struct Line {
    text: Vec<u8>,
    room: usize,
}

impl Line {
    fn around(recent: &[u8], chunk: &[u8], from_end: usize) -> Self {
        let stream = [recent, chunk].concat();
        // The match's last byte decides the line: it may be that line's newline.
        let (before, after) = stream.split_at(stream.len().saturating_sub(from_end + 1));
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let mut line = Self { text: before[start..].to_vec(), room: CONTEXT };
        line.extend(after);
        line
    }

    fn extend(&mut self, more: &[u8]) {
        let more = &more[..more.len().min(self.room)];
        let end = memchr::memchr(b'\n', more);
        self.text.extend_from_slice(&more[..end.unwrap_or(more.len())]);
        self.room = if end.is_some() { 0 } else { self.room - more.len() };
    }
}
