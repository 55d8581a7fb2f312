//! The variables that merge by rules of their own.

use std::collections::BTreeSet;

use crate::text::Text;

/// Any shell carries these, so their presence says nothing of what the user wants for a test.
pub fn is_universal(name: &Text) -> bool {
    const NAMES: [&str; 8] = ["PATH", "HOME", "USER", "SHELL", "TERM", "LANG", "TZ", "TMPDIR"];
    NAMES.iter().any(|known| name.0 == *known) || name.bytes().starts_with(b"LC_")
}

/// For these the shell's entries follow the test's instead of replacing them.
pub fn is_search_path(name: &Text) -> bool {
    name.0 == "LD_LIBRARY_PATH" || name.0 == "PYTHONPATH"
}

/// Joins lists without repeats or empty entries: an empty one would mean the working directory.
pub fn search_path<'a>(lists: impl IntoIterator<Item = &'a Text>) -> Text {
    let mut seen = BTreeSet::new();
    let entries = lists.into_iter().flat_map(|list| list.entries(b":"));
    Text::join(entries.filter(|entry| seen.insert(entry.clone())), ":")
}
