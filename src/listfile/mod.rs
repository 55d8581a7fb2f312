//! CMake files: a reader that keeps every position, and the calls that concern tests.

mod keywords;
mod reader;
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::files;
use crate::text::Text;

pub use keywords::{SCHEDULING, is_keyword, keywords, properties};
pub use reader::{Argument, Command, Document, SyntaxError, parse};
pub use tests::{Setting, Test, tests};

const LIMIT_MIB: u64 = 64;

pub fn is_binary_dir(path: &Path) -> bool {
    path.join("CMakeFiles").is_dir()
}

/// A file as it is named, or a directory's CMake files, apart from build trees and hidden ones.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    let is_source = |entry: &DirEntry| {
        entry.depth() == 0
            || !entry.file_name().to_string_lossy().starts_with('.') && !is_binary_dir(entry.path())
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_source) {
        let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        if entry.path().is_file()
            && (entry.depth() == 0 || name == "cmakelists.txt" || name.ends_with(".cmake"))
        {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(path, LIMIT_MIB).with_context(|| format!("cannot read {}", path.display()))
}

/// As [`parse`], with the file and the position in the error.
pub fn parse_file<'s>(path: &Path, source: &'s [u8]) -> Result<Document<'s>> {
    parse(source).map_err(|SyntaxError { offset, problem }| {
        let (line, column) = position(source, offset);
        anyhow::anyhow!("{}:{line}:{column}: syntax error: {problem}", path.display())
    })
}

pub fn line_start(source: &[u8], offset: usize) -> usize {
    let first = source.len() - crate::text::without_bom(source).len();
    memchr::memrchr(b'\n', &source[..offset]).map_or(first.min(offset), |newline| newline + 1)
}

/// The offset of the line's newline, or of the end.
pub fn line_end(source: &[u8], offset: usize) -> usize {
    memchr::memchr(b'\n', &source[offset..]).map_or(source.len(), |newline| offset + newline)
}

/// Line and column, both from 1.
pub fn position(source: &[u8], offset: usize) -> (usize, usize) {
    let column =
        String::from_utf8_lossy(&source[line_start(source, offset)..offset]).chars().count();
    (memchr::memchr_iter(b'\n', &source[..offset]).count() + 1, column + 1)
}

/// One quoted argument that holds the pieces as they are, and between them `code`.
pub fn quote(pieces: &[Text], code: &str) -> Vec<u8> {
    let escape = |piece: &Text| {
        piece
            .replace(b"\\", b"\\\\")
            .replace(b"\"", b"\\\"")
            .replace(b"$", b"\\$")
            .replace(b"\r", b"\\r")
    };
    [b"\"", Text::join(pieces.iter().map(escape), code).bytes(), b"\""].concat()
}
