//! `proctor unpack`: writes a project's specs for CMake, which would take twice as long.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::files;
use crate::text::Text;
use crate::verdict::Status;

/// It stands before each path and before each content. JSON cannot hold it.
const SEPARATOR: u8 = 0x1e;
/// Making directories is mostly waiting, on a parallel file system even more.
const WRITERS: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    bundle: PathBuf,
}

pub fn main(Arguments { bundle }: &Arguments) -> Result<Status> {
    let content = fs::read(bundle).with_context(|| format!("cannot read {}", bundle.display()))?;
    let fields: Vec<&[u8]> = content.split(|&byte| byte == SEPARATOR).skip(1).collect();
    let (specs, []) = fields.as_chunks::<2>() else { bail!("{} is cut short", bundle.display()) };
    let write_all = |specs: &[[&[u8]; 2]]| {
        specs.iter().try_for_each(|[path, content]| {
            let path = Text::from_bytes(*path);
            files::update(path.path(), content).with_context(|| format!("cannot write {path}"))
        })
    };
    std::thread::scope(|scope| {
        let shares = specs.chunks(specs.len().div_ceil(WRITERS).max(1));
        let writers: Vec<_> = shares.map(|share| scope.spawn(|| write_all(share))).collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().ok().context("a writer panicked")?)
    })?;
    Ok(Status::Code(0))
}
