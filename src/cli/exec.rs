//! `proctor exec`: stands between a launcher and the program, and gives only the program its preload.

use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::supervise::sys;
use crate::text::Text;
use crate::verdict::Status;
use crate::{env, plan, preload};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long)]
    variable: OsString,
    #[arg(long)]
    preload: Vec<OsString>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn main(arguments: Arguments) -> Result<Status> {
    let mut variables = env::inherited();
    let variable = Text(arguments.variable);
    let ours = preload::ld_preload(&arguments.preload.into_iter().map(Text).collect::<Vec<_>>())?;
    // The launcher may have added a library of its own, as stdbuf and fakeroot do.
    let theirs = variables
        .remove(&variable)
        .filter(|theirs| variable.0 == "LD_PRELOAD" && !theirs.is_empty());
    variables.insert(variable, Text::join([ours].into_iter().chain(theirs), ":"));

    let command = arguments.command.into_iter().map(Text).collect();
    let launch = plan::launch(command, variables, std::env::current_dir()?)?;
    Err(sys::exec(&launch)).with_context(|| format!("cannot run {}", launch.program.display()))
}
