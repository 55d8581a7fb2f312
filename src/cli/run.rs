//! `proctor run`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::launcher::valgrind;
use crate::run::{self, Request};
use crate::spec::{Errand, Layout};
use crate::text::Text;
use crate::validate::Checkers;
use crate::validate::pytest::shared;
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

#[derive(clap::Args)]
#[command(after_help = "Example:\n  proctor run build/proctor/ring/proctor-spec.json")]
pub struct Run {
    #[command(flatten)]
    test: Arguments,
    #[arg(long, hide = true, value_parser = case_key)]
    case: Option<String>,
    #[arg(long, hide = true)]
    stop: bool,
}

fn case_key(key: &str) -> Result<String, &'static str> {
    let is_sound = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_sound.then(|| key.into()).ok_or("a case's key is letters and digits")
}

pub fn main(Run { test, case, stop }: &Run) -> Result<Status> {
    let tool = test.tool()?;
    if *stop {
        return run::stop(&Layout::of(&test.spec), test.config.as_deref());
    }
    if let Some((text, status)) = case
        .as_ref()
        .and_then(|key| shared::take_result(&Layout::of(&test.spec), test.config.as_deref(), key))
    {
        _ = std::io::stdout().write_all(text.as_bytes());
        return Ok(status);
    }
    let errand = case.clone().map_or(Errand::Whole, Errand::Case);
    let request = Request {
        spec: &test.spec,
        config: test.config.as_deref(),
        errand,
        tool: &tool,
        framework: &Checkers,
        debugging: None,
    };
    Ok(run::run(&request)?.status)
}
