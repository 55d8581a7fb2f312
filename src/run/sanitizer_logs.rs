//! Sanitizer reports that `log_path` sent to a file instead of the output.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::pattern::Scanner;
use crate::plan::Plan;
use crate::text::Text;
use crate::verdict::Role;

const OPTIONS: [&str; 6] = [
    "ASAN_OPTIONS",
    "HWASAN_OPTIONS",
    "LSAN_OPTIONS",
    "MSAN_OPTIONS",
    "TSAN_OPTIONS",
    "UBSAN_OPTIONS",
];
/// A report's first line is near the start of its file.
const MOST_READ: u64 = 1 << 20;

/// Adds what the logs of the command `pid`, started at `since`, say to `matches`.
pub fn search(plan: &Plan, pid: i32, since: SystemTime, matches: &mut [Option<String>]) {
    let prefixes = OPTIONS.iter().filter_map(|name| log_path(plan.environment.get(name)?));
    for log in prefixes.flat_map(|prefix| logs(plan, &prefix, pid)) {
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
            if *role == Role::SanitizerReport && line.is_none() {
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

fn log_path(options: &Text) -> Option<Text> {
    const KEY: &[u8] = b"log_path=";
    let value = &options.bytes()[memchr::memmem::rfind(options.bytes(), KEY)? + KEY.len()..];
    match value {
        [quote @ (b'\'' | b'"'), rest @ ..] => Text::from_bytes(rest).entries(&[*quote]).next(),
        _ => Text::from_bytes(value).entries(b" :,\t\n").next(),
    }
}

/// Each process writes `prefix.PID`. Outside the output directory, other tests' may lie there too.
fn logs(plan: &Plan, prefix: &Text, pid: i32) -> Vec<PathBuf> {
    let prefix = plan.invocation.launch.directory.join(prefix.path());
    let is_private =
        plan.output_dir.as_ref().is_some_and(|directory| prefix.starts_with(directory));
    let start = Text::join([Text::new(&prefix), "".into()], ".");
    let neighbours =
        prefix.parent().and_then(|directory| fs::read_dir(directory).ok()).into_iter().flatten();
    let is_ours = |path: &PathBuf| {
        let name = Text::new(path);
        name.bytes().starts_with(start.bytes())
            && (is_private || name.lossy().ends_with(&format!(".{pid}")))
    };
    neighbours.flatten().map(|entry| entry.path()).filter(is_ours).collect()
}
