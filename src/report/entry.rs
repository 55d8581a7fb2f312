//! A test and its last record.

use serde::Serialize;

use crate::ctest::RegisteredTest;
use crate::files;
use crate::record::{Grade, Record};
use crate::spec::{self, Layout, RunMode};

/// One Proctor test.
#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub disabled: bool,
    /// The execute test that it validates.
    pub validates: Option<String>,
    pub record: Option<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
}

impl Entry {
    /// None for a test that is not Proctor's.
    pub fn of(test: &RegisteredTest) -> Option<Self> {
        let call = test.call.as_ref()?;
        let layout = Layout::of(&call.spec);
        let validates =
            spec::load(&layout, call.config.as_deref()).ok().and_then(|test| test.spec.validates);
        let mode = if call.stop { RunMode::Stop } else { call.mode() };
        let record = Record::read(&layout.in_mode(&mode).record()).unwrap_or_else(|error| {
            Some(Record { reasons: vec![format!("{error:#}")], ..Record::default() })
        });
        Some(Self {
            name: test.name.to_string(),
            disabled: test.is_disabled(),
            validates: validates.map(|name| name.to_string()),
            record: record.filter(|record| record.config.is_none() || record.config == call.config),
            log_tail: Vec::new(),
        })
    }

    pub fn verdict(&self) -> String {
        match &self.record {
            _ if self.disabled => "disabled".into(),
            Some(record) => format!("{:?}", record.verdict).to_lowercase(),
            None => "not run".into(),
        }
    }

    pub(super) fn is_red(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| !matches!(record.verdict, Grade::Passed | Grade::Skipped))
    }
}

/// Forgets the records of earlier runs than the newest one's: `ctest -R` leaves those in place.
pub fn keep_last_run(entries: &mut [Entry]) {
    let newest = entries
        .iter()
        .filter_map(|entry| entry.record.as_ref())
        .max_by(|a, b| a.started.total_cmp(&b.started));
    let last = newest.map(|record| record.run.clone());
    for entry in entries {
        // A record that cannot be read belongs to no run, and is kept so that its error is shown.
        entry.record.take_if(|record| record.version > 0 && Some(&record.run) != last.as_ref());
        let log = entry.record.as_ref().and_then(|record| record.log.as_ref());
        entry.log_tail = log.map(|log| files::last_lines(log.path.path())).unwrap_or_default();
    }
}
