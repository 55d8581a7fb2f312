//! Tables: columns by name, and rows by their place or their key.

mod cell;
mod columns;
mod differences;
mod keyed;
mod lines;
mod reader;
mod rows;
mod separator;

use anyhow::Result;

use super::comparison::{Comparison, Difference};
use columns::Columns;
use differences::Differences;
use reader::Table;
use rows::Row;

pub(super) fn compare(comparison: &Comparison) -> Result<Option<Difference>> {
    let mut actual = Table::open(comparison.actual, comparison)?;
    let mut expected = Table::open(comparison.expected, comparison)?;
    let mut differences = Differences::default();
    let columns = Columns::pair(&actual, &expected, comparison.rules, &mut differences)?;
    match columns {
        Some(columns) if columns.keys.is_empty() => {
            compare_in_order(&mut actual, &mut expected, &columns, &mut differences)?
        }
        Some(columns) => keyed::compare(&mut actual, &mut expected, &columns, &mut differences)?,
        None => {}
    }
    // A spreadsheet adds such rows to a reference, but from a program they are lost values, as NaN is for pandas.
    let (ours, theirs) = (actual.empty_rows(), expected.empty_rows());
    if ours > theirs {
        differences
            .add(|| format!("rows with only empty cells: {ours}, expected at most {theirs}"));
    }
    Ok(differences.finish())
}

fn compare_in_order(
    actual: &mut Table,
    expected: &mut Table,
    columns: &Columns,
    differences: &mut Differences,
) -> Result<()> {
    let (mut ours, mut theirs) = (Row::default(), Row::default());
    for number in 1_u64.. {
        match (actual.next(&mut ours)?, expected.next(&mut theirs)?) {
            (true, true) => columns.compare([&ours, &theirs], || number.to_string(), differences),
            (true, false) => {
                differences.add(|| format!("row {number} (line {}) is extra", ours.line))
            }
            (false, true) => differences
                .add(|| format!("row {number} (line {} of the reference) is missing", theirs.line)),
            (false, false) => break,
        }
    }
    Ok(())
}
