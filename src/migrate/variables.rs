//! Whether a variable could turn into one of Proctor's keywords, as far as one file shows.

use crate::keywords::{self, Keyword, Version};
use crate::listfile::{Argument, Document};

const MOST_HOPS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    None,
    /// The file does not show what the variable holds.
    Unknown,
    /// The file puts something like a keyword in it.
    Shown,
}

pub fn risk(document: &Document, word: &Argument) -> Risk {
    follow(document, word, MOST_HOPS)
}

fn follow(document: &Document, word: &Argument, hops: usize) -> Risk {
    // With any other text beside it, a variable cannot spell a keyword.
    let text = word.word();
    let Some(name) = text
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .filter(|name| !name.contains('}') || name.contains("_${"))
    else {
        return Risk::None;
    };
    let is_cmakes = ["CMAKE_", "PROJECT_", "MPIEXEC"].iter().any(|start| name.starts_with(start));
    if is_cmakes || name.ends_with("_EXECUTABLE") || name.ends_with("_DIR") {
        return Risk::None;
    }
    let assignments = document.commands.iter().filter_map(|call| {
        match (call.name.as_str(), &call.arguments[..]) {
            ("set" | "foreach", [variable, values @ ..]) | ("list", [_, variable, values @ ..])
                if variable.word() == name =>
            {
                Some(values)
            }
            _ => None,
        }
    });
    let of_value = |value: &Argument| {
        let text = value.word();
        let is_special = |piece: &str| {
            ["NAME", "CONFIGURATIONS"].contains(&piece)
                || keywords::property(piece).is_some()
                || is_like_a_keyword(piece)
        };
        match hops {
            _ if text.split(';').any(is_special) => Risk::Shown,
            // What `foreach(x IN LISTS y)` takes is a variable's name.
            _ if text == "LISTS" => Risk::Unknown,
            0 => Risk::Unknown,
            _ => follow(document, value, hops - 1),
        }
    };
    assignments
        .map(|values| values.iter().map(of_value).max().unwrap_or(Risk::None))
        .max()
        .unwrap_or(Risk::Unknown)
}

/// A keyword, or a word that Proctor would take for a misspelt one.
pub fn is_like_a_keyword(word: &str) -> bool {
    let is_near = |keyword: &str| {
        keyword == word || word.len() > 4 && strsim::levenshtein(keyword, word) <= 2
    };
    keywords::is_capitals(word.as_bytes())
        && (Keyword::names(Version::NEWEST).any(is_near)
            || word.contains("_REGEX")
            || word == "ENV")
}
