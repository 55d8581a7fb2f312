//! `proctor hook`: what ctest runs while it reads its test files.

use std::path::PathBuf;

use anyhow::Result;

use super::common::print;
use crate::ctest::hook;
use crate::ctest::stub::Mode;
use crate::verdict::Status;

#[derive(clap::Subcommand)]
pub enum Arguments {
    Start {
        mode: Mode,
        ctest_version: String,
        #[arg(long)]
        config: String,
        #[arg(long)]
        owner: Option<i32>,
    },
    Answer {
        run: PathBuf,
    },
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    print(match arguments {
        Arguments::Start { mode, ctest_version, config, owner } => {
            hook::start(*mode, ctest_version, config, *owner)?
        }
        Arguments::Answer { run } => hook::answer(run)?,
    })?;
    Ok(Status::Code(0))
}
