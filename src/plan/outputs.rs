//! `OUTPUTS`: which files Proctor may delete before a run, and must find after it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use super::Filler;
use crate::files;
use crate::spec::Loaded;

#[derive(Debug)]
pub enum Output {
    /// With every link above it resolved, and known to lie in the build tree.
    File(PathBuf),
    /// Inside an output directory, where it may be a directory or a glob too.
    Private { directory: PathBuf, relative: PathBuf, glob: Option<Pattern> },
}

pub fn plan(test: &Loaded, filler: &mut Filler) -> Result<Vec<Output>> {
    let (tree, output_dir) = (files::resolve(&test.build_dir), filler.placeholders.output_dir());
    let output = |path: PathBuf| {
        let shown = path.display();
        if let Some(directory) = &output_dir
            && super::is_written_inside(&path, directory)
            && (test.spec.validates.is_none()
                || files::resolve_entry(&path).starts_with(files::resolve(directory)))
        {
            let relative: PathBuf = path.strip_prefix(directory)?.components().collect();
            ensure!(
                relative != Path::new(""),
                "<OUTPUT_DIR> always exists; for any file in it write <OUTPUT_DIR>/*"
            );
            let glob =
                relative.to_str().filter(|text| text.contains(['*', '?', '['])).map(Pattern::new);
            let glob = glob
                .transpose()
                .with_context(|| format!("the output {shown} is not a valid glob"))?;
            return Ok(Output::Private { directory: directory.clone(), relative, glob });
        }
        let real = files::resolve_entry(&path);
        let inside = real.strip_prefix(&tree).ok().with_context(|| {
            format!("the output {shown} is or leads outside the build tree, where Proctor deletes nothing; write it to <OUTPUT_DIR>")
        })?;
        ensure!(
            !inside.to_string_lossy().contains(['*', '?']),
            "the output {shown} is a glob, which works only inside <OUTPUT_DIR>"
        );
        Ok(Output::File(real))
    };
    filler.paths(&test.spec.outputs)?.into_iter().map(output).collect()
}

impl Output {
    /// The directory entries that answer to it now.
    pub fn entries(&self) -> Vec<PathBuf> {
        let path = self.path();
        match self {
            _ if path.symlink_metadata().is_ok() => vec![path],
            Self::Private { directory, glob: Some(glob), .. } => {
                let options =
                    MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
                let matches = |path: &Path| {
                    path.strip_prefix(directory)
                        .is_ok_and(|rest| glob.matches_with(&rest.to_string_lossy(), options))
                };
                let all = WalkDir::new(directory).min_depth(1).into_iter().flatten();
                all.map(walkdir::DirEntry::into_path).filter(|path| matches(path)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::File(path) => path.clone(),
            Self::Private { directory, relative, .. } => directory.join(relative),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}
