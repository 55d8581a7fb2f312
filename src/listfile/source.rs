//! Reads CMake files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::position::position;
use super::reader::{Document, SyntaxError, parse, parse_limited};
use super::search::is_list_file;
use super::template::is_template;
use crate::files;

const LIMIT_MIB: u64 = 64;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(path, LIMIT_MIB).with_context(|| format!("cannot read {}", path.display()))
}

/// As [`parse`], with the file and the position in the error.
pub fn parse_file<'s>(path: &Path, source: &'s [u8]) -> Result<Document<'s>> {
    parse(source).map_err(|error| locate(path, source, error))
}

fn locate(
    path: &Path,
    source: &[u8],
    SyntaxError { offset, problem }: SyntaxError,
) -> anyhow::Error {
    let (line, column) = position(source, offset);
    anyhow::anyhow!("{}:{line}:{column}: syntax error: {problem}", path.display())
}

/// For a file that a search of the paths `named` has found. None for a template, unless the user
/// named that very file.
pub fn parse_found<'s>(
    path: &Path,
    source: &'s [u8],
    named: &[PathBuf],
) -> Result<Option<Document<'s>>> {
    match parse_limited(source).map_err(|error| locate(path, source, error)) {
        Ok(document) => Ok(Some(document)),
        Err(error) if named.iter().any(|named| named == path) => Err(error),
        Err(_) if !is_list_file(path) && is_template(source) => Ok(None),
        Err(error) => Err(anyhow::anyhow!("{error}; correct it, or pass it over with --exclude")),
    }
}
