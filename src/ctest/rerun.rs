//! `--rerun-failed` goes by the tests' numbers, which shift when a test or a case is added.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::listing::list_tests;
use crate::files;
use crate::text::{Text, text};

/// Gives each test in ctest's list of failed tests the number that its name has now. Returns the
/// names that no test has any more.
pub(super) fn renumber_failed_tests(directory: &Path, config: Option<&str>) -> Result<Vec<Text>> {
    let logs = files::entries(&directory.join("Testing/Temporary")).into_iter().filter(|path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"LastTestsFailed"))
    });
    let Some(log) = logs.max_by_key(|log| log.metadata().and_then(|it| it.modified()).ok()) else {
        return Ok(Vec::new());
    };
    let tests = list_tests(directory, config)?;
    let mut numbers: HashMap<&Text, Vec<String>> = HashMap::new();
    for (index, test) in tests.iter().enumerate() {
        numbers.entry(&test.name).or_default().push((index + 1).to_string());
    }
    let (mut lines, mut gone) = (Vec::new(), Vec::new());
    for (old, name) in files::read_text(&log).lines().filter_map(|line| line.split_once(':')) {
        let name = Text::new(name);
        let Some(namesakes) = numbers.get(&name) else {
            gone.push(name);
            continue;
        };
        let is_meant = |number: &&String| *number == old || !namesakes.iter().any(|it| it == old);
        lines
            .extend(namesakes.iter().filter(is_meant).map(|number| text![number, ":", name, "\n"]));
    }
    files::update(&log, Text::join(lines, "").bytes())
        .with_context(|| format!("cannot write {}", log.display()))?;
    Ok(gone)
}
