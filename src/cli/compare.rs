//! `proctor compare`: the command that `COMPARE` stands for.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::compare::{Comparison, Tolerance};
use crate::pattern::{Dialect, LineFilter};
use crate::text::Text;
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    actual: PathBuf,
    expected: PathBuf,
    #[arg(long)]
    relative: Option<f64>,
    #[arg(long)]
    absolute: Option<f64>,
    #[arg(long)]
    ignore: Vec<OsString>,
    #[arg(long, default_value = "cmake")]
    syntax: Dialect,
    #[arg(long)]
    update: bool,
    #[arg(long)]
    events: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let Arguments { actual, expected, relative, absolute, .. } = arguments;
    let tolerance =
        Tolerance { relative: relative.unwrap_or(0.0), absolute: absolute.unwrap_or(0.0) };
    let comparison = Comparison {
        actual,
        expected,
        tolerance: relative.or(*absolute).map(|_| tolerance),
        ignore: LineFilter::new(
            &arguments.ignore.iter().map(Text::new).collect::<Vec<_>>(),
            arguments.syntax,
        )?,
        update: arguments.update,
    };
    let agree = comparison.report(&mut std::io::stdout(), arguments.events.as_deref())?;
    Ok(Status::Code((!agree).into()))
}
