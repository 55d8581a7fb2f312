//! What a word in a call is: a keyword, a value, or a slip. This is the one place where the version
//! that a project asked for decides that.

use super::keyword::{Function, Keyword};
use super::version::Version;

/// Too far from their keyword to be refused, and too common a slip to pass in silence.
const LIKELY_SLIPS: [&str; 7] =
    ["OUTPUT", "PRESET", "LABEL", "PRELOADS", "ENV", "TIMEOT", "TIMOUT"];

#[derive(Debug)]
pub enum Meaning<'k> {
    Keyword(&'k Keyword),
    Value,
    /// A value, which would be a keyword if the project asked for this version.
    Newer(Version),
    /// A value, which may have been meant as a keyword.
    LikelySlip,
    /// Another function's keyword. This one may take it in a newer version.
    Foreign(Option<Version>),
    Misspelt(&'k Keyword),
}

/// Whether the word has the form of a keyword.
pub fn is_capitals(word: &[u8]) -> bool {
    word.first().is_some_and(u8::is_ascii_uppercase)
        && word
            .iter()
            .all(|&byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// `table` is [`Keyword::all`], except in tests.
pub fn meaning<'k>(
    table: impl Iterator<Item = &'k Keyword> + Clone,
    word: &[u8],
    function: Function,
    version: Version,
) -> Meaning<'k> {
    let Some(word) = str::from_utf8(word).ok().filter(|word| is_capitals(word.as_bytes())) else {
        return Meaning::Value;
    };
    let named = table.clone().find(|keyword| keyword.name == word);
    if let Some(keyword) = named.filter(|keyword| keyword.counts(function, version)) {
        return Meaning::Keyword(keyword);
    }
    let newer = named.and_then(|keyword| keyword.since(function));
    // A word with no `_`, or a short one, is too likely to be somebody's argument.
    let distinctive =
        table.filter(|keyword| keyword.name.contains('_') && keyword.is_known_to(version));
    let stem = word.strip_suffix("_REGEX").or(word.strip_suffix("_REGEXP"));
    let meant = match stem {
        Some(stem @ ("PASS" | "REQUIRE" | "FAIL" | "SKIP")) => {
            nearest(&format!("{stem}_REGULAR_EXPRESSION"), 0, distinctive, |keyword| keyword.name)
        }
        _ if word.len() >= 7 => nearest(word, 2, distinctive, |keyword| keyword.name),
        _ => None,
    };
    match (meant, newer) {
        (Some(keyword), _) if keyword.name == word => Meaning::Foreign(newer),
        (_, Some(newer)) => Meaning::Newer(newer),
        (Some(keyword), None) => Meaning::Misspelt(keyword),
        (None, None) if LIKELY_SLIPS.contains(&word) => Meaning::LikelySlip,
        (None, None) => Meaning::Value,
    }
}

/// The candidate whose name is nearest to `word`, within `most` edits and in any letter case.
pub fn nearest<T>(
    word: &str,
    most: usize,
    candidates: impl Iterator<Item = T>,
    name: impl Fn(&T) -> &str,
) -> Option<T> {
    let word = word.to_ascii_uppercase();
    candidates
        .filter(|candidate| name(candidate).len().abs_diff(word.len()) <= most)
        .map(|candidate| (strsim::levenshtein(&word, name(&candidate)), candidate))
        .filter(|&(distance, _)| distance <= most)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// For a word that is wrong where it stands: a sentence to add to the message, or nothing.
pub fn suggestion(word: &str, function: Function, version: Version) -> String {
    let keywords = Keyword::all().filter(|keyword| keyword.since(function).is_some());
    let near =
        nearest(word, (2 + word.len() / 6).min(word.len() / 3), keywords, |keyword| keyword.name);
    match near.filter(|_| word.len() > 2).map(|keyword| (keyword.name, keyword.since(function))) {
        Some((name, Some(since))) if since > version => {
            format!(" Did you mean {name}, which needs find_package(Proctor {since})?")
        }
        Some((name, _)) => format!(" Did you mean {name}?"),
        None => String::new(),
    }
}
