//! `proctor report`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::common::{BuildTree, print_json, print_styled};
use crate::verdict::Status;
use crate::{files, report};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  proctor report --test-dir build\n  proctor report --html report.html"
)]
pub struct Arguments {
    #[command(flatten)]
    tree: BuildTree,
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let mut entries = arguments.tree.entries()?;
    report::keep_last_run(&mut entries);
    if let Some(path) = &arguments.html {
        let page = report::page(&entries)?;
        let is_special = path.exists() && !path.is_file();
        let written = if is_special {
            std::fs::write(path, page)
        } else {
            files::write_atomically(&files::resolve(path), page.as_bytes())
        };
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    if arguments.json {
        print_json(&entries)?
    } else {
        print_styled(&report::summary(&entries))?
    }
    Ok(Status::Code(0))
}
