//! What the commands for people share.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::progress::progress;
use crate::ctest::{self, Call, Test};
use crate::report::Entry;
use crate::spec::Errand;

#[derive(clap::Args)]
pub struct Tree {
    /// The build tree, as for ctest
    #[arg(long, value_name = "DIR", default_value = ".")]
    test_dir: PathBuf,
    /// The build configuration, under a multi-config generator
    #[arg(short = 'C', long)]
    pub config: Option<String>,
}

impl Tree {
    pub fn tests(&self) -> Result<Vec<Test>> {
        ctest::tests(&self.test_dir, self.config.as_deref())
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        let tests = self.tests()?;
        let plain = tests.iter().filter(|test| test.call().is_none()).count();
        if plain > 0 {
            _ = writeln!(
                io::stderr(),
                "proctor: not covered, as plain add_test leaves no record: {plain} of {} tests",
                tests.len()
            );
        }
        Ok(progress(&tests).filter_map(Entry::of).collect())
    }

    /// `name` is a test's, or a spec's path.
    pub fn find(&self, name: &str) -> Result<(Call, Errand)> {
        let call = match name.ends_with(".json") && Path::new(name).is_file() {
            true => Call { spec: name.into(), config: self.config.clone(), ..Call::default() },
            false => ctest::find(&self.tests()?, name)?,
        };
        let errand = call.case.clone().map_or(Errand::Whole, Errand::Case);
        Ok((call, errand))
    }
}

pub fn wants_colour() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stdout().is_terminal()
        && !is_dumb
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

pub fn complain(error: &anyhow::Error) {
    _ = writeln!(io::stderr(), "proctor: {error:#}");
}
