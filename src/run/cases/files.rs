//! What each process of one start of the program writes.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::files;
use crate::frameworks::{self, Written};
use crate::plan::Plan;
use crate::spec::LoadedSpec;
use crate::text::Text;

pub(super) struct ProcessFiles {
    report: PathBuf,
    pub log: PathBuf,
}

impl ProcessFiles {
    /// One for each rank, or else the only one.
    pub fn of(test: &LoadedSpec, plan: &Plan) -> Vec<Self> {
        let layout = &test.layout;
        let of_rank = |rank: u32| Self {
            report: frameworks::report_file(layout, Some(&Text::new(rank.to_string()))),
            log: layout.ranks().join(format!("{rank}.log")),
        };
        match &plan.job {
            Some(job) => (0..job.ranks).map(of_rank).collect(),
            None => vec![Self { report: frameworks::report_file(layout, None), log: layout.log() }],
        }
    }

    pub fn written(&self) -> Written<'_> {
        Written { report: &self.report, log: &self.log }
    }

    pub fn remove_report(&self) -> Result<()> {
        files::remove_file(&self.report)
            .with_context(|| format!("cannot remove {}", self.report.display()))
    }
}
