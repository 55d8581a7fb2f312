//! `proctor configure`: what the CMake package runs while CMake configures.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::common::print;
use crate::configure;
use crate::text::Text;
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    /// The journal's directory
    journal: PathBuf,
    #[command(subcommand)]
    stage: Stage,
}

#[derive(clap::Subcommand)]
enum Stage {
    Start,
    Copy { source_dir: PathBuf, binary_dir: PathBuf, files: Vec<OsString> },
    Directory { number: usize },
    Project,
}

pub fn main(Arguments { journal, stage }: &Arguments) -> Result<Status> {
    print(match stage {
        Stage::Start => configure::start(journal)?,
        Stage::Copy { source_dir, binary_dir, files } => {
            configure::copy(files.iter().map(Text::new).collect(), source_dir, binary_dir)
        }
        Stage::Directory { number } => configure::end_directory(journal, *number)?,
        Stage::Project => configure::end_project(journal)?,
    })?;
    Ok(Status::Code(0))
}
