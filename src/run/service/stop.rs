//! A service's stop test.

use std::fs;

use anyhow::Result;

use super::state::{ServiceState, log_tail};
use crate::plan::Timing;
use crate::record::{Grade, Record, Stamp};
use crate::run::output::{Console, summary};
use crate::spec::{self, Layout, RunMode};
use crate::supervise::Supervisor;
use crate::text::Text;
use crate::verdict::{self, Status};

fn stop_name(start: &Text) -> Text {
    Text::from_bytes(
        [start.bytes().strip_suffix(b".start").unwrap_or(start.bytes()), b".stop"].concat(),
    )
}

/// The stop test.
pub fn stop(layout: &Layout, config: Option<&str>) -> Result<Status> {
    let (test, state) = (spec::load(layout, config)?, ServiceState::of(layout));
    let (mut console, own) = (Console::default(), layout.in_mode(&RunMode::Stop));
    let mut record = Record::begin(stop_name(&test.name), config);
    record.spec_digest = Some(test.digest.clone());
    (record.verdict, record.status, record.reasons) = if state.belongs_to_caller() {
        record.log = Stamp::of(&layout.log());
        match state
            .stop_daemon(&mut Supervisor::new(false)?, Timing::of(&test.spec)?)
            .unwrap_or_else(|error| vec![format!("{error:#}")])
        {
            reasons if reasons.is_empty() => (Grade::Passed, 0, reasons),
            reasons => (Grade::Failed, 1, [reasons, log_tail(layout)].concat()),
        }
    } else {
        (Grade::Skipped, verdict::SKIPPED, vec!["this run has not started the service".into()])
    };
    console.say(&summary::closing(&record, &[]));
    console.finish();
    fs::create_dir_all(&own.home)?;
    record.write(&own.record()).map(|()| Status::Code(record.status))
}
