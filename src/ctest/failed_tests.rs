//! ctest's list of the tests that failed. `--rerun-failed` goes by their numbers, which shift when a test
//! or a case is added.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::listing::list_tests;
use crate::files;
use crate::text::{Text, text};

fn newest_list(directory: &Path) -> Option<(SystemTime, PathBuf)> {
    let logs = files::entries(&directory.join("Testing/Temporary")).into_iter().filter(|path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"LastTestsFailed"))
    });
    logs.filter_map(|log| Some((log.metadata().ok()?.modified().ok()?, log))).max()
}

/// Their names, if the list was written at `time` or later, by the file system's clock.
pub fn failed_since(directory: &Path, time: SystemTime) -> Vec<String> {
    let list = newest_list(directory).filter(|(written, _)| *written >= time);
    let lines = list.map(|(_, log)| files::read_text(&log)).unwrap_or_default();
    lines.lines().filter_map(|line| Some(line.split_once(':')?.1.into())).collect()
}

/// Gives each test in ctest's list of failed tests the number that its name has now. Returns the
/// names that no test has any more.
pub(super) fn renumber_failed_tests(directory: &Path, config: Option<&str>) -> Result<Vec<Text>> {
    let Some((_, log)) = newest_list(directory) else { return Ok(Vec::new()) };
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
