//! A test's own command: the one that it names, or the one that `TEST_PATHS` or `COMPARE` stands
//! for.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::expander::Expander;
use super::patterns;
use super::producers::Producers;
use super::settings::Settings;
use super::values::{flag, scalar};
use crate::files;
use crate::frameworks::{self, Task};
use crate::keywords::values;
use crate::os::host;
use crate::pattern::Dialect;
use crate::spec::{Form, LoadedSpec, given};
use crate::text::Text;

pub(super) const UPDATE: &str = "--update";

/// The files of a `COMPARE`.
#[derive(Debug)]
pub struct Compared {
    pub actual: PathBuf,
    /// The reference, if `PROCTOR_UPDATE` asks to replace it.
    pub to_update: Option<PathBuf>,
}

pub fn command(
    test: &LoadedSpec,
    settings: &Settings,
    producers: &Producers,
    task: Option<&Task>,
    expander: &mut Expander,
) -> Result<(Vec<Text>, Option<Compared>)> {
    let spec = &test.spec;
    if spec.form()? == Form::Compare {
        let (command, compared) = compare(test, settings, producers, expander)?;
        return Ok((command, Some(compared)));
    }
    scalar("FRAMEWORK", &spec.framework, values::framework)?;
    let mut command = match frameworks::of(spec).filter(|_| spec.plain.is_none()) {
        Some(framework) => {
            let task = task.cloned().unwrap_or_else(|| frameworks::task(test));
            framework.command(test, &task, expander)?
        }
        None => expander.all(&spec.command)?,
    };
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
) -> Result<(Vec<Text>, Compared)> {
    let spec = &test.spec;
    let [actual, expected] = &expander.all(&spec.compare)?[..] else {
        bail!("COMPARE takes two files: the actual one and its reference")
    };
    let (actual, reference) =
        (expander.directory.join(actual.path()), test.source_dir.join(expected.path()));
    let mut words = vec![
        Text::new(host::own_executable()?),
        "compare".into(),
        Text::new(&actual),
        Text::new(&reference),
    ];
    let mut option =
        |name: &str, value: Text| words.push(Text::join([Text::new(name), value], "="));

    for (keyword, name, value) in [
        ("RELATIVE_TOLERANCE", "--relative", &spec.relative_tolerance),
        ("ABSOLUTE_TOLERANCE", "--absolute", &spec.absolute_tolerance),
    ] {
        if let Some(number) = scalar(keyword, value, values::tolerance)? {
            option(name, Text::new(format!("{number:e}")));
        }
    }
    let ignored = patterns::ignored(spec, &spec.ignore_regular_expression)?;
    ignored.into_iter().for_each(|pattern| option("--ignore", pattern));
    if patterns::dialect(spec)? == Dialect::Rust {
        option("--syntax", "rust".into());
    }
    option("--events", Text::new(test.layout.events()));

    // A test that expects a difference would only destroy its reference.
    let updates =
        settings.update && !flag("WILL_FAIL", &spec.will_fail)? && spec.exit_code.is_empty();
    if updates {
        ensure!(
            !producers.enabled.is_empty() && spec.plain_fixtures.is_empty()
                || producers.disabled_fixture.is_some(),
            "PROCTOR_UPDATE needs to know that the producers passed, and only Proctor tests leave a record"
        );
        words.push(UPDATE.into());
    }
    let is_its_copy = spec.copy.iter().any(|copy| {
        files::resolve(&test.binary_dir.join(copy.to.path())) == files::resolve(&actual)
            && files::resolve(&test.source_dir.join(copy.from.path())) == files::resolve(&reference)
    });
    ensure!(
        !is_its_copy || spec.steps.iter().any(|step| step.before),
        "COPY puts the reference in the place of {}, which would be compared with itself; leave it out",
        actual.display()
    );
    Ok((words, Compared { actual, to_update: updates.then_some(reference) }))
}
