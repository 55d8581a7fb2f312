//! From a spec and the inherited environment to exactly what will be launched.
//!
//! Everything is checked here, once; nothing that uses a [`Plan`] checks it again.

mod command;
mod environment;
mod expectations;
mod outputs;
mod placeholder;
mod producers;
mod pytest;
mod settings;

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::env::secret::Secrets;
use crate::env::{Environment, Variables, typed};
use crate::files::{self, Missing};
use crate::spec::{Loaded, given};
use crate::text::Text;
use crate::verdict::{Cases, Expectations};
use placeholder::Placeholders;

pub use command::{Invocation, find_program, launch};
pub use expectations::Timing;
pub use outputs::Output;
pub use producers::{Disabled, Producers, producers};
pub use settings::{Echo, Settings};

/// What a plan depends on besides the spec.
pub struct Surroundings<'a> {
    pub shell: Variables,
    pub producers: &'a Producers,
    /// A tool that was put on Proctor and belongs on the program.
    pub tool: &'a [Text],
}

#[derive(Debug)]
pub struct Plan {
    pub invocation: Invocation,
    pub environment: Environment,
    pub secrets: Secrets,
    pub settings: Settings,
    pub streams: Streams,
    /// What `<OUTPUT_DIR>` means: the producer's, in a validate test.
    pub output_dir: Option<PathBuf>,
    pub outputs: Vec<Output>,
    /// The `SKIP_UNLESS_EXISTS` paths that do not exist.
    pub absent: Absent,
    /// The producers' logs that the test reads.
    pub logs_read: Vec<PathBuf>,
    pub expectations: Expectations,
    pub timing: Timing,
}

#[derive(Debug)]
pub struct Streams {
    pub stdin: PathBuf,
    pub stdout: Option<PathBuf>,
    pub stderr: Option<PathBuf>,
}

/// Paths without which the test is skipped. As an error: the program or a preload is among them.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a path that the test needs does not exist")]
pub struct Absent(pub Vec<PathBuf>);

/// A test framework whose own results count toward the verdict.
pub trait Framework {
    /// Puts in place what the planned command needs.
    fn prepare(&self, test: &Loaded) -> Result<()>;
    /// None for a test that does not use the framework.
    fn cases(&self, test: &Loaded) -> Result<Option<Cases>>;
}

impl Plan {
    pub fn new(test: &Loaded, surroundings: Surroundings) -> Result<Self> {
        let spec = &test.spec;
        let mut placeholders = Placeholders::new(test, surroundings.producers);
        let (mut environment, directory) =
            environment::merge(test, &surroundings.shell, &mut placeholders)?;
        let settings = Settings::read(&mut environment, &surroundings.shell)?;
        let timing = Timing::of(spec)?;

        let mut filler = Filler { placeholders, environment, directory };
        let command =
            pytest::command(test, &mut filler)?.map_or_else(|| filler.all(&spec.command), Ok)?;
        let streams = Streams::of(test, &mut filler)?;
        let outputs = outputs::plan(test, &mut filler)?;
        let mut absent = filler.paths(&spec.skip_unless_exists)?;
        absent.retain(|path| !path.exists());
        let absent = Absent(absent);

        let wrapper = [surroundings.tool, &settings.wrapper].concat();
        let invocation = Invocation::new(test, command, &wrapper, &mut filler);
        let Filler { placeholders, environment, .. } = filler;
        let secrets = Secrets::of(
            &environment,
            &placeholders.variables_read,
            invocation.as_ref().map_or(&[], |invocation| &invocation.words),
        );
        let expectations = expectations::of(
            spec,
            &timing,
            invocation.as_ref().is_ok_and(Invocation::is_preloaded),
        )?;
        let invocation = invocation.map_err(|error| match error.downcast_ref::<Missing>() {
            Some(missing) if absent.0.iter().any(|path| missing.path.starts_with(path)) => {
                absent.clone().into()
            }
            _ => error,
        })?;

        let output_dir = placeholders.output_dir();
        let logs_read = placeholders.logs_read;
        Ok(Self {
            invocation,
            environment,
            secrets,
            settings,
            streams,
            output_dir,
            outputs,
            absent,
            logs_read,
            expectations,
            timing,
        })
    }
}

/// Fills placeholders once the environment is merged.
struct Filler<'a> {
    placeholders: Placeholders<'a>,
    environment: Environment,
    directory: PathBuf,
}

impl Filler<'_> {
    fn text(&mut self, text: &Text) -> Result<Text> {
        let filled = self
            .placeholders
            .fill(text, &mut |name| self.environment.consult(name).value.clone())?;
        Ok(filled.text)
    }

    fn all(&mut self, texts: &[Text]) -> Result<Vec<Text>> {
        texts.iter().map(|text| self.text(text)).collect()
    }

    /// Relative paths start at the working directory.
    fn paths<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>) -> Result<Vec<PathBuf>> {
        let texts = texts.into_iter().filter(|text| !text.is_empty());
        texts.map(|text| self.text(text).map(|path| self.directory.join(path.path()))).collect()
    }
}

impl Streams {
    fn of(test: &Loaded, filler: &mut Filler) -> Result<Self> {
        let mut path = |named| anyhow::Ok(filler.paths(given(named))?.pop());
        let stdin = path(&test.spec.stdin_file)?.unwrap_or_else(|| "/dev/null".into());
        let (stdout, stderr) = (path(&test.spec.stdout_file)?, path(&test.spec.stderr_file)?);
        let is_device =
            |file: &Path| file.metadata().is_ok_and(|file| file.file_type().is_char_device());
        for file in stdout.iter().chain(&stderr).filter(|file| !is_device(file)) {
            ensure!(
                files::resolve(file).starts_with(files::resolve(&test.build_dir)),
                "{} is or leads outside the build tree, where Proctor overwrites nothing; write it to <OUTPUT_DIR>",
                file.display()
            );
        }
        Ok(Self { stdin, stdout, stderr })
    }
}

fn is_written_inside(path: &Path, tree: &Path) -> bool {
    path.strip_prefix(tree).is_ok_and(|rest| !rest.iter().any(|part| part == ".."))
}

/// Reads one of the spec's scalars. An empty one is none.
fn scalar<T>(
    keyword: &str,
    value: &Option<Text>,
    parse: impl FnOnce(&Text) -> Result<T, String>,
) -> Result<Option<T>> {
    let parse = |value: &Text| {
        parse(value).map_err(|expected| anyhow!("{keyword} is \"{value}\"; expected {expected}"))
    };
    given(value).map(parse).transpose()
}

fn flag(keyword: &str, value: &Option<Text>) -> Result<bool> {
    Ok(scalar(keyword, value, typed::boolean)?.unwrap_or(false))
}

fn assignment(keyword: &str, text: &Text) -> Result<(Text, Text)> {
    let (name, value) = text
        .split_assignment()
        .with_context(|| format!("{keyword} takes NAME=value, not \"{text}\""))?;
    ensure!(
        name.0 != "LD_PRELOAD",
        "LD_PRELOAD in {keyword} would reach launchers too; use PRELOAD"
    );
    Ok((name, value))
}
