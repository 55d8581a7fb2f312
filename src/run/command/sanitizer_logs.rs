//! Sanitizer reports that `log_path` sent to a file instead of the output.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::os::procfs;
use crate::pattern::Scanner;
use crate::plan::Plan;
use crate::text::Text;
use crate::verdict::PatternRole;

/// A report's first line is near the start of its file.
const MOST_READ: u64 = 1 << 20;

/// Adds to `matches` what the logs written since `since` say.
pub fn search(plan: &Plan, since: SystemTime, matches: &mut [Option<String>]) {
    for log in prefixes(plan).iter().flat_map(|prefix| logs(prefix)) {
        let is_new =
            log.metadata().and_then(|file| file.modified()).is_ok_and(|modified| modified >= since);
        let mut text = Vec::new();
        if !is_new
            || File::open(&log)
                .and_then(|file| file.take(MOST_READ).read_to_end(&mut text))
                .is_err()
        {
            continue;
        }
        for ((role, pattern), line) in plan.expectations.patterns.iter().zip(&mut *matches) {
            if *role == PatternRole::SanitizerReport && line.is_none() {
                let mut scanner = Scanner::new([pattern]);
                scanner.feed(&text);
                *line = scanner
                    .finish()
                    .remove(0)
                    .map(|found| format!("{found} (in {})", log.display()));
            }
        }
    }
}

/// Every `log_path` in the environment, or in an argument as in `env ASAN_OPTIONS=... program`.
fn prefixes(plan: &Plan) -> BTreeSet<PathBuf> {
    let launch = &plan.invocation.launch;
    let variables =
        launch.variables.iter().filter(|(name, _)| name.bytes().ends_with(b"SAN_OPTIONS"));
    let arguments = launch.arguments.iter().filter(|word| word.lossy().contains("SAN_OPTIONS="));
    let paths = variables.map(|(_, options)| options).chain(arguments).filter_map(log_path);
    // A relative path starts at the program's directory when it reports, which we can only guess.
    let starts = || [&launch.directory].into_iter().chain(&plan.output_dir);
    paths.flat_map(|path| starts().map(move |start| start.join(path.path()))).collect()
}

fn log_path(options: &Text) -> Option<Text> {
    const KEY: &[u8] = b"log_path=";
    let value = &options.bytes()[memchr::memmem::rfind(options.bytes(), KEY)? + KEY.len()..];
    match value {
        [quote @ (b'\'' | b'"'), rest @ ..] => Text::from_bytes(rest).entries(&[*quote]).next(),
        _ => Text::from_bytes(value).entries(b" :,\t\n'\"").next(),
    }
}

/// Each process writes `prefix.PID`, perhaps with its name before the number and a suffix after.
/// Other tests may use the same prefix, and their logs can be told apart only while their processes
/// are alive.
fn logs(prefix: &Path) -> Vec<PathBuf> {
    let start = Text::join([Text::new(prefix), "".into()], ".");
    let may_be_ours = |path: &PathBuf| {
        let name = Text::new(path);
        let rest = name.bytes().strip_prefix(start.bytes()).map(Text::from_bytes);
        let pid = rest.and_then(|rest| {
            rest.entries(b".").filter_map(|part| part.lossy().parse().ok()).last()
        });
        pid.is_some_and(|pid| procfs::describe(pid).is_none())
    };
    let neighbours =
        prefix.parent().and_then(|directory| fs::read_dir(directory).ok()).into_iter().flatten();
    neighbours.flatten().map(|entry| entry.path()).filter(may_be_ours).collect()
}
