//! The commands that `TEST_PATHS` and `COMPARE` stand for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{Filler, Producers, Settings, flag, placeholder, scalar};
use crate::env::{Origin, Setting, typed};
use crate::pattern::{Dialect, LineFilter};
use crate::spec::{Errand, Loaded, given};
use crate::supervise::sys;
use crate::text::Text;

pub fn pytest(test: &Loaded, filler: &mut Filler) -> Result<Vec<Text>> {
    let spec = &test.spec;
    let in_source = |path: &Text| Text::new(test.source_dir.join(path.path()));
    for path in filler.all(&spec.python_path)?.iter().rev() {
        filler.environment.prepend("PYTHONPATH", &in_source(path));
    }
    // Bytecode would land in the source tree, and would hide an edit made within the same second.
    filler.environment.impose("PYTHONDONTWRITEBYTECODE", Some("1".into()));
    // It can deselect cases, so a value from the shell is announced like any override.
    let options = filler.environment.consult(&"PYTEST_ADDOPTS".into());
    if options.origin == Some(Origin::User) && options.overrides.is_empty() {
        options.overrides.push(Setting { value: Text::default(), origin: Origin::Default });
    }
    // It strips `assert` from helper modules, which then check nothing.
    if filler.environment.get("PYTHONOPTIMIZE").is_some() {
        filler.environment.impose("PYTHONOPTIMIZE", None);
    }

    let selection = match &test.errand {
        Errand::Case(key) => Text::new(key),
        // Only DISCOVERY_ARGS can make the registered cases fewer than those that would run.
        Errand::Whole if !spec.discovery_args.is_empty() && !test.only_collects() => {
            Text::new(test.layout.registry())
        }
        _ => Errand::ALL_CASES.into(),
    };
    let python = given(&spec.python).cloned().unwrap_or_else(|| "python3".into());
    let mut words = vec![
        python,
        Text::new(test.layout.pytest_driver()),
        Text::new(&test.source_dir),
        selection,
    ];
    words.extend(filler.all(&spec.test_paths)?.iter().map(in_source));
    words.push("--".into());
    if spec.root.is_some() {
        // Cases that come from files which were not installed would otherwise be skipped.
        words.extend(["-o", "empty_parameter_set_mark=fail_at_collect"].map(Text::new));
    }
    words.extend(filler.all(&spec.args)?);
    if test.only_collects() {
        words.extend(filler.all(&spec.discovery_args)?);
        words.extend(["--collect-only", "-qq"].map(Text::new));
    }
    Ok(words)
}

/// Returns the command, and the file that is compared.
pub fn compare(
    test: &Loaded,
    settings: &Settings,
    producers: &Producers,
    filler: &mut Filler,
) -> Result<(Vec<Text>, PathBuf)> {
    let spec = &test.spec;
    let [actual, expected] = &filler.all(&spec.compare)?[..] else {
        bail!("COMPARE takes two files: the actual one and its reference")
    };
    let actual = filler.directory.join(actual.path());
    let mut words = vec![
        Text::new(sys::own_executable()?),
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
                || producers.dead_fixture.is_some(),
            "PROCTOR_UPDATE needs to know that the producers passed, and only Proctor tests leave a record"
        );
        words.push("--update".into());
    }
    Ok((words, actual))
}
