//! `proctor remove`: the command of a rocprofiler cleanup test.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::files;
use crate::verdict::Status;

#[derive(clap::Args)]
pub struct Arguments {
    build_tree: PathBuf,
    directories: Vec<PathBuf>,
}

pub fn main(Arguments { build_tree, directories }: &Arguments) -> Result<Status> {
    let tree = files::resolve(build_tree);
    for directory in directories {
        let (real, shown) = (files::resolve_entry(directory), directory.display());
        ensure!(
            real.starts_with(&tree) && real != tree,
            "{shown} is or leads outside the build tree, where Proctor deletes nothing"
        );
        files::remove_tree(&real).with_context(|| format!("cannot remove {shown}"))?;
    }
    Ok(Status::Code(0))
}
