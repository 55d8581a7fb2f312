//! `proctor debug`.
//!
//! A plain test's debugger starts the program itself. A rank has to be started by its launcher, so
//! it waits just before `exec` until the debugger has attached.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::steps::Steps;
use super::{Request, Run};
use crate::files;
use crate::plan::{Plan, Surroundings, Watcher, is_gdb};
use crate::record::When;
use crate::spec::{Layout, Loaded};
use crate::supervise::{Signal, Supervisor, sys};
use crate::text::Text;
use crate::verdict::{Status, Verdict};

/// How long the job gets to finish by itself once the debugger has quit.
const FAREWELL: Duration = Duration::from_secs(3);

fn in_foreground(command: &mut Command) -> Result<Status> {
    let status = sys::run_in_foreground(command)
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    Ok(Status::Code(status.code().unwrap_or(1) as u8))
}

impl Run<'_> {
    /// Leaves no record: what a person does in a debugger is no result.
    pub(super) fn debug(
        &mut self,
        test: &Loaded,
        steps: &Steps,
        surroundings: &Surroundings,
        debugger: &[Text],
    ) -> Result<Verdict> {
        self.owns_home = false;
        self.perform(steps, When::Before, true);
        if !self.steps_passed() {
            bail!(
                "{}",
                self.record
                    .steps
                    .iter()
                    .flat_map(|step| super::steps::share(step).reasons)
                    .collect::<Vec<_>>()
                    .join("\n  ")
            );
        }
        self.request.framework.prepare(test)?;
        let launch = Plan::new(
            test,
            Surroundings {
                rehearsal: false,
                watcher: Watcher::Debugger(debugger),
                ..surroundings.clone()
            },
        )?
        .invocation
        .launch;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.arguments[1..])
            .env_clear()
            .envs(&launch.variables)
            .current_dir(&launch.directory);
        let status = in_foreground(&mut command);
        sys::signal_descendants(&[Signal::KILL]);
        self.perform(steps, When::After, false);
        Ok(Verdict { status: status?, ..Verdict::passed() })
    }
}

/// `request` holds the rank.
pub fn debug_rank(request: &Request, debugger: &[Text]) -> Result<Status> {
    ensure!(
        is_gdb(debugger),
        "a rank is debugged by attaching, which Proctor knows how to do only with gdb and its relatives"
    );
    let layout = Layout::of(request.spec);
    files::remove_file(&layout.held())?;
    let mut supervisor = Supervisor::new(false)?;
    let Some(job) = sys::fork_companion()? else { sys::end_companion(super::run(request).is_ok()) };
    let is_running = || sys::is_child_of(job, std::process::id() as i32);
    let mut wait = |patience: Option<Duration>, arrived: &dyn Fn() -> bool| {
        let deadline = patience.map(|patience| Instant::now() + patience);
        while is_running()
            && !arrived()
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            if !matches!(supervisor.pause(Instant::now() + Duration::from_millis(20)), Ok(None))
                && patience.is_none()
            {
                break;
            }
        }
    };

    wait(None, &|| layout.held().exists());
    let status = attach(&layout, debugger);
    wait(Some(FAREWELL), &|| false);
    if is_running() {
        sys::send(job, Signal::TERM);
        wait(Some(10 * FAREWELL), &|| false);
    }
    files::remove_file(&layout.record())?;
    status
}

fn attach(layout: &Layout, debugger: &[Text]) -> Result<Status> {
    let held = std::fs::read_to_string(layout.held()).context("the rank did not start")?;
    let (space, pid) = held.split_once(' ').context("the rank did not say where it is")?;
    ensure!(
        space == sys::process_space(),
        "the rank runs on another host, and only a local one can be debugged"
    );
    // A rank cannot be started afresh, so `run` goes on with the one there is.
    let script = layout.held().with_extension("gdb");
    std::fs::write(&script, "tcatch exec\ncontinue\ndefine run\ncontinue\nend\n")?;
    in_foreground(
        Command::new(&debugger[0]).args(["-p", pid, "-x"]).arg(script).args(&debugger[1..]),
    )
}
