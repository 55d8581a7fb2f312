//! doctest. Every option has the prefix `dt-`, without which a program may not take it.

use super::assertions::{self, case_of};
use super::cases::{Case, CaseOutcome};
use super::program::{
    CaseProgram, ENDED_EARLY, Filter, Listing, PlainRun, Progress, RAN_NOTHING, Written,
    number_after, ran_several,
};
use super::xml::Element;
use crate::text::{Text, text};

pub struct Doctest;

impl CaseProgram for Doctest {
    fn keyword(&self) -> &'static str {
        "doctest"
    }

    fn title(&self) -> &'static str {
        "doctest"
    }

    fn owned_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn listing_arguments(&self, report: &Text, _: Option<u32>) -> Vec<Text> {
        let listing = ["--dt-list-test-cases", "--dt-no-skip"].map(Text::new);
        [listing.into(), self.reporting_arguments(report)].concat()
    }

    fn read_listing(&self, written: &Written, command: &[Text]) -> Listing {
        let report = Element::parse(&written.report());
        let runs_skipped = command.iter().any(|word| {
            let option = word.lossy().trim_start_matches('-').trim_start_matches("dt-").to_owned();
            matches!(option.trim_end_matches("=true").trim_end_matches("=1"), "no-skip" | "ns")
                && word.holds("-")
        });
        let case = |case: &Element| Case {
            is_disabled: case.get("skipped") == "true" && !runs_skipped,
            labels: Vec::from_iter(
                Some(case.get("testsuite").to_owned()).filter(|it| !it.is_empty()),
            ),
            ..case_of(case)
        };
        if report.is_closed {
            Listing::Cases(report.all("TestCase").map(case).collect())
        } else {
            Listing::Missing
        }
    }

    fn reporting_arguments(&self, report: &Text) -> Vec<Text> {
        vec!["--dt-reporters=xml".into(), text!["--dt-out=", report]]
    }

    fn read_progress(&self, written: &Written) -> Progress {
        assertions::progress(&Element::parse(&written.report()), |case| {
            let result = case.child("OverallResultsAsserts")?;
            let has_passed = match result.get("test_case_success") {
                // Older versions have only the counts.
                "" => result.get("failures") == "0" && case.all("Exception").next().is_none(),
                success => success == "true",
            };
            Some(if has_passed { CaseOutcome::Passed } else { CaseOutcome::Failed })
        })
    }

    /// By their numbers, which no name can confuse: the first of the `wanted`, and those that follow it
    /// without a gap.
    fn filter(&self, all: &[Case], wanted: &[usize]) -> (Filter, Vec<usize>) {
        let enabled =
            |indices: std::ops::Range<usize>| indices.filter(|&index| !all[index].is_disabled);
        let in_a_row =
            enabled(wanted[0]..all.len()).zip(wanted).take_while(|(next, wanted)| next == *wanted);
        let chosen: Vec<usize> =
            [wanted[0]].into_iter().chain(in_a_row.skip(1).map(|(index, _)| index)).collect();
        let before = enabled(0..wanted[0]).count();
        let range =
            [format!("--dt-first={}", before + 1), format!("--dt-last={}", before + chosen.len())];
        (Filter { arguments: range.map(Text::new).into(), variables: Vec::new() }, chosen)
    }

    fn audit(&self, run: &PlainRun) -> Option<String> {
        let filter = run.arguments.iter().find_map(|word| word.strip_prefix("--test-case="));
        let output = (filter.is_some() || run.is_declared).then(run.output)?;
        // `doctest_discover_tests` names the test after the case.
        let is_case = filter.is_some_and(|name| run.name.contains(&name.replace("\\,", ",")));
        match number_after(output, "[doctest] test cases:") {
            None => (run.is_declared || output.contains("[doctest] doctest version"))
                .then(|| ENDED_EARLY.into()),
            Some(0) => Some(RAN_NOTHING.into()),
            Some(count @ 2..) if is_case && !run.is_declared => Some(ran_several(count)),
            Some(_) => None,
        }
    }
}
