//! `proctor ctest`: runs the real ctest with the hook in its tree.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::arguments::CTestArguments;
use super::failed_tests::{failed_since, renumber_failed_tests};
use super::injection::Injection;
use super::last_run::LastRun;
use super::listing::{self, cached_ctest};
use super::partition::{Part, Partition};
use super::run_directory::RunDirectory;
use super::test_files::ensure_build_tree;
use crate::files;
use crate::os::{Ending, ProcessIdentity, proxy};
use crate::record::seconds;
use crate::text::Text;

const NO_CTEST: &str = "cannot run ctest; put it on PATH";

pub struct CTest {
    program: PathBuf,
    words: Vec<Text>,
    /// Added to its environment.
    variables: Vec<(&'static str, Text)>,
}

impl CTest {
    /// The ctest that the user would get by typing the same, or else the tree's own.
    pub fn new(words: Vec<Text>, variables: Vec<(&'static str, Text)>) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path =
            std::env::split_paths(&path).any(|entry| files::is_executable(&entry.join("ctest")));
        let directory = CTestArguments::new(&words).test_dir().unwrap_or_else(|| ".".into());
        let cached = (!is_on_path).then(|| cached_ctest(&files::resolve(directory.path())));
        Self { program: cached.flatten().unwrap_or_else(|| "ctest".into()), words, variables }
    }

    fn command(&self, first: &[Text]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(first).args(&self.words).envs(self.variables.iter().cloned());
        command
    }

    /// If it is to run no test, it replaces this process.
    pub fn run(&self, part: Option<Part>) -> Result<(Ending, RunDirectory)> {
        if CTestArguments::new(&self.words).runs_no_test() {
            ensure!(
                part.is_none(),
                "--partition is for a run, and ctest would list all tests; leave it out"
            );
            return Err(self.command(&[]).exec()).context(NO_CTEST);
        }
        let directory = self.directory()?;
        ensure_build_tree(&directory)?;
        let directory = files::resolve(&std::path::absolute(directory)?);
        let owner = ProcessIdentity::of(std::process::id() as i32).context("cannot read /proc")?;
        let run = RunDirectory::of(&directory, owner);
        run.create().context("run in a copy of the tree that you can write to")?;
        let arguments = CTestArguments::new(&self.words);
        LastRun::forget(&directory);
        ensure!(
            part.is_none() || !arguments.picks_by_number(),
            "--partition changes the tests' numbers, so it cannot go with -I or --rerun-failed"
        );
        let partition = part.map(|part| self.split(part, &run)).transpose()?;
        // A preset may name a configuration, and with it other tests.
        if arguments.reruns_failed() && !arguments.has_preset() {
            let config = arguments.config().map(|config| config.to_string());
            for name in renumber_failed_tests(&directory, config.as_deref())? {
                eprintln!("proctor: {name} failed in the last run, and is no longer a test");
            }
        }
        let injection = Injection::new(&directory, &run)?;
        let (started, by_files) = (seconds(SystemTime::now()), run.path().metadata()?.modified()?);
        let ending = proxy::run_forwarding_signals(self.command(&[]).envs([injection.variable()]));
        let has_failed = !matches!(ending, Ok(Ending::Exited(0)));
        let failed = if has_failed { failed_since(&directory, by_files) } else { Vec::new() };
        let last = LastRun { started, ended: seconds(SystemTime::now()), partition, failed };
        if let Err(error) = last.store(&directory) {
            eprintln!("proctor: {error:#}");
        }
        if last.partition.is_some() && has_failed {
            // For a later `ctest --rerun-failed`, which sees all tests.
            let config = arguments.config().map(|config| config.to_string());
            _ = renumber_failed_tests(&directory, config.as_deref());
        }
        Ok((ending.context(NO_CTEST)?, run))
    }

    /// Splits the tests that the other arguments select.
    fn split(&self, part: Part, run: &RunDirectory) -> Result<Partition> {
        let output = self.command(&["--show-only=json-v1".into()]).stdin(Stdio::null()).output();
        let partition = Partition::new(part, &listing::parse(&output.context(NO_CTEST)?)?);
        std::fs::write(run.other_parts(), partition.script())?;
        Ok(partition)
    }

    /// Where ctest will look for tests.
    fn directory(&self) -> Result<PathBuf> {
        let arguments = CTestArguments::new(&self.words);
        if !arguments.has_preset() {
            return Ok(arguments.test_dir().unwrap_or_else(|| ".".into()).path().into());
        }
        // Only ctest can expand a preset. Its log has the answer even if the preset is quiet.
        let log = tempfile::NamedTempFile::new()?;
        let mut listing = self.command(&["-N".into(), "-O".into(), Text::new(log.path())]);
        let output = listing.stdin(Stdio::null()).output().context(NO_CTEST)?;
        let said = [std::fs::read(log.path())?, output.stdout].concat();
        let mut lines = said.split(|&byte| byte == b'\n');
        match lines.find_map(|line| line.strip_prefix(b"Test project ")) {
            Some(directory) => Ok(Text::from_bytes(directory).path().into()),
            None => bail!(
                "ctest cannot use the preset: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ),
        }
    }
}
