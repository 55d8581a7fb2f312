//! `proctor install-tests`: what `proctor_install_tests` runs, when CMake configures and installs.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::install::{self, InstallRequest};
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    request: PathBuf,
    /// Where to put the tests. Without it they are only checked
    #[arg(requires = "destination")]
    stage: Option<PathBuf>,
    /// Where they will go from there
    destination: Option<PathBuf>,
    #[arg(long)]
    config: Option<String>,
}

pub fn main(Arguments { request, stage, destination, config }: &Arguments) -> Result<Status> {
    let request = InstallRequest::read(request)?;
    let warnings = match stage.as_ref().zip(destination.as_ref()) {
        Some((stage, destination)) => {
            install::stage(&request, config.as_deref(), stage, destination)?
        }
        None => install::check(&request).map(|()| Vec::new())?,
    };
    warnings.iter().for_each(|warning| _ = writeln!(std::io::stderr(), "proctor: {warning}"));
    Ok(Status::Code(0))
}
