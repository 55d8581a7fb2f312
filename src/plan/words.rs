//! A test's own command: the one that it names, or the one that `TEST_PATHS` or `COMPARE` stands
//! for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::expander::Expander;
use super::placeholder;
use super::producers::Producers;
use super::settings::Settings;
use super::values::{flag, scalar};
use crate::env::typed;
use crate::frameworks;
use crate::os::host;
use crate::pattern::{Dialect, LineFilter};
use crate::spec::{Form, LoadedSpec, given};
use crate::text::Text;

/// Returns the command, and the file that `COMPARE` checks.
pub fn command(
    test: &LoadedSpec,
    settings: &Settings,
    producers: &Producers,
    expander: &mut Expander,
) -> Result<(Vec<Text>, Option<PathBuf>)> {
    let spec = &test.spec;
    if spec.form()? == Form::Compare {
        let (command, actual) = compare(test, settings, producers, expander)?;
        return Ok((command, Some(actual)));
    }
    if let Some(framework) = frameworks::of(spec) {
        return Ok((framework.command(test, frameworks::task(test), expander)?, None));
    }
    let mut command = expander.all(&spec.command)?;
    if given(&spec.ranks).is_some() && !command.is_empty() {
        command.splice(1..1, spec.mpiexec_postflags.iter().cloned());
    }
    Ok((command, None))
}

fn compare(
    test: &LoadedSpec,
    settings: &Settings,
    producers: &Producers,
    expander: &mut Expander,
) -> Result<(Vec<Text>, PathBuf)> {
    let spec = &test.spec;
    let [actual, expected] = &expander.all(&spec.compare)?[..] else {
        bail!("COMPARE takes two files: the actual one and its reference")
    };
    let actual = expander.directory.join(actual.path());
    let mut words = vec![
        Text::new(host::own_executable()?),
        "compare".into(),
        Text::new(&actual),
        Text::new(test.source_dir.join(expected.path())),
    ];
    let mut option =
        |name: &str, value: Text| words.push(Text::join([Text::new(name), value], "="));

    let tolerance = |text: &Text| {
        let number = typed::number(&Text::new(text.lossy().replace(['d', 'D'], "e"))).ok();
        number
            .filter(|&number| number >= 0.0)
            .ok_or_else(|| "a number that is not negative, such as 1e-6".into())
    };
    for (keyword, name, value) in [
        ("RELATIVE_TOLERANCE", "--relative", &spec.relative_tolerance),
        ("ABSOLUTE_TOLERANCE", "--absolute", &spec.absolute_tolerance),
    ] {
        if let Some(number) = scalar(keyword, value, tolerance)? {
            option(name, Text::new(format!("{:e}", number.abs())));
        }
    }
    let dialect: Dialect =
        scalar("REGEX_SYNTAX", &spec.regex_syntax, typed::word)?.unwrap_or_default();
    let ignored = spec
        .ignore_regular_expression
        .iter()
        .map(placeholder::fill_pattern)
        .collect::<Result<Vec<_>>>()?;
    let filter = LineFilter::new(&ignored, dialect).context("invalid IGNORE_REGULAR_EXPRESSION")?;
    ensure!(
        !filter.matches(b"\x01 any \x02 line"),
        "an IGNORE_REGULAR_EXPRESSION matches any line, so nothing would be compared"
    );
    ignored.into_iter().for_each(|pattern| option("--ignore", pattern));
    if dialect == Dialect::Rust {
        option("--syntax", "rust".into());
    }
    option("--events", Text::new(test.layout.events()));

    // A test that expects a difference would only destroy its reference.
    if settings.update && !flag("WILL_FAIL", &spec.will_fail)? && spec.exit_code.is_empty() {
        ensure!(
            !producers.enabled.is_empty() && spec.plain_fixtures.is_empty()
                || producers.disabled_fixture.is_some(),
            "PROCTOR_UPDATE needs to know that the producers passed, and only Proctor tests leave a record"
        );
        words.push("--update".into());
    }
    Ok((words, actual))
}
