//! Patterns that are to match one after the other.

use serde::{Deserialize, Serialize};

use super::compiled::Pattern;
use super::search::Search;
use super::window::{Line, Window};
use crate::text::excerpt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NumberedLine {
    pub number: u64,
    pub text: String,
}

/// How far a stream has come through the patterns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub matched: usize,
    /// Where the last of those ended.
    pub line: Option<NumberedLine>,
    /// For the next one. A scanner leaves it out, as it takes a second reading.
    pub nearest: Option<Nearest>,
}

impl Progress {
    pub fn lines(&mut self) -> impl Iterator<Item = &mut NumberedLine> {
        let nearest = self.nearest.as_mut().map(|nearest| match nearest {
            Nearest::TooEarly(line)
            | Nearest::Elsewhere(line)
            | Nearest::Literal(line)
            | Nearest::Similar(line) => line,
        });
        self.line.iter_mut().chain(nearest)
    }
}

/// The line that came nearest to a pattern that did not match.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Nearest {
    /// It matches, but before its turn.
    TooEarly(NumberedLine),
    /// It matches in a later line, so it overlaps the match before or is in another stream.
    Elsewhere(NumberedLine),
    /// It holds the pattern as plain text.
    Literal(NumberedLine),
    Similar(NumberedLine),
}

pub struct Sequence<'p> {
    patterns: &'p [Pattern],
    matched: usize,
    /// None once all have matched.
    search: Option<Search<'p>>,
    newlines: u64,
    last: Option<(u64, Line)>,
}

impl<'p> Sequence<'p> {
    pub fn new(patterns: &'p [Pattern]) -> Self {
        let search = patterns.first().map(|first| Search::new(first, Window::default(), 0));
        Self { patterns, matched: 0, search, newlines: 0, last: None }
    }

    pub fn read(&mut self, window: Window) {
        self.last.iter_mut().for_each(|(_, line)| line.extend(window.chunk));
        if self.search.is_none() {
            return;
        }
        self.newlines += newlines(window.chunk);
        let (mut place, before) = (window.chunk.len(), self.matched);
        while let Some(end) = self.search.as_mut().and_then(|search| search.read(window, place)) {
            (place, self.matched) = (end, self.matched + 1);
            self.search = self.patterns.get(self.matched).map(|it| Search::new(it, window, place));
        }
        if self.matched > before {
            let number = self.newlines - newlines(&window.end(place + 1)) + 1;
            self.last = Some((number, Line::at(window, place)));
        }
    }

    pub fn finish(self) -> Progress {
        let line =
            self.last.map(|(number, line)| NumberedLine { number, text: excerpt(&line.text) });
        Progress { matched: self.matched, line, nearest: None }
    }
}

pub fn newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
