//! A test and its last record.

use serde::Serialize;

use crate::ctest::RegisteredTest;
use crate::files;
use crate::record::{Grade, Record, StartMark};
use crate::spec::{self, Layout};
use crate::text::Text;

/// One test of Proctor's own, or a supervised one.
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
    /// None for a plain test in a tree that has never been supervised.
    pub fn of(test: &RegisteredTest, config: Option<&str>) -> Option<Self> {
        let (record, validates) = match (&test.call, &test.plain) {
            (Some(call), _) => {
                let loaded = spec::load(&Layout::of(&call.spec), call.config.as_deref());
                let record = read_record(&test.name, &call.layout());
                (
                    record.filter(|record| record.config.is_none() || record.config == call.config),
                    loaded.ok().and_then(|test| test.spec.validates),
                )
            }
            (None, Some(plain)) => {
                let is_for_config = |record: &Record| {
                    let both = record.config.as_ref().zip(config);
                    both.is_none_or(|(own, asked)| own.eq_ignore_ascii_case(asked))
                };
                (read_record(&test.name, &plain.layout()).filter(is_for_config), None)
            }
            (None, None) => return None,
        };
        Some(Self {
            name: test.name.to_string(),
            disabled: test.is_disabled(),
            validates: validates.map(|name| name.to_string()),
            record,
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

/// Also for a run that was killed. A record that cannot be read gives one with the error.
pub(super) fn read_record(name: &Text, layout: &Layout) -> Option<Record> {
    let record = Record::read(&layout.record()).unwrap_or_else(|error| {
        Some(Record { reasons: vec![format!("{error:#}")], ..Record::default() })
    });
    record.or_else(|| StartMark::killed_run(name, &layout.lock(), &layout.log()))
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
