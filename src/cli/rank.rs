//! `proctor rank`: what an MPI launcher starts, once for each rank.

use anyhow::Result;

use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    test: super::run::Arguments,
    #[arg(long)]
    run: String,
}

pub fn main(Arguments { test, run }: &Arguments) -> Result<Status> {
    crate::run::run_rank(&test.spec, test.config.as_deref(), run, &test.tool()?)
}
