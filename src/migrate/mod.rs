//! `proctor migrate`: `add_test` and its properties become one Proctor call with the same verdicts.
//!
//! The call is edited where it stands, so its layout and comments stay.

mod editor;
mod translate;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::listfile;
use editor::Editor;

pub use translate::gain_without;

/// What became of one test.
#[derive(Serialize)]
pub struct TestConversion {
    pub file: PathBuf,
    pub line: usize,
    pub test: String,
    /// Why it was left alone. None if it was converted.
    pub left_alone: Option<String>,
    /// The keywords that keep CTest's rules, where Proctor's own would be better.
    pub lenient: Vec<&'static str>,
}

pub struct Migration {
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    pub conversions: Vec<TestConversion>,
}

pub fn migrate(path: &Path) -> Result<Migration> {
    let before = listfile::read(path)?;
    let document = listfile::parse_file(path, &before)?;
    let tests = listfile::tests(&document);
    let mut editor = Editor::new(&document);
    let mut conversions = Vec::new();
    for test in tests
        .iter()
        .filter(|test| matches!(test.form, listfile::Form::Plain | listfile::Form::OldStyle))
    {
        let Some(call) = test.call else { continue };
        let mut conversion = TestConversion {
            file: path.into(),
            line: listfile::position(&before, call.span.start).0,
            test: test.name.word().into(),
            left_alone: None,
            lenient: Vec::new(),
        };
        match translate::keywords(&document, &tests, test, call) {
            Ok(translation) => {
                editor.convert(test, call, &translation.lines);
                conversion.lenient = translation.lenient;
            }
            Err(why) => conversion.left_alone = Some(why),
        }
        conversions.push(conversion);
    }
    let after = editor.finish();
    listfile::parse_file(path, &after).map_err(|error| {
        error.context("the migrated text would not be valid, so nothing is changed")
    })?;
    Ok(Migration { before, after, conversions })
}

impl Migration {
    pub fn diff(&self, path: &Path) -> Vec<u8> {
        let (mut text, name) = (Vec::new(), path.to_string_lossy());
        _ = similar::TextDiff::from_lines(&self.before[..], &self.after[..])
            .unified_diff()
            .header(&name, &name)
            .to_writer(&mut text);
        text
    }
}
