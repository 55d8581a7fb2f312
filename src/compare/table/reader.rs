//! A table: its columns' names, and its rows of data.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::rows::{Row, Rows, SPACES};
use super::{cell, separator};
use crate::compare::comparison::{Comparison, Rules};

pub const TITLE_FIX: &str = "IGNORE_REGULAR_EXPRESSION leaves a title out";

pub struct Table<'a> {
    pub path: &'a Path,
    /// The header's cells or, without one, the numbers from 1. Empty if the file is.
    pub names: Vec<String>,
    pub has_header: bool,
    first_line: u64,
    /// The rows of data that have been read and not passed on.
    ahead: VecDeque<Row>,
    rows: Rows<'a>,
    rules: &'a Rules,
}

impl<'a> Table<'a> {
    /// `path` is one of the comparison's files.
    pub fn open(path: &'a Path, comparison: &Comparison<'a>) -> Result<Self> {
        let (rules, failure) = (comparison.rules, || format!("cannot read {}", path.display()));
        let mut rows =
            Rows::open(path, separator::choose(path, comparison), rules).with_context(failure)?;
        let (mut ahead, mut row) = (VecDeque::new(), Row::default());
        while ahead.len() < 2 && rows.next(&mut row).with_context(failure)? {
            ahead.push_back(row.clone());
        }
        let first = ahead.front().cloned().unwrap_or_default();
        let has_header = is_header(&first, ahead.get(1), rules);
        ahead.drain(..usize::from(has_header));
        let names = match has_header {
            true => first.texts().map(cell::readable).collect(),
            false => (1..=first.cells.len()).map(|number| number.to_string()).collect(),
        };
        Ok(Self { path, names, has_header, first_line: first.line, ahead, rows, rules })
    }

    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        let path = self.path.display();
        match self.ahead.pop_front() {
            Some(next) => *row = next,
            None if self.rows.next(row).with_context(|| format!("cannot read {path}"))? => {}
            None => return Ok(false),
        }
        // Between spaces, nothing shows which cell a short row lacks.
        let (width, columns) = (row.width(), self.names.len());
        ensure!(
            width == columns || width < columns && self.rows.separator != SPACES,
            "line {} of {path} has {width} cells, and line {}, which sets the columns, has {columns}. {}",
            row.line,
            self.first_line,
            match width < columns {
                true => "Is a cell empty, or is there a space in a name?".into(),
                false =>
                    format!("Is there a title above the header, or a decimal comma? {TITLE_FIX}"),
            }
        );
        let masks = &self.rules.masks;
        if masks.has_patterns() {
            row.cells = row.cells.iter().map(|it| masks.blank(it.trim_ascii())).collect();
        }
        Ok(true)
    }
}

/// A row of words and numbers may be `size,1,2`, or `PASS,12,0`. Names may come in any order, so taking
/// data for them could pass a wrong result, and it takes a sign that they are names.
fn is_header(first: &Row, second: Option<&Row>, rules: &Rules) -> bool {
    let mut words = (0..first.width())
        .map(|column| (column, first.cell(column)))
        .filter(|(_, it)| !it.is_empty() && !cell::is_numeric(it));
    let has_number = first.texts().any(cell::is_numeric);
    words.any(|(column, word)| {
        !has_number
            || second.is_some_and(|row| cell::is_numeric(row.cell(column)))
            || rules.columns.names().any(|(_, name)| name.as_bytes().eq_ignore_ascii_case(word))
    })
}
