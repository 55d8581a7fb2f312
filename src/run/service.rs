//! Services. The start test forks a keeper, which supervises the service until the stop test asks
//! it to end, or ctest is gone.
//!
//! The request travels through a FIFO that only a living keeper reads. No process id is ever stored,
//! so none can be mistaken for another's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, FileType, Mode};

use super::attend::Attendant;
use super::block;
use super::console::Console;
use super::cues::{self, Announcer, Unmet};
use super::lock::Locks;
use crate::files;
use crate::plan::{Condition, Plan, Timing};
use crate::record::{Grade, Record, Stamp};
use crate::spec::{self, Errand, Layout, Loaded};
use crate::supervise::{self, Ending, Signal, Supervisor, sys};
use crate::text::Text;
use crate::verdict::{self, Status, Verdict};

/// Beyond the grace period, for KILL to work and the keeper to report.
const STOPPING_TIME: Duration = Duration::from_secs(10);

/// The keeper's files.
pub struct Kennel(Layout);

impl Kennel {
    pub fn of(service: &Layout) -> Self {
        Self(Layout { home: service.home.join("service"), spec: service.spec.clone() })
    }

    fn fifo(&self) -> PathBuf {
        self.0.home.join("stop")
    }

    /// Names the ctest process that the service was started for.
    fn owner(&self) -> PathBuf {
        self.0.home.join("owner")
    }

    /// What was wrong with the service, once it has ended: a JSON list of reasons.
    fn report(&self) -> PathBuf {
        self.0.home.join("report.json")
    }

    fn call_keeper(&self) -> io::Result<File> {
        File::options().write(true).custom_flags(libc::O_NONBLOCK).open(self.fifo())
    }

    pub fn is_callers(&self) -> bool {
        fs::read_to_string(self.owner()).is_ok_and(|owner| owner == sys::caller_identity())
    }

    pub fn is_running(&self) -> bool {
        self.call_keeper().is_ok() && !self.report().exists()
    }

    /// Waits until no other keeper is at work here. The new one inherits the lock.
    pub fn occupy(&self, supervisor: &mut Supervisor, deadline: Option<Instant>) -> Result<Locks> {
        let mut locks = Locks::default();
        fs::create_dir_all(&self.0.home)?;
        locks.own(&self.0, supervisor, deadline)?;
        Ok(locks)
    }

    /// Has the keeper end the service. Returns what was wrong with it.
    fn dismiss(&self, supervisor: &mut Supervisor, timing: Timing) -> Result<Vec<String>> {
        _ = self.call_keeper().and_then(|mut fifo| fifo.write_all(b"!"));
        self.occupy(supervisor, Some(Instant::now() + timing.grace + STOPPING_TIME))?;
        let report =
            fs::read(self.report()).context("its keeper was killed, and the service with it")?;
        Ok(serde_json::from_slice(&report)?)
    }
}

/// `own` are the start test's locks, which the keeper must not go on holding; `tenancy` is the kennel's.
pub fn start(
    attendant: &mut Attendant,
    test: &Loaded,
    plan: &Plan,
    own: &mut Locks,
    tenancy: Locks,
) -> Result<Verdict> {
    let kennel = Kennel::of(&test.layout);
    if let Some(Condition::Port(port)) = plan
        .conditions
        .last()
        .filter(|last| matches!(last, Condition::Port(port) if sys::is_listening(*port)))
    {
        bail!("something is listening on port {port} already; end it, or use <PORT:name>");
    }
    [kennel.owner(), kennel.report(), kennel.fifo()]
        .iter()
        .try_for_each(|old| files::remove_file(old))?;
    rustix::fs::mknodat(CWD, kennel.fifo(), FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
    let fifo = File::options().read(true).write(true).open(kennel.fifo())?;
    let ctest = sys::watch_caller()
        .context("cannot watch the process that runs the tests; services need Linux 5.3")?;
    let (announcer, mut waiter) = cues::connect(&[plan], cues::old_files([plan]))?;

    let Some(keeper) = sys::fork_companion()? else {
        *own = Locks::default();
        sys::end_companion(keep(test, plan, announcer, [fifo.into(), ctest]).is_ok());
    };
    drop((announcer, fifo, tenancy));
    let Err(Unmet { awaited, cause }) =
        waiter.wait(0, &plan.conditions, attendant.supervisor, attendant.deadline)?
    else {
        files::write_atomically(&kennel.owner(), sys::caller_identity().as_bytes())?;
        return Ok(Verdict::passed());
    };

    if cause == Some(Ending::TimedOut) {
        sys::unspare(keeper);
        let stacks = supervise::explain_hang(plan.settings.backtrace, plan.timing.stack_time());
        attendant.console.say(&format!("proctor: {}", plan.secrets.hide_in_message(&stacks)));
    }
    let faults = kennel.dismiss(attendant.supervisor, plan.timing)?;
    let (grade, status, what) = match cause {
        Some(Ending::TimedOut) => {
            (Grade::Timeout, Status::Code(verdict::TIMED_OUT), "time ran out")
        }
        Some(Ending::Interrupted(signal)) => {
            (Grade::Interrupted, Status::Signal(signal), "the run was interrupted")
        }
        _ => (Grade::Failed, Status::Code(1), "the service ended"),
    };
    Ok(Verdict {
        grade,
        status,
        reasons: [
            vec![format!("{what} while waiting for {awaited}")],
            faults,
            last_words(&test.layout),
        ]
        .concat(),
    })
}

fn last_words(service: &Layout) -> Vec<String> {
    files::last_lines(&service.log()).iter().map(|line| format!("| {line}")).collect()
}

/// The keeper's whole life.
fn keep(
    test: &Loaded,
    plan: &Plan,
    announcer: Announcer,
    stops: [std::os::fd::OwnedFd; 2],
) -> Result<()> {
    let mut supervisor = Supervisor::detached()?;
    let mut console = Console::default();
    console.mute();
    stops.into_iter().for_each(|stop| supervisor.stop_on(stop, None));
    let mut attendant = Attendant::new(&mut supervisor, &mut console, None);
    attendant.announcer = Some(announcer);
    let reasons = match attendant.attend(plan, &test.layout.log(), &mut |_| String::new()) {
        Ok(attendance) => {
            let mut seen = attendance.seen;
            seen.account.extend(match (seen.ending, attendance.last_act) {
                (Ending::Interrupted(_), Some(Ending::Signalled(signal)))
                    if ![Signal::TERM, Signal::KILL].contains(&signal) =>
                {
                    Some(format!("the service died of {signal} as it was being stopped"))
                }
                (Ending::Interrupted(_), _) => None,
                (ending, _) => Some(format!("the service {ending} before it was stopped")),
            });
            seen.ending = Ending::Exited(0);
            verdict::judge(&plan.expectations, &seen).reasons
        }
        Err(error) => vec![format!("{error:#}")],
    };
    files::write_atomically(&Kennel::of(&test.layout).report(), &serde_json::to_vec(&reasons)?)?;
    // Its ports stay reserved for as long as tests may think them its own.
    supervisor.await_stop()?;
    Ok(())
}

fn stop_name(start: &Text) -> Text {
    Text::from_bytes(
        [start.bytes().strip_suffix(b".start").unwrap_or(start.bytes()), b".stop"].concat(),
    )
}

/// The stop test.
pub fn stop(layout: &Layout, config: Option<&str>) -> Result<Status> {
    let (test, kennel) = (spec::load(layout, config)?, Kennel::of(layout));
    let (mut console, own) = (Console::default(), layout.on(&Errand::Stop));
    let mut record = Record::begin(stop_name(&test.name), config);
    record.spec_digest = Some(test.digest.clone());
    (record.verdict, record.status, record.reasons) = if kennel.is_callers() {
        record.log = Stamp::of(&layout.log());
        match kennel
            .dismiss(&mut Supervisor::new(false)?, Timing::of(&test.spec)?)
            .unwrap_or_else(|error| vec![format!("{error:#}")])
        {
            reasons if reasons.is_empty() => (Grade::Passed, 0, reasons),
            reasons => (Grade::Failed, 1, [reasons, last_words(layout)].concat()),
        }
    } else {
        (Grade::Skipped, verdict::SKIPPED, vec!["this run has not started the service".into()])
    };
    console.say(&block::closing(&record, &[]));
    console.finish();
    fs::create_dir_all(&own.home)?;
    record.write(&own.record()).map(|()| Status::Code(record.status))
}
