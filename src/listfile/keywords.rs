//! Proctor's keywords and CTest's properties, read from the package's own table.

use std::sync::LazyLock;

use super::reader;

/// The properties that CTest itself acts on, and that are keywords too.
pub const SCHEDULING: [&str; 6] =
    ["LABELS", "DEPENDS", "DISABLED", "FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP"];

/// The upper-case words of each call in the table that has any: the keywords, then properties.
static TABLE: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let table = reader::parse(include_bytes!("../../cmake/private/Keywords.cmake"));
    let calls = table
        .map(|table| table.commands)
        .unwrap_or_default()
        .into_iter()
        .filter(|call| call.blocks.is_empty());
    let is_name = |word: &String| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && !["GLOBAL", "PROPERTY"].contains(&word.as_str())
    };
    let names = calls.map(|call| {
        call.arguments
            .iter()
            .map(|word| word.word().into_owned())
            .filter(is_name)
            .collect::<Vec<_>>()
    });
    names.filter(|names| !names.is_empty()).collect()
});

pub fn keywords() -> impl Iterator<Item = &'static str> + Clone {
    TABLE.iter().take(1).flatten().map(String::as_str)
}

pub fn is_keyword(word: &str) -> bool {
    keywords().any(|keyword| keyword == word)
}

pub fn properties() -> impl Iterator<Item = &'static str> + Clone {
    TABLE.iter().skip(1).flatten().map(String::as_str).chain(SCHEDULING)
}
