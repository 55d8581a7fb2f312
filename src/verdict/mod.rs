//! From what was expected and what was seen to a verdict. Pure, so that the whole table is tested
//! without starting a process.

pub mod ctest;
pub mod ranks;
pub mod steps;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pattern::{Pattern, Scanner};
use crate::record::Grade;
use crate::supervise::{Ending, Process, Signal};

pub const SKIPPED: u8 = 77;
pub const TIMED_OUT: u8 = 124;
pub const CANNOT_RUN: u8 = 125;

/// The most cases that a failure names.
const MOST_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Codes(Vec<u8>),
    /// Leaves out the codes by which a shell reports a failed launch or a crash.
    Nonzero,
    Any,
    Signal(Signal),
}

impl Exit {
    pub fn accepts(&self, ending: Ending) -> bool {
        match (self, ending) {
            (Self::Codes(codes), Ending::Exited(code)) => codes.contains(&code),
            (Self::Nonzero, Ending::Exited(code)) => !matches!(code, 0 | 126 | 127 | 129..=192),
            (Self::Any, Ending::Exited(_)) => true,
            (Self::Signal(expected), Ending::Signalled(signal)) => *expected == signal,
            _ => false,
        }
    }

    pub fn demands_failure(&self) -> bool {
        !self.accepts(Ending::Exited(0))
    }

    fn complaint(&self, ending: Ending) -> String {
        let meaning = match ending {
            Ending::Exited(126) => " (a shell's code for a file that it cannot run)".into(),
            Ending::Exited(127) => " (the code for a program or library that was not found)".into(),
            Ending::Exited(code @ 129..=192) => {
                format!(" (a shell's code for {})", Signal(i32::from(code) - 128))
            }
            _ => String::new(),
        };
        format!("{ending}{meaning}, expected {self}")
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |codes: &[u8]| match codes {
            [first, _, .., last] => format!("{first} to {last}"),
            _ => codes.iter().map(u8::to_string).collect::<Vec<_>>().join(" or "),
        };
        match self {
            Self::Codes(codes) => f.write_str(
                &codes
                    .chunk_by(|a, b| a.checked_add(1) == Some(*b))
                    .map(run)
                    .collect::<Vec<_>>()
                    .join(" or "),
            ),
            Self::Nonzero => f.write_str("a nonzero code of its own"),
            Self::Any => f.write_str("an exit"),
            Self::Signal(signal) => write!(f, "death by {signal}"),
        }
    }
}

/// What a match of a pattern means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Pass,
    Require,
    Fail,
    Skip,
    SanitizerReport,
    IgnoredPreload,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leftovers {
    #[default]
    Kill,
    Fail,
    Keep,
}

impl FromStr for Leftovers {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_ascii_lowercase().as_str() {
            "kill" => Ok(Self::Kill),
            "fail" => Ok(Self::Fail),
            "keep" => Ok(Self::Keep),
            _ => Err("kill, fail or keep"),
        }
    }
}

#[derive(Debug)]
pub struct Expectations {
    pub exit: Exit,
    pub patterns: Vec<(Role, Pattern)>,
    pub skip_code: Option<u8>,
    pub leftovers: Leftovers,
    pub timeout: Option<Duration>,
    /// Even if none of them was valid.
    pub has_pass_patterns: bool,
}

impl Expectations {
    /// Its findings are in the order of `patterns`.
    pub fn scanner(&self) -> Scanner<'_> {
        Scanner::new(self.patterns.iter().map(|(_, pattern)| pattern))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observations {
    /// Where Proctor itself fell short, such as a log that it could not write.
    pub faults: Vec<String>,
    pub ending: Ending,
    /// For each of the expectations' patterns, a line that matched.
    pub matches: Vec<Option<String>>,
    /// The same with colours left in, for a test that is judged by CTest's rules.
    pub ctest_matches: Vec<Option<String>>,
    /// Where several processes took part: what is wrong with how they ended.
    pub account: Vec<String>,
    /// Other expectations that were not met, such as outputs.
    pub unmet: Vec<String>,
    pub leftovers: Vec<Process>,
    pub survivors: Vec<Process>,
    #[serde(skip)]
    pub cases: Option<Cases>,
}

impl Observations {
    pub fn of(ending: Ending) -> Self {
        let (faults, matches, ctest_matches, account, unmet, leftovers, survivors) =
            Default::default();
        Self {
            faults,
            ending,
            matches,
            ctest_matches,
            account,
            unmet,
            leftovers,
            survivors,
            cases: None,
        }
    }
}

/// What a test framework reported.
#[derive(Clone, Debug, Default)]
pub struct Cases {
    pub passed: usize,
    pub skipped: Vec<String>,
    pub failed: Vec<String>,
    /// What no expected failure excuses: collection errors, and cases with no result.
    pub broken: Vec<String>,
}

/// How `proctor run` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Code(u8),
    Signal(Signal),
}

impl Status {
    /// As a shell would report it.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal.0 as u8,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub grade: Grade,
    pub status: Status,
    pub reasons: Vec<String>,
}

impl Verdict {
    pub fn passed() -> Self {
        Self { grade: Grade::Passed, status: Status::Code(0), reasons: Vec::new() }
    }

    pub fn error(reasons: Vec<String>) -> Self {
        Self { grade: Grade::Error, status: Status::Code(CANNOT_RUN), reasons }
    }

    pub fn skipped(reasons: Vec<String>) -> Self {
        Self { grade: Grade::Skipped, status: Status::Code(SKIPPED), reasons }
    }
}

/// The first rule that applies decides.
pub fn judge(expected: &Expectations, seen: &Observations) -> Verdict {
    let trial = Trial { expected, seen };
    let reports =
        trial.matched(Role::SanitizerReport, |_, line| format!("sanitizer report: {line}"));
    let ignored = trial
        .matched(Role::IgnoredPreload, |_, line| format!("the loader ignored a preload: {line}"));
    let verdict = |grade, status, first: Vec<String>| Verdict {
        grade,
        status,
        reasons: [first, reports.clone(), trial.unwanted()].concat(),
    };

    if !seen.faults.is_empty() || !ignored.is_empty() {
        return Verdict::error([seen.faults.clone(), ignored].concat());
    }
    let code = match seen.ending {
        Ending::Interrupted(signal) => {
            return verdict(
                Grade::Interrupted,
                Status::Signal(signal),
                vec![seen.ending.to_string()],
            );
        }
        Ending::TimedOut => {
            let limit = expected
                .timeout
                .map_or("CTest's limit".into(), |limit| format!("{} s", limit.as_secs_f64()));
            return verdict(
                Grade::Timeout,
                Status::Code(TIMED_OUT),
                [vec![format!("did not end within {limit}")], seen.account.clone()].concat(),
            );
        }
        Ending::Signalled(signal) if !expected.exit.accepts(seen.ending) => {
            return verdict(Grade::Exception, Status::Signal(signal), trial.wrong_endings());
        }
        Ending::Signalled(_) | Ending::Exited(0 | SKIPPED) => 1,
        Ending::Exited(code) => code,
    };
    if reports.is_empty()
        && let Some(reason) = trial.reason_to_skip()
    {
        return Verdict::skipped(vec![reason]);
    }
    match [reports, trial.wanting(), trial.unwanted()].concat() {
        reasons if reasons.is_empty() => Verdict::passed(),
        reasons => Verdict { grade: Grade::Failed, status: Status::Code(code), reasons },
    }
}

struct Trial<'a> {
    expected: &'a Expectations,
    seen: &'a Observations,
}

impl Trial<'_> {
    fn patterns(&self, wanted: Role) -> impl Iterator<Item = (&Pattern, Option<&str>)> {
        let numbered =
            self.expected.patterns.iter().enumerate().filter(move |(_, (role, _))| *role == wanted);
        numbered.map(|(index, (_, pattern))| {
            (pattern, self.seen.matches.get(index).and_then(Option::as_deref))
        })
    }

    fn matched(&self, role: Role, say: impl Fn(String, &str) -> String) -> Vec<String> {
        self.patterns(role)
            .filter_map(|(pattern, line)| Some(say(pattern.shown(), line?)))
            .collect()
    }

    fn unmatched(&self, role: Role, kind: &str) -> Vec<String> {
        let absent = self.patterns(role).filter(|(_, line)| line.is_none());
        let say = |(pattern, _): (&Pattern, _)| {
            let hint = pattern.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
            format!("{kind} pattern {} did not match{hint}", pattern.shown())
        };
        absent.map(say).collect()
    }

    fn reason_to_skip(&self) -> Option<String> {
        let by_code =
            self.expected.skip_code.filter(|&code| self.seen.ending == Ending::Exited(code));
        let by_pattern = self
            .matched(Role::Skip, |pattern, line| format!("skip pattern {pattern} matched: {line}"));
        let by_cases = self.seen.cases.as_ref().filter(|cases| {
            // pytest exits with 5 when whole files were skipped and so nothing was collected.
            let clean = matches!(self.seen.ending, Ending::Exited(0 | 5));
            clean && cases.passed == 0 && cases.failed.is_empty() && cases.broken.is_empty()
        });
        by_code
            .map(|code| format!("exited with the skip code {code}"))
            .or(by_pattern.into_iter().next())
            .or(by_cases.and_then(|cases| {
                Some(format!("every case was skipped: {}", cases.skipped.first()?))
            }))
    }

    fn wrong_endings(&self) -> Vec<String> {
        let (exit, seen) = (&self.expected.exit, self.seen);
        if seen.account.is_empty() && !exit.accepts(seen.ending) {
            vec![exit.complaint(seen.ending)]
        } else {
            seen.account.clone()
        }
    }

    /// What should have happened and did not. Of a run that was cut short this says nothing new.
    fn wanting(&self) -> Vec<String> {
        let seen = self.seen;
        let mut reasons = self.wrong_endings();
        if self.patterns(Role::Pass).all(|(_, line)| line.is_none()) {
            reasons.extend(self.unmatched(Role::Pass, "pass"));
        }
        reasons.extend(self.unmatched(Role::Require, "required"));
        reasons.extend(seen.unmet.iter().cloned());
        if let Some(cases) = &seen.cases {
            reasons.extend(abridged(&cases.broken));
            if cases.passed + cases.skipped.len() + cases.failed.len() + cases.broken.len() == 0 {
                reasons.push("pytest collected no case".into());
            }
        }
        reasons
    }

    /// What happened and should not have.
    fn unwanted(&self) -> Vec<String> {
        let mut reasons = self
            .matched(Role::Fail, |pattern, line| format!("fail pattern {pattern} matched: {line}"));
        if let Some(cases) = &self.seen.cases
            && !self.expected.exit.demands_failure()
        {
            reasons.extend(abridged(&cases.failed));
        }
        if self.expected.leftovers == Leftovers::Fail {
            reasons.extend(abridged(&said_of(&self.seen.leftovers, "was left running")));
        }
        reasons
            .extend(abridged(&said_of(&self.seen.survivors, "could not be ended, even with KILL")));
        reasons
    }
}

/// One line for each process, such as `process 12 (sleep 9) was left running`.
pub fn said_of(processes: &[Process], predicate: &str) -> Vec<String> {
    let line = |process: &Process| {
        let command = crate::text::excerpt(crate::text::shell_words(&process.command).as_bytes());
        format!("process {} ({command}) {predicate}", process.pid)
    };
    processes.iter().map(line).collect()
}

pub fn abridged(lines: &[String]) -> Vec<String> {
    let rest = (lines.len() > MOST_NAMED)
        .then(|| format!("and {} more like that", lines.len() - MOST_NAMED));
    lines.iter().take(MOST_NAMED).cloned().chain(rest).collect()
}
