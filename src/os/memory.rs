//! How much memory processes hold, and whether it has run out.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files;

/// The number after `key` at the start of a line.
fn number(file: impl AsRef<Path>, key: &str) -> Option<u64> {
    let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// A main thread that has ended shows no memory, though the other threads hold it.
fn bytes(pid: i32, file: &str, key: &str) -> Option<u64> {
    let of = |thread: &Path| number(thread.join(file), key);
    let process = PathBuf::from(format!("/proc/{pid}"));
    let kilobytes =
        of(&process).or_else(|| files::entries(&process.join("task")).iter().find_map(|it| of(it)));
    kilobytes.map(|it| it << 10)
}

/// The most that it has held since it started its present program.
pub fn peak(pid: i32) -> u64 {
    bytes(pid, "status", "VmHWM:").unwrap_or(0)
}

pub fn resident(pid: i32) -> u64 {
    bytes(pid, "status", "VmRSS:").unwrap_or(0)
}

/// With each shared page divided among those that have it. It is slow to read.
pub fn proportional(pid: i32) -> u64 {
    bytes(pid, "smaps_rollup", "Pss:").unwrap_or_else(|| resident(pid))
}

/// How many processes of this process's cgroup the kernel has killed for want of memory.
pub fn kills() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    groups.lines().find_map(|line| {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.oom_control", group),
            [_, "", group] => ("/sys/fs/cgroup", "memory.events", group),
            _ => return None,
        };
        // A container may see its own group as the root.
        let own = Path::new(root).join(group.trim_start_matches('/'));
        own.ancestors().find_map(|group| number(group.join(file), "oom_kill "))
    })
}
