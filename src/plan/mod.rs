//! From a spec and the inherited environment to exactly what will be launched.
//!
//! Everything is checked here, once; nothing that uses a [`Plan`] checks it again.

mod checker;
mod command;
mod condition;
mod environment;
mod expectations;
mod job;
mod outputs;
mod placeholder;
mod producers;
mod settings;
mod streams;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::env::secret::Secrets;
use crate::env::{Environment, Variable, Variables, typed};
use crate::files::Missing;
use crate::record::Grade;
use crate::spec::{Form, Loaded, given};
use crate::supervise::Signal;
use crate::text::Text;
use crate::verdict::{Expectations, Observations};
use placeholder::Placeholders;

pub use command::{Invocation, Watcher, is_gdb, launch};
pub use condition::{Condition, when};
pub use expectations::Timing;
pub use job::{Job, RANK, Seat, ranks};
pub use outputs::{Output, Place};
pub use producers::{Disabled, Producers, is_disabled, producers};
pub use settings::{Echo, Settings};
pub use streams::Streams;

/// What a plan depends on besides the spec.
#[derive(Clone)]
pub struct Surroundings<'a> {
    pub shell: Variables,
    pub producers: &'a Producers,
    /// A tool that was put on Proctor and belongs on the program.
    pub tool: &'a [Text],
    pub seat: Seat<'a>,
    /// Earlier steps have yet to run, and may make the program or its preload.
    pub rehearsal: bool,
    pub watcher: Watcher<'a>,
}

#[derive(Debug)]
pub struct Plan {
    pub invocation: Invocation,
    /// If the invocation is that of an MPI launcher.
    pub job: Option<Job>,
    /// The working directory, which may still hold `<RANK>`.
    pub directory: PathBuf,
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
    /// The file that `COMPARE` checks.
    pub compared: Option<PathBuf>,
    /// What a step or a service waits for.
    pub conditions: Vec<Condition>,
    /// What a step sends in place of running a command.
    pub signal: Option<Signal>,
    pub ctest_verdict: bool,
    /// What only `ctest_verdict` kept from being an error.
    pub warnings: Vec<String>,
    pub expectations: Expectations,
    pub timing: Timing,
}

/// Paths without which the test is skipped. As an error: the program or a preload is among them.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a path that the test needs does not exist")]
pub struct Absent(pub Vec<PathBuf>);

impl Absent {
    pub fn reasons(&self) -> Vec<String> {
        self.0.iter().map(|path| format!("{} does not exist", path.display())).collect()
    }
}

/// Checkers whose own results count toward the verdict.
pub trait Framework {
    /// Changes the test, before it is planned, by what is known of its cases.
    fn adapt(&self, test: Loaded) -> Loaded;
    /// Puts in place what the planned command needs.
    fn prepare(&self, test: &Loaded) -> Result<()>;
    /// Adds what the checker reported.
    fn observe(&self, test: &Loaded, seen: &mut Observations) -> Result<()>;
    fn conclude(&self, test: &Loaded, grade: Grade) -> Result<()>;
}

impl Plan {
    /// The command and the variables, with their secrets masked.
    pub fn shown(&self) -> (Vec<Text>, BTreeMap<String, Variable>) {
        let variables = self.environment.touched().iter().map(|(name, variable)| {
            (name.to_string(), self.secrets.hide_in_variable(name, variable))
        });
        (self.secrets.hide_in_command(&self.invocation.words), variables.collect())
    }

    pub fn new(test: &Loaded, surroundings: Surroundings) -> Result<Self> {
        let spec = &test.spec;
        let ranks = job::ranks(spec)?;
        let (rank, led) = match surroundings.seat {
            Seat::Rank { number, .. } => (Some(Text::new(number.to_string())), None),
            Seat::Lead => (ranks.map(|_| job::RANK.into()), ranks),
        };
        let mut placeholders = Placeholders::new(test, surroundings.producers, rank);
        let (mut environment, directory) =
            environment::merge(test, &surroundings.shell, &mut placeholders)?;
        if led.is_none() && !surroundings.rehearsal {
            environment::check_declared(
                spec,
                &mut environment,
                &directory,
                placeholders.output_dir().as_deref(),
            )?;
        }
        let settings = Settings::read(&mut environment, &surroundings.shell)?;
        let timing = Timing::of(spec)?;

        let mut filler = Filler { placeholders, environment, directory, warnings: Vec::new() };
        let (command, compared) = filler.command(test, &settings, surroundings.producers)?;
        let mut streams = Streams::of(test, &mut filler)?;
        let each_ranks_streams = streams.clone();
        let mut outputs = filler.paths(&spec.outputs)?;
        if let Some(ranks) = ranks {
            outputs.extend(streams.share_out(spec, ranks, surroundings.seat)?);
        }
        let outputs = outputs::plan(test, outputs, led, &filler)?;
        let needed = filler
            .paths(&spec.skip_unless_exists)?
            .into_iter()
            .flat_map(|path| job::spread(path, led));
        let absent = Absent(needed.map(|(_, path)| path).filter(|path| !path.exists()).collect());

        // COMPARE runs Proctor itself, whose defects, real or false, are not the project's.
        let tool = if spec.compare.is_empty() { surroundings.tool } else { &[] };
        let wrapper = [tool, &settings.wrapper].concat();
        let conditions = condition::all(spec, &mut filler)?;
        let stand_in = surroundings
            .rehearsal
            .then(|| Invocation::unlocated(command.clone(), filler.directory.clone()));
        let mut job = None;
        let invocation = if let Some(ranks) = led {
            // Planning a rank here finds its mistakes once, before anything is launched.
            let seat = Seat::Rank { number: 0, inherited: &Variables::new() };
            let first = Self::new(test, Surroundings { seat, ..surroundings.clone() })?.invocation;
            let (invocation, led) =
                job::launch(test, ranks, first, command, each_ranks_streams, &mut filler)?;
            job = Some(led);
            Ok(invocation)
        } else {
            let variables = surroundings.seat.variables(&mut filler.environment);
            let watcher = (surroundings.watcher, &*streams.stdin);
            Invocation::new(test, command, &wrapper, watcher, variables, &mut filler)
        };
        let invocation = invocation.or_else(|error| stand_in.ok_or(error));
        let Filler { placeholders, environment, mut warnings, directory } = filler;
        let secrets = Secrets::of(
            &environment,
            &placeholders.variables_read,
            invocation.as_ref().map_or(&[], |invocation| &invocation.words),
        );
        let expectations = expectations::of(
            spec,
            &timing,
            invocation.as_ref().is_ok_and(Invocation::is_preloaded),
            &mut warnings,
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
            job,
            directory,
            environment,
            secrets,
            settings,
            streams,
            output_dir,
            outputs,
            absent,
            logs_read,
            compared,
            conditions,
            signal: scalar("SIGNAL", &spec.signal, typed::word)?,
            warnings,
            ctest_verdict: spec.ctest_verdict,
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
    warnings: Vec<String>,
}

impl Filler<'_> {
    /// The test's own words, and the file that `COMPARE` checks.
    fn command(
        &mut self,
        test: &Loaded,
        settings: &Settings,
        producers: &Producers,
    ) -> Result<(Vec<Text>, Option<PathBuf>)> {
        let spec = &test.spec;
        Ok(match spec.form()? {
            Form::Command => {
                let mut command = self.all(&spec.command)?;
                if given(&spec.ranks).is_some() && !command.is_empty() {
                    command.splice(1..1, spec.mpiexec_postflags.iter().cloned());
                }
                (command, None)
            }
            Form::Pytest => (checker::pytest(test, self)?, None),
            Form::Compare => {
                let (command, actual) = checker::compare(test, settings, producers, self)?;
                (command, Some(actual))
            }
        })
    }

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
