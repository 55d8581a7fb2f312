//! When two cells agree, and what to say if they do not.

use std::hash::{Hash, Hasher};

use crate::compare::tolerance::Tolerance;
use crate::number::{self, Value};
use crate::text::excerpt;

/// What a cell means, whichever way a spreadsheet has spelt it.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning<'c> {
    Number(Value),
    Text(&'c [u8]),
}

impl<'c> Meaning<'c> {
    pub fn of(cell: &'c [u8]) -> Self {
        let truth =
            || [&b"true"[..], b"false"].into_iter().find(|it| cell.eq_ignore_ascii_case(it));
        number::parse(cell).map_or_else(|| Self::Text(truth().unwrap_or(cell)), Self::Number)
    }
}

impl Hash for Meaning<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Number(Value::Integer(integer)) => integer.hash(state),
            Self::Number(Value::Real(real)) => real.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

pub fn agree(actual: &[u8], expected: &[u8], tolerance: Tolerance) -> bool {
    actual == expected
        || match (Meaning::of(actual), Meaning::of(expected)) {
            (Meaning::Number(a), Meaning::Number(b)) => tolerance.accepts_values(a, b),
            (a, b) => a == b,
        }
}

/// Such as `1.5, expected 1.4: off by 0.1 (7.1%)`.
pub fn describe(actual: &[u8], expected: &[u8], tolerance: Tolerance) -> String {
    let Some((ours, theirs)) = number::parse(actual).zip(number::parse(expected)) else {
        return format!(
            "{}, expected {}{}",
            shown(actual),
            shown(expected),
            cause([actual, expected])
        );
    };
    let short = |it: f64| number::shown(number::rounded(it, 3));
    let (error, allowed) = (ours.distance(theirs), tolerance.around(theirs));
    let share = (theirs.real() != 0.0)
        .then(|| format!(" ({}%)", short(100.0 * error / theirs.real().abs())));
    let allowed = (allowed > 0.0).then(|| format!(", where {} is allowed", short(allowed)));
    let remarks: String = share.into_iter().chain(allowed).collect();
    format!("{}, expected {}: off by {}{remarks}", shown(actual), shown(expected), short(error))
}

pub fn shown(cell: &[u8]) -> String {
    const LONGEST: usize = 100;
    match cell.len() {
        0 => "empty".into(),
        1..LONGEST if is_numeric(cell) => excerpt(cell),
        1..LONGEST => format!("\"{}\"", excerpt(cell)),
        _ => format!("\"{}...\"", excerpt(&cell[..LONGEST])),
    }
}

/// To add to a message about these cells.
pub fn cause<'c>(cells: impl IntoIterator<Item = &'c [u8]>) -> &'static str {
    match cells.into_iter().any(is_number_with_commas) {
        true => {
            "; a number with a decimal comma or a thousands separator is text here, so save it with a decimal point alone"
        }
        false => "",
    }
}

/// Whether it is meant as a number, even one that is compared as text.
pub fn is_numeric(cell: &[u8]) -> bool {
    let is_float = || str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok());
    number::parse(cell).is_some() || is_float() || is_number_with_commas(cell)
}

fn is_number_with_commas(cell: &[u8]) -> bool {
    let digits: Vec<u8> = cell.iter().copied().filter(|byte| !b",.".contains(byte)).collect();
    cell.contains(&b',') && number::parse(&digits).is_some()
}
