//! Which tests ctest started, and with which command, by its own log.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::SystemTime;

use memchr::memmem;

use crate::files;
use crate::text::Text;

/// How many lines a name or a command may have.
const LONGEST_HEADER: usize = 1000;

pub struct LoggedTest {
    pub name: Text,
    /// ctest escapes nothing, so a word that holds `" "` comes in pieces.
    pub command: Vec<Text>,
}

/// Each test once, in CTest's order. None if no log in `temporary` was written after `since`.
pub fn read_last_log(temporary: &Path, since: SystemTime) -> Option<Vec<LoggedTest>> {
    let is_log = |name: &str| {
        ["LastTest.", "LastTest_", "LastDynamicAnalysis"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let logs = files::entries(temporary).into_iter().filter_map(|path| {
        let written = path.metadata().ok()?.modified().ok()?;
        let name = path.file_name()?.to_str()?;
        // The memory checker's comes second.
        (is_log(name) && written >= since)
            .then(|| (name.starts_with("LastTest"), written, path.clone()))
    });
    Some(parse(BufReader::with_capacity(128 << 10, File::open(logs.max()?.2).ok()?)))
}

/// A test's part starts `3/9 Testing: name`, `3/9 Test: name`, `Command: ...` and `Directory: ...`.
fn parse(log: impl BufRead) -> Vec<LoggedTest> {
    let (mut tests, mut total) = (BTreeMap::new(), None);
    let mut lines = log.split(b'\n').map_while(Result::ok);
    while let Some(line) = lines.next() {
        let Some((number, of, name)) = heading(&line) else { continue };
        // Any other total is in a test's output.
        if *total.get_or_insert(of) != of {
            continue;
        }
        let mut header = name.to_vec();
        for line in
            lines.by_ref().take(LONGEST_HEADER).take_while(|line| !line.starts_with(b"Directory: "))
        {
            header.extend([b'\n'].iter().chain(&line));
        }
        let Some(at) = memmem::find(&header, b"\nCommand: \"") else { continue };
        let words = &header[at + b"\nCommand: \"".len()..];
        let words = Text::from_bytes(words.strip_suffix(b"\"").unwrap_or(words));
        // A test that ctest never started has none.
        if !words.is_empty() {
            let words = words.replace(b"\" \"", b"\0");
            let command = words.bytes().split(|&byte| byte == 0).map(Text::from_bytes).collect();
            tests.insert(number, LoggedTest { name: Text::from_bytes(&header[..at]), command });
        }
    }
    tests.into_values().collect()
}

fn heading(line: &[u8]) -> Option<(usize, usize, &[u8])> {
    let blank = line.iter().take(24).position(|&byte| byte == b' ')?;
    let name = line[blank..].strip_prefix(b" Test: ")?;
    let (number, total) = str::from_utf8(&line[..blank]).ok()?.split_once('/')?;
    Some((number.parse().ok()?, total.parse().ok()?, name))
}
