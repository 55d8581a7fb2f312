//! `proctor ctest`.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};

use super::summary;
use crate::ctest::{CTest, Part};
use crate::keywords::values::{self, Kind};
use crate::os::Ending;
use crate::spec::ShellSettings;
use crate::text::Text;
use crate::verdict::{Status, TIMED_OUT};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  proctor ctest -j8 --test-dir build\n  proctor ctest --strict --retries 2 --preset ci"
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Any of ctest's arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CTEST_ARGUMENTS")]
    words: Vec<OsString>,
}

#[derive(Parser)]
#[command(name = "proctor ctest", no_binary_name = true, args_override_self = true)]
struct Options {
    /// Fail the tests that are green but wrong
    #[arg(long)]
    strict: bool,
    /// Multiply every time limit by this
    #[arg(long, value_name = "X", value_parser = checked(|word| values::scale(word).map(drop)))]
    timeout_scale: Option<Text>,
    /// explain: print the stack of each process that crashes. fail: fail its test too
    #[arg(long, value_name = "POLICY", value_parser = checked(|word| Kind::Crashes.check(word)))]
    crashes: Option<Text>,
    /// Fail a test whose processes together hold more, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = checked(|word| Kind::Size.check(word)))]
    memory_limit: Option<Text>,
    /// Give each test a pseudo-terminal for its output
    #[arg(long)]
    terminal: bool,
    /// Run a failed test up to this many more times
    #[arg(long, value_name = "N", value_parser = checked(|word| Kind::Retries.check(word)))]
    retries: Option<Text>,
    /// pass or fail: what becomes of a test that passes only when it is run again
    #[arg(long, value_name = "VERDICT", value_parser = checked(|word| values::flaky_fails(word).map(drop)))]
    flaky: Option<Text>,
    /// Run the Kth of N parts of the suite
    #[arg(long, value_name = "K/N")]
    partition: Option<Part>,
}

fn checked(
    check: fn(&Text) -> Result<(), String>,
) -> impl Fn(&str) -> Result<Text, String> + Clone {
    move |word| {
        check(&word.into()).map(|()| word.into()).map_err(|expected| format!("expected {expected}"))
    }
}

impl Options {
    /// The same, as run-time settings.
    fn settings(&self) -> impl Iterator<Item = (&'static str, Text)> {
        let switch = |is_on: bool| is_on.then(|| "ON".into());
        let all = [
            ("PROCTOR_STRICT", switch(self.strict)),
            ("PROCTOR_TIMEOUT_SCALE", self.timeout_scale.clone()),
            ("PROCTOR_CRASHES", self.crashes.clone()),
            ("PROCTOR_MEMORY_LIMIT", self.memory_limit.clone()),
            ("PROCTOR_TERMINAL", switch(self.terminal)),
            ("PROCTOR_RETRIES", self.retries.clone()),
            ("PROCTOR_FLAKY", self.flaky.clone()),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

pub fn main(Arguments { options, words }: Arguments) -> Result<Status> {
    // A mistake is reported once here, and not by every test.
    ShellSettings::read()?;
    let (own, words) = separate(words)?;
    let later = Options::parse_from(own);
    let variables = options.settings().chain(later.settings()).collect();
    let (ending, run) = CTest::new(words, variables).run(later.partition.or(options.partition))?;
    summary::close(&run, ending == Ending::Exited(0))?;
    Ok(match ending {
        Ending::Exited(code) => Status::Code(code),
        Ending::Signalled(signal) | Ending::Interrupted(signal) => Status::Signal(signal),
        Ending::TimedOut => Status::Code(TIMED_OUT),
    })
}

/// Proctor's options may also stand among ctest's. An older ctest would ignore a misspelt one.
fn separate(words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<Text>)> {
    let command = Options::command();
    let options = command
        .get_arguments()
        .filter_map(|it| Some((format!("--{}", it.get_long()?), it.get_action().takes_values())));
    let options: Vec<(String, bool)> = options.collect();
    let (mut own, mut others, mut words) = (Vec::new(), Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let shown = word.to_string_lossy().into_owned();
        let (name, value) = shown.split_once('=').map_or((&*shown, None), |(a, b)| (a, Some(b)));
        let within = |distance| {
            options.iter().find(|(own, _)| strsim::damerau_levenshtein(own, name) == distance)
        };
        match (within(0), within(1)) {
            _ if name == "--" => others.extend([word].into_iter().chain(words.by_ref()).map(Text)),
            (Some((_, true)), _) if value.is_none() => {
                own.extend([word].into_iter().chain(words.next()))
            }
            (Some(_), _) => own.push(word),
            (None, Some((near, _))) => bail!("there is no option {name}; did you mean {near}?"),
            (None, None) => others.push(Text(word)),
        }
    }
    Ok((own, others))
}
