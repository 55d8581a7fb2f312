//! Finds and reads CMake files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::position::position;
use super::reader::{Document, SyntaxError, parse};
use crate::files;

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
