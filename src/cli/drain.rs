//! `proctor drain`: goes on reading the output of processes that a test has kept.

use anyhow::Result;

use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    limit: u64,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    crate::run::drain(arguments.limit)?;
    Ok(Status::Code(0))
}
