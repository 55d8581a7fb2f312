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
#[group(id = "test")]
pub struct Arguments {
    /// The test's JSON spec
    pub spec: PathBuf,
    /// The build configuration, under a multi-config generator
    #[arg(short = 'C', long)]
    pub config: Option<String>,
    #[arg(last = true, hide = true)]
    tool: Vec<OsString>,
}

impl Arguments {
    /// The valgrind that was put on this process. If it is still on, this starts afresh without it.
    pub fn tool(&self) -> Result<Vec<Text>> {
        match valgrind::enclosing_command().filter(|_| self.tool.is_empty()) {
            Some(valgrind) => {
                Err(valgrind::step_out(&valgrind)).context("cannot hand valgrind on to the program")
            }
            None => Ok(self.tool.iter().map(Text::new).collect()),
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let tool = arguments.tool()?;
    let request = Request {
        spec: &arguments.spec,
        config: arguments.config.as_deref(),
        tool: &tool,
        framework: &Pytest,
    };
    Ok(run::run(&request)?.status)
}
