//! Proctor's own run-time settings.

use anyhow::Result;

use super::values::scalar;
use crate::env::{Environment, Origin, Variable, Variables, typed};
use crate::keywords::values::{self, Crashes};
use crate::spec::Spec;
use crate::supervise::Backtrace;
use crate::text::Text;

const DEFAULT_LOG_LIMIT: u64 = 1 << 30;

/// How much of the output CTest gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EchoMode {
    #[default]
    Bounded,
    Full,
}

#[derive(Debug)]
pub struct Settings {
    pub wrapper: Vec<Text>,
    pub echo: EchoMode,
    pub backtrace: Backtrace,
    pub log_limit: u64,
    pub update: bool,
    pub crashes: Crashes,
    /// Why the command cannot be traced, if the test itself shows that.
    pub untraceable: Option<&'static str>,
    pub memory_limit: Option<u64>,
    pub terminal: bool,
}

impl Settings {
    /// A test's own keyword goes before the setting of that name.
    pub fn read(spec: &Spec, environment: &mut Environment, shell: &Variables) -> Result<Self> {
        scalar("RETRIES", &spec.retries, values::retries)?;
        let mut source = SettingReader { environment, shell };
        let crashes = scalar("CRASHES", &spec.crashes, typed::word)?
            .or(source.read("PROCTOR_CRASHES", typed::word)?);
        let limit = scalar("MEMORY_LIMIT", &spec.memory_limit, typed::size)?;
        let may_attach = |step: &Spec| {
            let mut words =
                step.command.iter().chain(&step.launcher).chain(&step.layer.environment);
            words.any(|word| word.holds("<PID>"))
        };
        Ok(Self {
            crashes: crashes.unwrap_or_default(),
            untraceable: spec
                .steps
                .iter()
                .any(may_attach)
                .then_some("a step may attach to the command"),
            memory_limit: limit
                .or(source.read("PROCTOR_MEMORY_LIMIT", typed::size)?)
                .filter(|&it| it > 0),
            terminal: source.read("PROCTOR_TERMINAL", typed::boolean)?.unwrap_or(false)
                || spec.terminal,
            wrapper: source.read("PROCTOR_WRAPPER", words)?.unwrap_or_default(),
            echo: source.read("PROCTOR_ECHO", echo)?.unwrap_or_default(),
            backtrace: source.read("PROCTOR_BACKTRACE", typed::word)?.unwrap_or_default(),
            log_limit: source.read("PROCTOR_LOG_LIMIT", typed::size)?.unwrap_or(DEFAULT_LOG_LIMIT),
            update: source.read("PROCTOR_UPDATE", typed::boolean)?.unwrap_or(false),
        })
    }
}

struct SettingReader<'a> {
    environment: &'a mut Environment,
    shell: &'a Variables,
}

impl SettingReader<'_> {
    /// An empty setting is an unset one.
    fn read<T>(&mut self, name: &str, parse: fn(&Text) -> Result<T, String>) -> Result<Option<T>> {
        let name = Text::new(name);
        let mut variable = self.environment.consult(&name).clone();
        // `HERMETIC` hides the shell from the test, not from Proctor.
        if variable.value.is_none() {
            variable = Variable {
                value: self.shell.get(&name).cloned(),
                origin: Some(Origin::User),
                ..variable
            };
        }
        variable.value = variable.value.filter(|value| !value.is_empty());
        typed::read(&name, &variable, parse)
    }
}

fn words(line: &Text) -> Result<Vec<Text>, String> {
    let words =
        shlex::bytes::split(line.bytes()).ok_or("a command line whose quotes are closed")?;
    Ok(words.into_iter().map(Text::from_bytes).collect())
}

fn echo(word: &Text) -> Result<EchoMode, String> {
    match word.lossy().to_ascii_lowercase().as_str() {
        "bounded" => Ok(EchoMode::Bounded),
        "full" => Ok(EchoMode::Full),
        _ => Err("one of bounded, full".into()),
    }
}
