//! Explains a hang: the process tree, and where each thread is.

use std::fmt::Write;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::sys;
use crate::env::secret::Secrets;
use crate::text::{Text, excerpt, shell_words};

const SIDE_BY_SIDE: usize = 4;
const MOST_PROCESSES: usize = 100;

/// Which tool reads the stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backtrace {
    #[default]
    Auto,
    Gdb,
    EuStack,
    /// No tool: only what the kernel says each thread waits for.
    Kernel,
}

impl FromStr for Backtrace {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_ascii_lowercase().as_str() {
            "auto" | "1" | "on" => Ok(Self::Auto),
            "gdb" => Ok(Self::Gdb),
            "eu-stack" => Ok(Self::EuStack),
            "kernel" | "0" | "off" => Ok(Self::Kernel),
            _ => Err("one of auto, gdb, eu-stack, kernel"),
        }
    }
}

impl Backtrace {
    /// eu-stack goes first: it takes milliseconds where gdb takes most of a second.
    fn commands(self, pid: i32) -> Vec<Command> {
        let mut eu_stack = Command::new("eu-stack");
        eu_stack.args(["--source", "--inlines", "-n", "64", "-p", &pid.to_string()]);
        let mut gdb = Command::new("gdb");
        gdb.args(["-nx", "-batch", "-iex", "set auto-load off", "-ex", "set width 0"]);
        // Arguments may be large, and may be secrets.
        gdb.args(["-ex", "set print frame-arguments presence", "-ex", "thread apply all -c bt 64"]);
        gdb.args(["-p", &pid.to_string()]);
        match self {
            Self::Auto => vec![eu_stack, gdb],
            Self::Gdb => vec![gdb],
            Self::EuStack => vec![eu_stack],
            Self::Kernel => Vec::new(),
        }
    }
}

/// `budget` is for all stacks together.
pub fn explain_hang(backtrace: Backtrace, budget: Duration) -> String {
    let deadline = Instant::now() + budget;
    let mut tree = sys::descendants();
    let unlisted = tree.len().saturating_sub(MOST_PROCESSES);
    tree.truncate(MOST_PROCESSES);
    // Wait states are read first: attaching a debugger changes them.
    let listed: Vec<_> = tree
        .iter()
        .filter_map(|node| Some((node.depth, sys::describe(node.pid)?, sys::threads(node.pid))))
        .collect();

    // The deepest processes go first: the ones above usually just wait for them.
    let mut order: Vec<usize> = (0..listed.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(listed[index].0));
    let mut stacks = vec![None; listed.len()];
    for batch in order.chunks(SIDE_BY_SIDE) {
        std::thread::scope(|scope| {
            let readers = batch.iter().filter_map(|&index| {
                let pid = listed[index].1.pid;
                let read = move || {
                    backtrace.commands(pid).into_iter().find_map(|tool| frames(tool, deadline))
                };
                Some((index, std::thread::Builder::new().spawn_scoped(scope, read).ok()?))
            });
            for (index, reader) in readers.collect::<Vec<_>>() {
                stacks[index] = reader.join().ok().flatten();
            }
        });
    }

    let mut text = String::from("time is up; still running:\n");
    for ((depth, process, threads), stack) in listed.iter().zip(&stacks) {
        let indent = "  ".repeat((depth + 1).min(16));
        let words: Vec<Text> =
            process.command.iter().map(|word| Secrets::default().hide_in_argument(word)).collect();
        _ = writeln!(text, "{indent}{} {}", process.pid, excerpt(shell_words(&words).as_bytes()));
        for line in threads.iter().chain(stack.iter().flatten()) {
            _ = writeln!(text, "{indent}  | {line}");
        }
    }
    if unlisted > 0 {
        _ = writeln!(text, "  and {unlisted} more processes");
    }
    if backtrace != Backtrace::Kernel && stacks.iter().any(Option::is_none) {
        text.push_str(
            "  A stack is missing: it takes eu-stack or gdb, leave to ptrace, and time.\n",
        );
    }
    text
}

/// The thread headings and frames that `tool` prints by `deadline`, if there are any frames.
fn frames(mut tool: Command, deadline: Instant) -> Option<Vec<String>> {
    if Instant::now() >= deadline {
        return None;
    }
    // A debuginfod server would be asked for symbols, and may take minutes to answer.
    tool.env_remove("LD_PRELOAD").env_remove("DEBUGINFOD_URLS");
    let output = super::ask(tool, deadline);
    let output = String::from_utf8_lossy(&output);
    let lines: Vec<String> = output
        .lines()
        .filter(|line| ["#", "TID ", "Thread ", "    "].iter().any(|start| line.starts_with(start)))
        .map(|line| excerpt(line.as_bytes()))
        .collect();
    lines.iter().any(|line| line.starts_with('#')).then_some(lines)
}
