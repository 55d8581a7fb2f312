//! What `/proc` says about processes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustix::process;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{Text, excerpt};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: i32,
    pub command: Vec<Text>,
}

pub fn parent() -> i32 {
    process::Pid::as_raw(process::getppid())
}

fn numbered_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Returns a function from a process to its children, good for one walk of the tree.
pub fn child_lister() -> impl Fn(i32) -> Vec<i32> {
    let me = std::process::id();
    // Reading all of /proc is slow, but some kernels are built without the lists of children.
    let everyone =
        fs::metadata(format!("/proc/{me}/task/{me}/children")).is_err().then(children_by_parent);
    move |pid| match &everyone {
        Some(everyone) => everyone.get(&pid).cloned().unwrap_or_default(),
        None => listed_children(pid),
    }
}

fn listed_children(pid: i32) -> Vec<i32> {
    let lists = numbered_entries(&format!("/proc/{pid}/task")).filter_map(|thread| {
        fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok()
    });
    lists
        .collect::<Vec<_>>()
        .iter()
        .flat_map(|list| list.split_whitespace().flat_map(str::parse))
        .collect()
}

fn children_by_parent() -> HashMap<i32, Vec<i32>> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for pid in numbered_entries("/proc") {
        if let Some(stat) = ProcStat::of(pid) {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    children
}

#[derive(Clone)]
pub(super) struct ProcStat {
    pub name: Text,
    state: char,
    pub parent: i32,
    pub group: i32,
    threads: u32,
    /// In ticks since the machine started.
    pub started: u64,
}

impl ProcStat {
    pub fn of(pid: i32) -> Option<Self> {
        Self::read(&format!("/proc/{pid}"))
    }

    /// Every test asks several times, so the first parent is read only once. Its state may be old.
    pub fn of_parent() -> (i32, Option<Self>) {
        static FIRST: OnceLock<(i32, Option<ProcStat>)> = OnceLock::new();
        let pid = parent();
        match FIRST.get_or_init(|| (pid, Self::of(pid))) {
            (first, Some(stat)) if *first == pid => (pid, Some(stat.clone())),
            _ => (pid, Self::of(pid)),
        }
    }

    /// A process whose main thread has ended looks like a zombie while its other threads run on.
    pub fn is_alive(&self) -> bool {
        self.state != 'Z' || self.threads > 1
    }

    fn read(directory: &str) -> Option<Self> {
        // The name stands in parentheses, and may hold any of its own.
        let mut stat = [0; 1024];
        let length = File::open(format!("{directory}/stat")).ok()?.read(&mut stat).ok()?;
        let stat = &stat[..length];
        let (open, close) = (memchr::memchr(b'(', stat)?, memchr::memrchr(b')', stat)?);
        let fields: Vec<&str> =
            str::from_utf8(&stat[close + 1..]).ok()?.split_whitespace().collect();
        Some(Self {
            name: Text::from_bytes(stat.get(open + 1..close)?),
            state: fields.first()?.chars().next()?,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

/// None for a process that has ended.
pub fn describe(pid: i32) -> Option<Process> {
    let stat = ProcStat::of(pid).filter(ProcStat::is_alive)?;
    let command = command_line(pid);
    Some(Process { pid, command: if command.is_empty() { vec![stat.name] } else { command } })
}

/// Read from the main thread's directory, since valgrind forges `/proc/self/cmdline`.
pub fn command_line(pid: i32) -> Vec<Text> {
    let line = fs::read(format!("/proc/{pid}/task/{pid}/cmdline")).unwrap_or_default();
    let words = line.split_inclusive(|&byte| byte == 0);
    words.map(|word| Text::from_bytes(word.strip_suffix(b"\0").unwrap_or(word))).collect()
}

/// One line for each thread: its state, and the kernel function that it waits in.
pub fn threads(pid: i32) -> Vec<String> {
    let line = |thread: i32| {
        let directory = format!("/proc/{pid}/task/{thread}");
        let stat = ProcStat::read(&directory)?;
        let state = match stat.state {
            'R' => "running",
            'S' => "sleeping",
            'D' => "in uninterruptible sleep",
            'T' | 't' => "stopped",
            _ => "ended",
        };
        let channel = fs::read_to_string(format!("{directory}/wchan")).unwrap_or_default();
        let place = if channel.len() > 1 { format!(" in {channel}") } else { String::new() };
        Some(format!("thread {thread} ({}) is {state}{place}", excerpt(stat.name.bytes())))
    };
    numbered_entries(&format!("/proc/{pid}/task")).filter_map(line).collect()
}

pub fn all_processes() -> impl Iterator<Item = i32> {
    numbered_entries("/proc")
}

/// The files in `/dev/shm` that a process has mapped or open.
pub fn shared_memory(pid: i32) -> Vec<PathBuf> {
    let maps = Text::from_bytes(fs::read(format!("/proc/{pid}/maps")).unwrap_or_default());
    let mapped = maps.entries(b"\n").filter_map(|line| {
        Some(Text::from_bytes(&line.bytes()[memchr::memchr(b'/', line.bytes())?..]).0.into())
    });
    mapped.chain(open_files(pid)).filter(|path| path.starts_with("/dev/shm")).collect()
}

pub fn open_files(pid: i32) -> impl Iterator<Item = PathBuf> {
    numbered_entries(&format!("/proc/{pid}/fd"))
        .filter_map(move |fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok())
}

pub fn is_child_of(pid: i32, parent: i32) -> bool {
    ProcStat::of(pid).is_some_and(|stat| stat.parent == parent && stat.is_alive())
}

/// A thread's process, unless that handles or ignores the signal.
pub fn process_to_die_of(thread: i32, signal: i32) -> Option<i32> {
    let status =
        String::from_utf8_lossy(&fs::read(format!("/proc/{thread}/status")).ok()?).into_owned();
    let field = |key: &str| status.lines().find_map(|line| Some(line.strip_prefix(key)?.trim()));
    let mask = |key| u128::from_str_radix(field(key)?, 16).ok();
    let is_fatal = (mask("SigCgt:")? | mask("SigIgn:")?) >> (signal - 1) & 1 == 0;
    field("Tgid:")?.parse().ok().filter(|_| is_fatal)
}

/// Of a stopped thread.
pub fn stack_pointer(thread: i32) -> Option<u64> {
    let numbers = fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    u64::from_str_radix(numbers.split_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
}

pub fn program(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// As the process was started with it.
pub fn variable(pid: i32, name: &str) -> Option<Text> {
    let all = Text::from_bytes(fs::read(format!("/proc/{pid}/environ")).ok()?);
    all.entries(b"\0")
        .filter_map(|it| it.split_assignment())
        .find(|it| it.0.0 == name)
        .map(|it| it.1)
}
