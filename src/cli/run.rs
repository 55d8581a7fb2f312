//! `proctor run`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::frameworks;
use crate::launcher::valgrind;
use crate::run::{self, RunRequest};
use crate::spec::{Layout, RunMode};
use crate::text::Text;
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
    /// The valgrind command that belongs on the program. If this process itself runs under
    /// valgrind, it restarts outside it and does not return.
    pub fn tool(&self) -> Result<Vec<Text>> {
        match valgrind::enclosing_command().filter(|_| self.tool.is_empty()) {
            Some(valgrind) => Err(valgrind::restart_outside(&valgrind))
                .context("cannot move valgrind from Proctor to the test's program"),
            None => Ok(self.tool.iter().map(Text::new).collect()),
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  proctor run build/proctor/ring/proctor-spec.json")]
pub struct RunArguments {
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

pub fn main(RunArguments { test, case, stop }: &RunArguments) -> Result<Status> {
    let tool = test.tool()?;
    if *stop {
        return run::stop(&Layout::of(&test.spec), test.config.as_deref());
    }
    if let Some((text, status)) = case.as_ref().and_then(|key| {
        frameworks::take_result(&Layout::of(&test.spec), test.config.as_deref(), key)
    }) {
        _ = std::io::stdout().write_all(text.as_bytes());
        return Ok(status);
    }
    let mode = case.clone().map_or(RunMode::Whole, RunMode::Case);
    let request = RunRequest {
        spec: &test.spec,
        config: test.config.as_deref(),
        mode,
        tool: &tool,
        debugging: None,
    };
    Ok(run::run(&request)?.status)
}
