//! `proctor ctest`.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Parser;

use super::summary;
use crate::ctest::CTest;
use crate::keywords::values;
use crate::os::Ending;
use crate::spec::ShellSettings;
use crate::text::Text;
use crate::verdict::{Status, TIMED_OUT};

const STRICT: &str = "--strict";
const SCALE: &str = "--timeout-scale";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  proctor ctest -j8 --test-dir build\n  proctor ctest --strict --preset ci"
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
    #[arg(long, value_name = "X", value_parser = |word: &str| values::scale(&Text::new(word)))]
    timeout_scale: Option<f64>,
}

pub fn main(Arguments { options, words }: Arguments) -> Result<Status> {
    // A mistake is reported once here, and not by every test.
    ShellSettings::read()?;
    let (own, words) = separate(words)?;
    let later = Options::parse_from(own);
    let scale = later.timeout_scale.or(options.timeout_scale);
    let variables = [
        (options.strict || later.strict).then(|| ("PROCTOR_STRICT", "ON".into())),
        scale.map(|scale| ("PROCTOR_TIMEOUT_SCALE", Text::new(scale.to_string()))),
    ];
    let (ending, run) = CTest::new(words, variables.into_iter().flatten().collect()).run()?;
    summary::close(&run, ending == Ending::Exited(0))?;
    Ok(match ending {
        Ending::Exited(code) => Status::Code(code),
        Ending::Signalled(signal) | Ending::Interrupted(signal) => Status::Signal(signal),
        Ending::TimedOut => Status::Code(TIMED_OUT),
    })
}

/// Proctor's options may also stand among ctest's. An older ctest would ignore a misspelt one.
fn separate(words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<Text>)> {
    let (mut own, mut others, mut words) = (Vec::new(), Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let shown = word.to_string_lossy().into_owned();
        let (name, value) = shown.split_once('=').map_or((&*shown, None), |(a, b)| (a, Some(b)));
        match name {
            "--" => others.extend([word].into_iter().chain(words.by_ref()).map(Text)),
            SCALE if value.is_none() => own.extend([word].into_iter().chain(words.next())),
            STRICT | SCALE => own.push(word),
            _ => {
                match [STRICT, SCALE].iter().find(|own| strsim::damerau_levenshtein(own, name) == 1)
                {
                    Some(near) => bail!("there is no option {name}; did you mean {near}?"),
                    None => others.push(Text(word)),
                }
            }
        }
    }
    Ok((own, others))
}
