//! `proctor lint`.

use std::path::PathBuf;

use anyhow::Result;

use super::common::{print_error, print_json, print_styled};
use super::progress::progress;
use crate::lint::{self, Finding};
use crate::verdict::Status;
use crate::{ctest, listfile};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if clean, 1 on findings and 2 on an error.\n\nExamples:\n  proctor lint .\n  proctor lint build --allow no-labels"
)]
pub struct Arguments {
    /// CMake files, source directories or build trees
    #[arg(required_unless_present = "test_dir")]
    paths: Vec<PathBuf>,
    /// One more build tree
    #[arg(long, value_name = "DIR")]
    test_dir: Option<PathBuf>,
    /// The build configuration, under a multi-config generator
    #[arg(short = 'C', long)]
    config: Option<String>,
    /// Silence a rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = lint::RULES)]
    allow: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let mut results = Vec::new();
    for path in arguments.paths.iter().chain(&arguments.test_dir) {
        let is_tree = ctest::is_build_tree(path) || Some(path) == arguments.test_dir.as_ref();
        if is_tree {
            results.push(lint::check_tree(path, arguments.config.as_deref()));
        }
        if !is_tree || path.join("CMakeLists.txt").exists() {
            let files = listfile::find(path)?;
            results.extend(progress(&files).map(|file| lint::check_file(file)));
        }
    }
    let is_broken = results.iter().any(Result::is_err);
    let mut findings: Vec<_> = results
        .into_iter()
        .filter_map(|result| result.inspect_err(print_error).ok())
        .flatten()
        .collect();
    findings.retain(|finding| !arguments.allow.iter().any(|rule| rule == finding.rule));

    if arguments.json {
        print_json(&findings)?
    } else {
        print_styled(&findings.iter().map(Finding::render).collect::<String>())?
    }
    Ok(Status::Code(if is_broken { 2 } else { (!findings.is_empty()).into() }))
}
