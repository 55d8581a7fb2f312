//! `COMPARE`: a file against its reference.

mod comparison;
mod json;
mod json_reader;
mod number;
mod text;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::files;
use crate::frameworks::events::{self, Event};
use crate::frameworks::{Case, CaseOutcome, CaseResult};
use comparison::{Difference, LIMIT_MIB};

pub use comparison::Comparison;
pub use number::Tolerance;

/// A NUL this near its start makes a file binary.
const SNIFFED: u64 = 8 << 10;

impl Comparison<'_> {
    /// Tells `out` and the events file, and returns whether the files agree.
    pub fn report(&self, out: &mut impl Write, events: Option<&Path>) -> Result<bool> {
        let result = self.compare_or_update(out);
        let case = Case::named(&format!("comparing with {}", self.expected.display()));
        let event = match &result {
            Err(error) => Event::Unusable { why: format!("{error:#}") },
            Ok(summary) => Event::Result(CaseResult {
                case,
                outcome: if summary.is_some() { CaseOutcome::Failed } else { CaseOutcome::Passed },
                summary: summary.clone().unwrap_or_default(),
                detail: String::new(),
            }),
        };
        if let Some(file) = events {
            events::write(file, [event, Event::Finished])?;
        }
        Ok(result?.is_none())
    }

    /// Returns the summary of a difference that stands.
    fn compare_or_update(&self, out: &mut impl Write) -> Result<Option<String>> {
        let (actual, expected) = (self.actual.display(), self.expected.display());
        ensure!(
            files::resolve(self.actual) != files::resolve(self.expected),
            "{actual} would be compared with itself"
        );
        check_size(self.actual).with_context(|| format!("cannot read {actual}"))?;
        if self.expected.exists() || !self.update {
            check_size(self.expected).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    anyhow!("there is no reference {expected}; PROCTOR_UPDATE=1 writes it")
                }
                _ => anyhow!("cannot read {expected}: {error}"),
            })?;
            match self.difference() {
                Ok(None) => return Ok(None),
                Ok(Some(Difference { summary, detail })) if !self.update => {
                    _ = out.write_all(detail.as_bytes());
                    return Ok(Some(summary));
                }
                Err(error) if !self.update => return Err(error),
                _ => {}
            }
        }
        self.rewrite().with_context(|| format!("cannot update {expected}"))?;
        _ = writeln!(out, "proctor: updated {expected}");
        Ok(None)
    }

    fn is_json(&self) -> bool {
        [self.actual, self.expected]
            .iter()
            .any(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")))
    }

    fn difference(&self) -> Result<Option<Difference>> {
        let Some(offset) =
            files::first_difference(File::open(self.actual)?, File::open(self.expected)?)?
        else {
            // Two copies of one truncated file agree, and are still no result.
            return if self.is_json() { json::check(self.actual).map(|()| None) } else { Ok(None) };
        };
        if is_binary(self.actual)? || is_binary(self.expected)? {
            let sizes = (self.actual.metadata()?.len(), self.expected.metadata()?.len());
            let hint = if start(self.expected)?.starts_with(b"\xff\xfe") {
                "; if the reference is UTF-16 text, save it as UTF-8"
            } else {
                ""
            };
            let summary = format!(
                "the files differ at offset {offset}, and have {} and {} bytes{hint}",
                sizes.0, sizes.1
            );
            return Ok(Some(Difference { summary, detail: String::new() }));
        }
        if self.is_json() { json::compare(self) } else { Ok(text::compare(self)?) }
    }

    fn rewrite(&self) -> Result<()> {
        if self.is_json() {
            json::check(self.actual)?;
        }
        Ok(files::rewrite(self.expected, &mut File::open(self.actual)?)?)
    }
}

fn check_size(path: &Path) -> io::Result<()> {
    match path.metadata()? {
        file if !file.is_file() => Err(io::Error::other("it is not a regular file")),
        file if file.len() > LIMIT_MIB << 20 => {
            Err(io::Error::other(format!("it is larger than the limit of {LIMIT_MIB} MiB")))
        }
        _ => Ok(()),
    }
}

fn start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(SNIFFED).read_to_end(&mut start).map(|_| start)
}

fn is_binary(path: &Path) -> io::Result<bool> {
    Ok(start(path)?.contains(&0))
}
