//! `proctor discover`: prints the CTest script that registers a test's cases.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::frameworks::{CaseList, registration};
use crate::os::host;
use crate::plan;
use crate::run::{self, RunRequest};
use crate::spec::{self, Layout, RunMode};
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    spec: PathBuf,
    #[arg(short = 'C', long)]
    config: Option<String>,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let config = arguments.config.as_deref();
    let test = spec::load(&Layout::of(&arguments.spec), config)?;
    let request = RunRequest {
        spec: &arguments.spec,
        config,
        mode: RunMode::Collect,
        tool: &[],
        debugging: None,
    };
    let list = if plan::is_disabled(&test.spec)? {
        CaseList::default()
    } else if let Some(current) = CaseList::read_if_current(&test) {
        current
    } else {
        CaseList::clear_collection(&test)?;
        run::run(&request)?;
        CaseList::from_collection(&test)?
    };
    std::io::stdout().write_all(&registration::script(&list, &test, &host::own_executable()?))?;
    Ok(Status::Code(0))
}
