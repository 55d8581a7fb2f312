//! When two numbers, or two lines with numbers, are close.

use crate::number::{Reading, Value, length, value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// A fraction of the expected value.
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    /// NaN, the infinities and integers beyond 128 bits agree only with their own spelling.
    pub fn accepts(self, actual: &[u8], expected: &[u8]) -> bool {
        actual == expected
            || value(actual).zip(value(expected)).is_some_and(|(a, b)| self.accepts_values(a, b))
    }

    pub fn accepts_values(self, actual: Value, expected: Value) -> bool {
        let distance = actual.distance(expected);
        distance.is_finite() && distance <= self.around(expected)
    }

    /// How far from `expected` a number may be.
    pub fn around(self, expected: Value) -> f64 {
        self.absolute.max(self.relative * expected.real().abs())
    }

    /// Whether two lines have the same text around numbers that are close. Where both can be read
    /// in two ways, they must be close by both.
    pub fn accepts_line(self, actual: &[u8], expected: &[u8]) -> bool {
        let found = self.read_both_ways(actual, expected);
        found.contains(&Some(true)) && !found.contains(&Some(false))
    }

    /// Whether the two readings disagree.
    pub fn finds_ambiguous(self, actual: &[u8], expected: &[u8]) -> bool {
        matches!(self.read_both_ways(actual, expected), [Some(one), Some(other)] if one != other)
    }

    fn read_both_ways(self, actual: &[u8], expected: &[u8]) -> [Option<bool>; 2] {
        let may_be_ambiguous = |line: &[u8]| {
            let mut signs = memchr::memchr2_iter(b'+', b'-', line).filter(|&at| at > 0);
            signs.any(|at| line[at - 1].is_ascii_digit() || line[at - 1] == b'.')
        };
        let as_exponent = (may_be_ambiguous(actual) || may_be_ambiguous(expected))
            .then(|| self.read(actual, expected, Reading::Exponent));
        [self.read(actual, expected, Reading::TwoNumbers), as_exponent.flatten()]
    }

    /// Whether all numbers are close. None if the lines differ in more than their numbers.
    fn read(self, actual: &[u8], expected: &[u8], reading: Reading) -> Option<bool> {
        let [mut actual, mut expected] =
            [actual, expected].map(|line| Tokens { line, at: 0, reading });
        let (mut are_close, mut is_first) = (true, true);
        loop {
            let ((ours, a), (theirs, b)) = (actual.next(), expected.next());
            let [ours, theirs] = [ours, theirs].map(|text| unpadded(text, !is_first, a.is_some()));
            match (a, b) {
                _ if ours != theirs => return None,
                (None, None) => return Some(are_close),
                (Some(a), Some(b)) => {
                    // A range is never close to a plain number, however small it is as an exponent.
                    let is_plain =
                        |it: &[u8]| it[1..].iter().all(|&b| b.is_ascii_digit() || b == b'.');
                    let is_range = |it: &[u8]| length(it, Reading::TwoNumbers) != Some(it.len());
                    if reading == Reading::Exponent
                        && (is_range(a) && is_plain(b) || is_range(b) && is_plain(a))
                    {
                        return None;
                    }
                    // After a comma the digits may be decimals, and 0,01 is not 0,001.
                    let may_be_decimals = !is_first
                        && ours.1 == b","
                        && [a, b].iter().any(|it| matches!(it, [b'0', b'0'..=b'9', ..]));
                    are_close &= self.accepts(a, b) && !(may_be_decimals && a.len() != b.len());
                }
                _ => return None,
            }
            is_first = false;
        }
    }
}

/// Without the spaces that pad a number on either side, and whether they part the number before from
/// a word. A tab is never padding: it ends a field.
fn unpadded(text: &[u8], follows_number: bool, precedes_number: bool) -> (bool, &[u8]) {
    let is_space = |byte: &&u8| **byte == b' ';
    let after = if precedes_number { text.iter().rev().take_while(is_space).count() } else { 0 };
    let text = &text[..text.len() - after];
    let before = if follows_number { text.iter().take_while(is_space).count() } else { 0 };
    let text = &text[before..];
    (before > 0 && text.first().is_some_and(|byte| !b",;)]}|\t".contains(byte)), text)
}

struct Tokens<'a> {
    line: &'a [u8],
    at: usize,
    reading: Reading,
}

impl<'a> Tokens<'a> {
    /// The text up to the next number, and that number. Digits in `x86`, `1.2.3` or `3f9a` are
    /// text.
    fn next(&mut self) -> (&'a [u8], Option<&'a [u8]>) {
        let (line, from) = (self.line, self.at);
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        while self.at < line.len() {
            let (start, rest) = (self.at, &line[self.at..]);
            // In fixed columns, a sign may follow the last number directly.
            let may_start =
                start == from || !is_word(&line[start - 1]) || line[..start].ends_with(b"..");
            let Some(length) = may_start.then(|| length(rest, self.reading)).flatten() else {
                self.at += 1;
                continue;
            };
            self.at += length;
            let runs_on = match &rest[length..] {
                [b'.', digit, ..] => digit.is_ascii_digit(),
                // A unit may follow a fraction, as in `0.25ms`.
                [letter, ..] => letter.is_ascii_alphabetic() && !rest[..length].contains(&b'.'),
                [] => false,
            };
            if !runs_on {
                return (&line[from..start], Some(&rest[..length]));
            }
        }
        (&line[from..], None)
    }
}
