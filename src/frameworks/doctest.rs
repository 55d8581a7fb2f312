//! doctest. Every option has the prefix `dt-`, without which a program may not take it.

use super::assertions::{self, case_of};
use super::cases::{Case, CaseOutcome};
use super::program::{
    CaseProgram, ENDED_EARLY, Filter, HIDES_FAILURE, Listing, PlainRun, Progress, RAN_NOTHING,
    Written, number_after, ran_several,
};
use super::xml::Element;
use crate::text::{Text, text};

pub struct Doctest;

/// The option's name, without dashes and prefix, and its value.
fn option(word: &Text) -> Option<(String, String)> {
    let word = word.lossy();
    let rest = word.strip_prefix('-')?.trim_start_matches('-').trim_start_matches("dt-");
    let (name, value) = rest.split_once('=').unwrap_or((rest, ""));
    Some((name.into(), value.into()))
}

fn is_one_of(word: &Text, names: &[&str]) -> bool {
    option(word).is_some_and(|(name, _)| names.contains(&&*name))
}

const RANGE: [&str; 4] = ["first", "f", "last", "l"];
/// With one of these it prints no summary.
const OUTPUT: [&str; 8] = ["reporters", "r", "out", "o", "quiet", "q", "minimal", "m"];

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
        let mut options = command.iter().filter_map(option);
        let runs_skipped = options.any(|(name, value)| {
            matches!((&*name, &*value), ("no-skip" | "ns", "" | "true" | "1"))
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
        vec!["--dt-reporters=xml".into(), "--dt-no-breaks".into(), text!["--dt-out=", report]]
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

    /// An option with no prefix would go before Proctor's.
    fn join(&self, mut own: Vec<Text>, mut ours: Vec<Text>) -> Vec<Text> {
        if ours.iter().any(|word| is_one_of(word, &OUTPUT)) {
            own.retain(|word| !is_one_of(word, &OUTPUT));
        }
        // A range counts the disabled cases only where they are listed.
        if own.iter().any(|word| is_one_of(word, &RANGE)) {
            ours.retain(|word| !is_one_of(word, &["no-skip"]));
        }
        let number = |word: &Text| option(word)?.1.parse::<usize>().ok();
        let first =
            own.iter().rfind(|word| is_one_of(word, &RANGE[..2])).and_then(number).unwrap_or(1);
        for word in ours.iter_mut().filter(|word| is_one_of(word, &RANGE)) {
            own.retain(|word| !is_one_of(word, &RANGE));
            let (name, shifted) =
                (option(word).unwrap_or_default().0, number(word).unwrap_or(0) + first.max(1) - 1);
            *word = Text::new(format!("--dt-{name}={shifted}"));
        }
        [own, ours].concat()
    }

    fn audit(&self, run: &PlainRun) -> Option<String> {
        let filter = run.arguments.iter().find_map(|word| word.strip_prefix("--test-case="));
        let output = (filter.is_some() || run.is_declared).then(run.output)?;
        // `doctest_discover_tests` names the test after the case.
        let is_case = filter.is_some_and(|name| run.name.contains(&name.replace("\\,", ",")));
        match number_after(output, "[doctest] test cases:") {
            _ if run.code == 0 && output.contains("[doctest] Status: FAILURE!") => {
                Some(HIDES_FAILURE.into())
            }
            None if run.arguments.iter().any(|word| is_one_of(&Text::new(word), &OUTPUT)) => None,
            None => (run.is_declared || output.contains("[doctest] doctest version"))
                .then(|| ENDED_EARLY.into()),
            Some(0) => Some(RAN_NOTHING.into()),
            Some(count @ 2..) if is_case && !run.is_declared => Some(ran_several(count)),
            Some(_) => None,
        }
    }
}
