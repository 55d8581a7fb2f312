//! A table's separator, header and rows.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use csv::ByteRecord;

use super::cell;
use super::lines::CleanLines;
use crate::compare::comparison::{Rules, has_extension};

/// In order of trust: where a `;` parts the cells, a comma may be a decimal one.
const SEPARATORS: [u8; 3] = *b"\t;,";
/// Stands for any run of spaces.
const SPACES: u8 = b' ';
pub const TITLE_FIX: &str = "IGNORE_REGULAR_EXPRESSION leaves a title out";
/// How many rows the separator is chosen by.
const SAMPLE: usize = 20;

#[derive(Clone, Default)]
pub struct Row {
    pub cells: ByteRecord,
    pub line: u64,
}

impl Row {
    /// A row may end before its last cells, if they are empty.
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).unwrap_or_default().trim_ascii()
    }

    /// Up to its last cell that is not empty.
    fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    fn texts(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|column| self.cell(column))
    }
}

struct Rows<'a> {
    reader: csv::Reader<CleanLines<'a>>,
    separator: u8,
    rules: &'a Rules,
}

impl<'a> Rows<'a> {
    fn open(path: &Path, separator: u8, rules: &'a Rules) -> Result<Self> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        let reader = builder.from_reader(CleanLines::new(File::open(path)?, separator, rules));
        Ok(Self { reader, separator, rules })
    }

    /// Reads the next row that is not blank.
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while self.reader.read_byte_record(&mut row.cells)? {
            row.line = self.reader.position().line() - 1;
            if self.separator == SPACES {
                // A header may be written as a comment.
                let cells = row.cells.iter().filter(|cell| !cell.is_empty());
                row.cells = cells.skip_while(|cell| cell == b"#").collect();
            }
            if self.rules.masks.has_patterns() {
                row.cells =
                    row.cells.iter().map(|it| self.rules.masks.blank(it.trim_ascii())).collect();
            }
            if row.width() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How many of the first rows it cuts into as many cells as the very first.
    fn fit(mut self) -> usize {
        let (mut first, mut row) = (Row::default(), Row::default());
        let is_cut_wrongly = |text: &[u8]| {
            [text.first(), text.last()].iter().flatten().any(|end| b",;\"".contains(end))
        };
        if !self.next(&mut first).unwrap_or(false)
            || first.width() < 2
            || first.texts().any(is_cut_wrongly)
        {
            return 0;
        }
        let widths = (0..SAMPLE).map_while(|_| self.next(&mut row).ok()?.then(|| row.cells.len()));
        1 + widths.filter(|width| (first.width()..=first.cells.len()).contains(width)).count()
    }
}

fn separator(path: &Path, rules: &Rules) -> u8 {
    let fit = |separator| Rows::open(path, separator, rules).map_or(0, Rows::fit);
    let best = SEPARATORS.map(|it| (fit(it), it)).into_iter().rev().max_by_key(|&(fit, _)| fit);
    match best {
        Some((1.., separator)) => separator,
        _ if has_extension(path, "tsv") => b'\t',
        _ if !has_extension(path, "csv") && fit(SPACES) > 1 => SPACES,
        _ => b',',
    }
}

pub struct Table<'a> {
    pub path: &'a Path,
    /// The header's cells or, without one, the numbers from 1. Empty if the file is.
    pub names: Vec<String>,
    pub has_header: bool,
    pub first_line: u64,
    /// The first row, if it is data and has not been passed on.
    first: Option<Row>,
    rows: Rows<'a>,
}

impl<'a> Table<'a> {
    pub fn open(path: &'a Path, rules: &'a Rules) -> Result<Self> {
        let (mut first, failure) = (Row::default(), || format!("cannot read {}", path.display()));
        let mut rows = Rows::open(path, separator(path, rules), rules).with_context(failure)?;
        let is_empty = !rows.next(&mut first).with_context(failure)?;
        let has_header = first.texts().any(|it| !it.is_empty() && !cell::is_numeric(it));
        let names = match has_header {
            _ if is_empty => Vec::new(),
            true => first.texts().map(|name| String::from_utf8_lossy(name).into()).collect(),
            false => (1..=first.cells.len()).map(|number| number.to_string()).collect(),
        };
        let first_line = first.line;
        Ok(Self {
            path,
            names,
            has_header,
            first_line,
            first: (!has_header && !is_empty).then_some(first),
            rows,
        })
    }

    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        if let Some(first) = self.first.take() {
            *row = first;
            return Ok(true);
        }
        let path = self.path.display();
        let has_row = self.rows.next(row).with_context(|| format!("cannot read {path}"))?;
        if has_row && row.width() > self.names.len() {
            bail!(
                "line {} of {path} has {} cells, and line {}, which sets the columns, has {}. Is there a title above the header, or a decimal comma? {TITLE_FIX}",
                row.line,
                row.width(),
                self.first_line,
                self.names.len()
            );
        }
        Ok(has_row)
    }
}
