//! Reports a match as soon as its last byte arrives. A [`super::Scanner`] knows only a byte later,
//! and a prompt may be the last thing that a program prints.

use super::line_filter::LineFilter;
use super::normalize::Normalizer;

/// A match that spans two reads is found if it starts this near the end of the first.
const OVERLAP: usize = 4096;

pub struct EagerMatcher<'p> {
    /// Each with its number, until it has appeared.
    awaited: Vec<(usize, &'p LineFilter)>,
    normalizer: Normalizer,
    window: Vec<u8>,
    /// 1 once the window no longer starts where the output does, so that `^` cannot match there.
    start: usize,
}

impl<'p> EagerMatcher<'p> {
    pub fn new(awaited: Vec<(usize, &'p LineFilter)>) -> Self {
        Self { awaited, normalizer: Normalizer::default(), window: Vec::new(), start: 0 }
    }

    /// The numbers of the patterns that have now appeared for the first time.
    pub fn feed(&mut self, raw: &[u8]) -> Vec<usize> {
        if self.awaited.is_empty() {
            return Vec::new();
        }
        if self.window.len() > OVERLAP {
            self.window.drain(..self.window.len() - OVERLAP);
            self.start = 1;
        }
        self.normalizer.feed(raw, &mut |clean| self.window.extend_from_slice(clean));
        let appeared = self
            .awaited
            .extract_if(.., |(_, pattern)| pattern.matches_from(&self.window, self.start));
        appeared.map(|(number, _)| number).collect()
    }
}
