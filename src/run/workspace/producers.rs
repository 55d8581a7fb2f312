//! Whether a test's producers left something that it may use.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::files;
use crate::plan::Producers;
use crate::record::{Grade, Record, Stamp};
use crate::run::service::ServiceState;
use crate::spec::LoadedSpec;
use crate::text::Text;

/// The producers' records, each either passed and current, or skipped.
#[derive(Default)]
pub struct ProducerResults<'a> {
    records: Vec<(&'a LoadedSpec, Record)>,
    disabled_fixture: Option<&'a Text>,
    /// The errors that the policy turned into warnings.
    pub warnings: Vec<String>,
}

pub fn inspect_producers<'a>(
    test: &LoadedSpec,
    producers: &'a Producers,
) -> Result<ProducerResults<'a>> {
    let mut results = ProducerResults {
        disabled_fixture: producers.disabled_fixture.as_ref(),
        ..ProducerResults::default()
    };
    for producer in &producers.enabled {
        let name = &producer.name;
        let record = accept(producer, test.spec.validates.is_some())
            .map_err(|error| anyhow!("its producer {name} {error:#}; run {name} again"));
        let record = test.spec.policy().enforce(record, &mut results.warnings)?;
        results.records.extend(record.map(|record| (producer, record)));
    }
    Ok(results)
}

fn accept(producer: &LoadedSpec, validating: bool) -> Result<Record> {
    let record = Record::read(&producer.layout.record()).context("has a bad record")?;
    let record = record.context("has not run, or was killed")?;
    ensure!(record.spec_digest.as_ref() == Some(&producer.digest), "last ran with another spec");
    match record.verdict {
        Grade::Skipped => return Ok(record),
        Grade::Passed => {}
        _ => bail!("did not pass ({})", record.reasons.first().map_or("", String::as_str)),
    }
    ensure!(
        !producer.spec.service || ServiceState::of(&producer.layout).is_running(),
        "has started a service that is no longer running"
    );
    if let Some(input) = record.inputs.iter().find(|input| !input.has_same_content()) {
        bail!("last ran with another {}", input.path);
    }
    if let Some(output) = record.outputs.iter().find(|output| validating && !output.is_current()) {
        bail!("wrote {}, which has changed since", output.path);
    }
    Ok(record)
}

impl ProducerResults<'_> {
    fn skipped(&self) -> impl Iterator<Item = &(&LoadedSpec, Record)> {
        self.records.iter().filter(|(_, record)| record.verdict == Grade::Skipped)
    }

    pub fn reasons_to_skip(&self) -> Vec<String> {
        let dead = self
            .disabled_fixture
            .map(|fixture| format!("every producer of the fixture {fixture} is disabled"));
        let skipped = self.skipped().map(|(producer, record)| {
            format!("its producer {} was skipped: {}", producer.name, record.reasons.join("; "))
        });
        dead.into_iter().chain(skipped).collect()
    }

    /// Whether a skipped producer would have written `path`.
    pub fn was_skipped(&self, path: &Path) -> bool {
        self.skipped().any(|(producer, _)| path.starts_with(producer.layout.output_dir()))
    }

    /// Refuses a log that is incomplete or has changed: finding no error in it would prove nothing.
    pub fn check_logs(&self, read: &[PathBuf]) -> Result<()> {
        for (producer, record) in
            self.records.iter().filter(|(producer, _)| read.contains(&producer.layout.log()))
        {
            let name = &producer.name;
            ensure!(
                record.log_omitted_bytes == 0,
                "the log of {name} is not whole; raise PROCTOR_LOG_LIMIT"
            );
            let may_grow = !record.leftovers.is_empty() || producer.spec.service;
            ensure!(
                record.log.as_ref().is_some_and(|log| may_grow || log.is_current()),
                "the log of {name} has changed since it was written; run {name} again"
            );
        }
        Ok(())
    }

    /// A file that no producer declared is not removed between runs, so it may be an old one.
    pub fn check_fresh(&self, test: &LoadedSpec, path: &Path) -> Result<()> {
        let Some(started) = self.records.iter().map(|(_, record)| record.started).reduce(f64::min)
        else {
            return Ok(());
        };
        let real = files::resolve(path);
        let tests = || self.records.iter().map(|&(producer, _)| producer).chain([test]);
        let copies = tests().flat_map(|test| {
            test.spec.copy.iter().map(|copy| test.binary_dir.join(copy.to.path()))
        });
        let mut declared = self
            .outputs()
            .map(Path::to_owned)
            .chain(copies)
            .chain(tests().map(|test| test.layout.log()));
        let is_old = Stamp::of(path).is_some_and(|file| {
            file.changed.0 as f64 + file.changed.1 as f64 / 1e9 + files::CLOCK_TICK.as_secs_f64()
                < started
        });
        let is_ours = real.starts_with(files::resolve(&test.build_dir))
            && test.spec.plain_fixtures.is_empty();
        ensure!(
            !(is_old && is_ours) || declared.any(|declared| files::resolve(&declared) == real),
            "{} is older than the run that should have written it; name it in that test's OUTPUTS",
            path.display()
        );
        Ok(())
    }

    /// The files that the producers wrote.
    pub fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.records.iter().flat_map(|(_, record)| &record.outputs).map(|output| output.path.path())
    }
}
