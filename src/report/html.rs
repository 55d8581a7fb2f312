//! The report as one page.

use super::entry::Entry;

const PAGE: &str = include_str!("page.html");
/// The page builds itself from JSON, and sets only text. No `<` is left that could end the script.
pub fn page(entries: &[Entry]) -> serde_json::Result<String> {
    Ok(PAGE.replacen("ENTRIES", &serde_json::to_string(entries)?.replace('<', "\\u003c"), 1))
}
