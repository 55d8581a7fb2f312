//! Sees one planned command through, and gathers what a verdict needs.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::capture::{self, Capture};
use super::console::Console;
use super::cues::Announcer;
use super::{sanitizer_logs, workspace};
use crate::plan::Plan;
use crate::record;
use crate::supervise::{self, Ending, Policy, Process, Sink, Stream, Supervisor, Usage, sys};
use crate::verdict::{Leftovers, Observations};

/// A launcher needs a moment after TERM to end its ranks and remove their shared memory.
const LAUNCHER_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Attendance {
    pub seen: Observations,
    /// When the command ended, in seconds since 1970.
    pub ended: f64,
    /// How the process itself ended, even if it was cut short.
    pub last_act: Option<Ending>,
    pub usage: Usage,
    pub log_omitted: u64,
}

impl Attendance {
    /// For a command that nobody saw to its end.
    pub fn unattended(seen: Observations) -> Self {
        let ended = record::seconds(SystemTime::now());
        Self { seen, ended, last_act: None, usage: Usage::default(), log_omitted: 0 }
    }
}

pub struct Attendant<'a> {
    pub supervisor: &'a mut Supervisor,
    pub console: &'a mut Console,
    pub deadline: Option<Instant>,
    pub heeds_callers_timeout: bool,
    /// Tells another process what the next command does.
    pub announcer: Option<Announcer<'a>>,
}

/// What this process does just before it ends a command early. Returns what to say about it.
pub type Intervention<'a> = &'a mut dyn FnMut(Ending) -> String;

/// The usual intervention.
pub fn explain(plan: &Plan, ending: Ending) -> String {
    match ending {
        Ending::TimedOut => {
            supervise::explain_hang(plan.settings.backtrace, plan.timing.stack_time())
        }
        _ => String::new(),
    }
}

impl<'a> Attendant<'a> {
    pub fn new(
        supervisor: &'a mut Supervisor,
        console: &'a mut Console,
        deadline: Option<Instant>,
    ) -> Self {
        Self { supervisor, console, deadline, heeds_callers_timeout: true, announcer: None }
    }

    pub fn attend(
        &mut self,
        plan: &Plan,
        log: &Path,
        intervention: Intervention,
    ) -> Result<Attendance> {
        let (launch, announcer) = (&plan.invocation.launch, self.announcer.take());
        ensure!(
            launch.directory.is_dir(),
            "the working directory {} does not exist",
            launch.directory.display()
        );
        // Each rank opens its own input, and a launcher gets one that never ends: MPICH's dies of
        // SIGPIPE if it passes the end on to ranks that have already gone.
        let (stdin, _held_open) = match plan.job {
            Some(_) => {
                io::pipe().map(|(reader, writer)| (OwnedFd::from(reader).into(), Some(writer)))?
            }
            None => (workspace::open_stdin(&plan.streams.stdin)?, None),
        };
        let capture = Capture::open(plan, log, self.console)?;
        // By the file system's clock, which may lag the wall clock or belong to another host.
        let since = log.metadata()?.modified()?;
        let policy = Policy {
            deadline: self.deadline,
            grace: if plan.job.is_some() {
                plan.timing.grace.max(LAUNCHER_GRACE)
            } else {
                plan.timing.grace
            },
            keep_leftovers: plan.expectations.leftovers == Leftovers::Keep,
            split_streams: capture.needs_split_streams(),
            heeds_callers_timeout: self.heeds_callers_timeout,
        };
        let mut listener = Listener { capture, intervention, announcer };
        let outcome = self.supervisor.run(launch, stdin, policy, &mut listener);
        let outcome = outcome.map_err(|error| capture::launch_failure(launch, &error))?;
        let captured = listener.capture.finish(outcome.open_pipes);
        if policy.keep_leftovers {
            sys::spare_all();
        }

        let hide = |processes: Vec<Process>| -> Vec<Process> {
            let hidden = |process: Process| Process {
                command: plan.secrets.hide_in_command(&process.command),
                ..process
            };
            processes.into_iter().map(hidden).collect()
        };
        let mut seen = Observations {
            faults: captured.faults,
            matches: captured.matches,
            ctest_matches: captured.ctest_matches,
            leftovers: hide(outcome.leftovers),
            survivors: hide(outcome.survivors),
            ..Observations::of(outcome.ending)
        };
        sanitizer_logs::search(plan, since, &mut seen.matches);
        seen.matches
            .iter_mut()
            .flatten()
            .for_each(|line| *line = plan.secrets.hide_in_message(line));
        Ok(Attendance {
            seen,
            ended: record::seconds(outcome.ended),
            last_act: outcome.last_act,
            usage: outcome.usage,
            log_omitted: captured.log_omitted,
        })
    }
}

struct Listener<'a, 'i> {
    capture: Capture<'a>,
    intervention: Intervention<'i>,
    announcer: Option<Announcer<'a>>,
}

impl Sink for Listener<'_, '_> {
    fn started(&mut self, pid: i32) {
        self.announcer.iter_mut().for_each(|announcer| announcer.started(pid));
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.capture.output(stream, bytes);
        self.announcer.iter_mut().for_each(|announcer| announcer.output(bytes));
    }

    fn cutting_short(&mut self, ending: Ending) {
        self.capture.note(&(self.intervention)(ending));
    }
}
