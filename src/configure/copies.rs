//! `COPY`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::call::Call;
use super::directory::Directory;
use super::findings::Report;
use crate::files;
use crate::text::Text;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StagedFile {
    pub written: Text,
    pub from: PathBuf,
    pub to: PathBuf,
}

/// A relative path keeps its directories. Any other file lands in the binary directory itself.
pub fn of(call: &Call, directory: &Directory) -> Vec<StagedFile> {
    let staged = |written: Text| {
        let from = files::normalize(&directory.settings().source_dir.path().join(written.path()));
        let relative = files::normalize(written.path());
        let name = match relative.is_absolute() || relative.starts_with("..") {
            true => from.file_name().unwrap_or_default().into(),
            false => relative,
        };
        StagedFile { written, to: directory.binary_dir().path().join(name), from }
    };
    call.elements("COPY").into_iter().map(staged).collect()
}

/// The source of each file that has been staged.
#[derive(Default)]
pub struct Sources(HashMap<PathBuf, PathBuf>);

impl Sources {
    pub fn check(&mut self, call: &Call, directory: &Directory, report: &mut Report) {
        for StagedFile { written, from, to } in of(call, directory) {
            if !from.exists() || from.is_dir() {
                let problem = format!(
                    "COPY takes files that exist when CMake runs, and {} is not one",
                    from.display()
                );
                report.refuse(&written, problem);
            } else if let Some(rival) = self.0.get(&to).filter(|rival| **rival != from) {
                let [rival, from, to] = [rival, &from, &to].map(|path| path.display());
                report.error(
                    written,
                    format!("COPY would stage both {rival} and {from} as {to}; rename one"),
                );
            } else if from != to {
                self.0.insert(to, from);
            }
        }
    }
}
