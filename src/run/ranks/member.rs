//! `proctor rank`: stands between the launcher and one rank's program.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::shared_memory::SharedMemory;
use super::{Briefing, Mailbox, await_files, read_json};
use crate::env::{self, Variables};
use crate::files;
use crate::launcher::{mpi, valgrind};
use crate::plan::{self, Plan, Seat, Surroundings, Watcher};
use crate::record::seconds;
use crate::run::attend::{self, Attendance, Attendant};
use crate::run::console::Console;
use crate::spec::{self, Layout, Loaded};
use crate::supervise::{Ending, Signal, Supervisor, sys};
use crate::text::Text;
use crate::verdict::{CANNOT_RUN, Observations, Status, TIMED_OUT};

const SIGNAL_SPREAD: Duration = Duration::from_millis(100);

/// Returns what to tell the launcher, which ends the other ranks on anything but success.
pub fn member(spec: &Path, config: Option<&str>, run: &str, tool: &[Text]) -> Result<Status> {
    let mut supervisor = Supervisor::for_rank()?;
    let layout = Layout::of(spec);
    let mailbox = Mailbox::of(&layout);
    let host = sys::host_name();
    let briefing = read_json::<Briefing>(&mailbox.briefing());
    let Some(briefing) = briefing.filter(|briefing| briefing.run == run) else {
        bail!(
            "{host} does not see this run's files in {}; ranks need a build tree that their hosts share",
            mailbox.0.display()
        );
    };
    let inherited = env::inherited();
    let number = claim(&mailbox, &briefing, &inherited, &host)
        .inspect_err(|error| drop(fs::write(mailbox.complaint(), format!("{error:#}"))))?;

    let deadline = briefing.deadline.map(|at| {
        Instant::now() + Duration::from_secs_f64((at - seconds(SystemTime::now())).max(0.0))
    });
    let mut console = Console::until(deadline);
    let mut attendant = Attendant::new(&mut supervisor, &mut console, deadline);
    let rank = Rank { number, mailbox: &mailbox, briefing: &briefing, inherited: &inherited };
    let (attendance, status) =
        rank.serve(&mut attendant, &layout, config, tool).unwrap_or_else(|error| {
            let seen = Observations {
                faults: vec![format!("{error:#}")],
                ..Observations::of(Ending::Exited(CANNOT_RUN))
            };
            (Attendance::unattended(seen), Status::Code(CANNOT_RUN))
        });
    let report = mailbox.report(number);
    files::write_atomically(&report, &serde_json::to_vec(&attendance)?)
        .with_context(|| format!("cannot write {}", report.display()))?;
    console.finish();
    Ok(status)
}

fn claim(mailbox: &Mailbox, briefing: &Briefing, inherited: &Variables, host: &str) -> Result<u32> {
    let only = (briefing.ranks == 1).then_some(0);
    let number = mpi::rank(inherited).or(only).context("the launcher set no rank variable that Proctor knows; is MPIEXEC_EXECUTABLE an MPI launcher?")?;
    ensure!(
        number < briefing.ranks,
        "the launcher started more than {} ranks; check MPIEXEC_PREFLAGS",
        briefing.ranks
    );
    match File::create_new(mailbox.claim(number)) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            bail!("the launcher started two processes as rank {number}")
        }
        file => file?.write_all(host.as_bytes())?,
    }
    Ok(number)
}

struct Rank<'a> {
    number: u32,
    mailbox: &'a Mailbox,
    briefing: &'a Briefing,
    inherited: &'a Variables,
}

impl Rank<'_> {
    fn serve(
        &self,
        attendant: &mut Attendant,
        layout: &Layout,
        config: Option<&str>,
        tool: &[Text],
    ) -> Result<(Attendance, Status)> {
        let Self { number, mailbox, briefing, inherited } = *self;
        if let Some(mismatch) = briefing
            .library
            .filter(|_| briefing.ranks > 1)
            .and_then(|library| library.mismatch(inherited))
        {
            bail!(mismatch);
        }
        let test = Loaded { ports: briefing.ports.clone(), ..spec::load(layout, config)? };
        let held = layout.held();
        let surroundings = Surroundings {
            shell: briefing.shell.iter().cloned().collect(),
            producers: &plan::producers(&test)?,
            tool: &[&valgrind::logging_to(&briefing.tool, &mailbox.valgrind_log(number)), tool]
                .concat(),
            seat: Seat::Rank { number, inherited },
            rehearsal: false,
            watcher: if briefing.held == Some(number) {
                Watcher::Awaited(&held)
            } else {
                Watcher::None
            },
        };
        let plan = Plan::new(&test, surroundings)?;
        let directory = &plan.invocation.launch.directory;
        if directory.starts_with(layout.output_dir()) {
            fs::create_dir_all(directory)?;
        }

        let mut shared_memory = SharedMemory::since_now();
        let mut attendance = attendant.attend(&plan, &mailbox.log(number), &mut |ending| {
            shared_memory.note();
            if ending == Ending::TimedOut {
                let stacks = plan.secrets.hide_in_message(&attend::explain(&plan, ending));
                _ = files::write_atomically(&mailbox.stacks(number), stacks.as_bytes());
                await_files(plan.timing.stack_time(), || mailbox.go_ahead().exists());
            }
            String::new()
        })?;
        shared_memory.remove_unused();
        // The program may feel the launcher's signal, or its closed socket, before we do.
        if let Ending::Signalled(signal @ (Signal::TERM | Signal::KILL | Signal::PIPE)) =
            attendance.seen.ending
            && attendant.supervisor.is_told_to_stop(Instant::now() + SIGNAL_SPREAD)
        {
            attendance.seen.ending = Ending::Interrupted(signal);
        }

        let (exit, ending) = (&plan.expectations.exit, attendance.seen.ending);
        let status = match ending {
            _ if exit.accepts(ending) && !exit.demands_failure() => Status::Code(0),
            Ending::Exited(code) => Status::Code(code),
            Ending::Signalled(signal) | Ending::Interrupted(signal) => Status::Signal(signal),
            Ending::TimedOut => Status::Code(TIMED_OUT),
        };
        Ok((attendance, status))
    }
}
