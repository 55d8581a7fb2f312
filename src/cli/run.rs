//! `proctor run`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::launcher::valgrind;
use crate::run::{self, Request};
use crate::text::Text;
use crate::validate::Pytest;
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    /// The test's JSON spec
    spec: PathBuf,
    /// The build configuration, under a multi-config generator
    #[arg(short = 'C', long)]
    config: Option<String>,
    #[arg(last = true, hide = true)]
    tool: Vec<OsString>,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    if arguments.tool.is_empty()
        && let Some(valgrind) = valgrind::enclosing_command()
    {
        return Err(valgrind::step_out(&valgrind))
            .context("cannot hand valgrind on to the program");
    }
    let tool: Vec<Text> = arguments.tool.iter().map(Text::new).collect();
    let request = Request {
        spec: &arguments.spec,
        config: arguments.config.as_deref(),
        tool: &tool,
        framework: &Pytest,
    };
    Ok(run::run(&request)?.status)
}
