//! `proctor debug` for a test without ranks: the debugger starts the program itself.

use std::process::Command;

use anyhow::{Context, Result, bail};

use super::attempt::Attempt;
use crate::frameworks;
use crate::os::{Signal, spawn};
use crate::plan::{DebugMode, Plan, PlanContext};
use crate::record::When;
use crate::supervise::tree;
use crate::text::Text;
use crate::verdict::{self, Status, Verdict};

pub(super) fn in_foreground(command: &mut Command) -> Result<Status> {
    let status = spawn::run_in_foreground(command)
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    Ok(Status::Code(status.code().unwrap_or(1) as u8))
}

pub fn debug_program(attempt: &mut Attempt, debugger: &[Text]) -> Result<Verdict> {
    attempt.run_steps(When::Before, true);
    if !attempt.steps_passed() {
        let steps = attempt.record.steps.iter();
        bail!(
            steps
                .flat_map(|step| verdict::steps::of_step(step).reasons)
                .collect::<Vec<_>>()
                .join("\n  ")
        );
    }
    frameworks::prepare(attempt.test)?;
    let context = PlanContext {
        provisional: false,
        debug_mode: DebugMode::StartUnder(debugger),
        ..attempt.context.clone()
    };
    let launch = Plan::new(attempt.test, context)?.invocation.launch;
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.arguments[1..])
        .env_clear()
        .envs(&launch.variables)
        .current_dir(&launch.directory);
    let status = in_foreground(&mut command);
    tree::signal_descendants(&[Signal::KILL]);
    attempt.run_steps(When::After, false);
    Ok(Verdict { status: status?, ..Verdict::passed() })
}
