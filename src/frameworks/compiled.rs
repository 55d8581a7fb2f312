//! A [`CaseProgram`] is a [`Framework`] whose command is the test's own.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::case_list::CaseList;
use super::cases::Case;
use super::framework::{CaseName, CommandContext, Framework, Selection, Task};
use super::program::{CaseProgram, Filter};
use crate::spec::{CaseTests, Layout, LoadedSpec, Spec, given};
use crate::text::Text;

/// Where a process, or the rank `<RANK>`, writes the framework's own report.
pub fn report_file(layout: &Layout, rank: Option<&Text>) -> PathBuf {
    layout
        .home
        .join(format!("report{}.xml", rank.map(|rank| format!("-{rank}")).unwrap_or_default()))
}

impl<T: CaseProgram> Framework for T {
    fn name(&self) -> &'static str {
        self.title()
    }

    fn is_requested(&self, spec: &Spec) -> bool {
        given(&spec.framework).is_some_and(|name| name.0.eq_ignore_ascii_case(self.keyword()))
    }

    fn program(&self) -> Option<&dyn CaseProgram> {
        Some(self)
    }

    fn command(
        &self,
        test: &LoadedSpec,
        task: &Task,
        context: &mut dyn CommandContext,
    ) -> Result<Vec<Text>> {
        let spec = &test.spec;
        let mut words = context.expand(&[&spec.command[..], &spec.discovery_args].concat())?;
        let filter = match &task.selection {
            Selection::All | Selection::Discovered => None,
            Selection::Filtered(filter) => Some(filter.clone()),
            Selection::One(key) => {
                let (all, index) = discovered(test, key)?;
                Some(self.filter(&all, &[index]).0)
            }
        };
        let mut ours = Vec::new();
        if let Some(Filter { arguments, variables }) = filter {
            self.remove_own_filters(&mut words);
            ours = arguments;
            for (name, value) in variables {
                context.environment().impose(&name, Some(Text::new(value)));
            }
        }
        let report = Text::new(report_file(&test.layout, context.rank()));
        match (task.list_only, task.is_reported) {
            (true, true) => ours.extend(self.listing_arguments(&report, task.version)),
            (false, true) => ours.extend(self.reporting_arguments(&report)),
            (_, false) => {}
        }
        Ok(self.join(words, ours))
    }

    fn case_name(&self, case: &Case, _: &CaseTests) -> CaseName {
        CaseName { file: String::new(), case: case.id.clone() }
    }
}

/// The cases that CTest has tests for, and the index of the one with this key.
pub fn discovered(test: &LoadedSpec, key: &str) -> Result<(Vec<Case>, usize)> {
    let all = CaseList::read(&Layout::of(&test.layout.spec)).unwrap_or_default().cases;
    let index = all.iter().position(|case| case.key == key);
    Ok((all, index.context("this case is no longer among the discovered ones; run ctest again")?))
}
