//! The part of the XML report that Catch2 and doctest have in common: a `<TestCase>` that is opened
//! when the case starts, with its failed assertions inside.

use super::cases::{Case, CaseOutcome, CaseResult};
use super::program::Progress;
use super::xml::Element;

pub(super) fn case_of(element: &Element) -> Case {
    Case { line: element.get("line").parse().ok(), ..Case::named(element.get("name")) }
}

/// One line for each thing that went wrong, with its place.
fn failures(case: &Element) -> Vec<String> {
    let describe = |element: &Element| {
        let what = match &*element.name {
            // What it threw, or how it crashed, comes next.
            "Expression" if element.text_of("Original").starts_with("{Unknown expression") => {
                return None;
            }
            "Expression" if element.get("success") == "false" => {
                let (written, value) = (element.text_of("Original"), element.text_of("Expanded"));
                format!("{}({written}), which is {value}", element.get("type"))
            }
            "Message" if element.get("type").ends_with("ERROR") => element.text_of("Text").into(),
            "Exception" | "Failure" | "FatalErrorCondition" => element.text.trim().into(),
            _ => return None,
        };
        let place = if element.get("filename").is_empty() { case } else { element };
        Some(format!("{}:{}: {what}", place.get("filename"), place.get("line")))
    };
    case.descendants().filter_map(describe).collect()
}

/// `outcome` gives None for a case that has no result, or that its filter left out.
pub(super) fn progress(report: &Element, outcome: fn(&Element) -> Option<CaseOutcome>) -> Progress {
    let mut progress = Progress { is_finished: report.is_closed, ..Progress::default() };
    for case in report.all("TestCase").filter(|case| case.get("skipped") != "true") {
        // They catch a fatal signal, finish the report and then die.
        let has_crashed = case
            .descendants()
            .any(|it| it.name == "FatalErrorCondition" || it.get("crash") == "true");
        let outcome = outcome(case).filter(|_| !has_crashed);
        let has_failed = matches!(outcome, None | Some(CaseOutcome::Failed));
        let failures = if has_failed { failures(case) } else { Vec::new() };
        let of = |name| case.all(name).map(|it| it.text.trim().to_owned());
        let context = of("Info").filter(|_| has_failed).map(|info| format!("  with {info}"));
        let heading = has_failed.then(|| format!("FAILED: {}", case.get("name")));
        let lines =
            of("StdOut").chain(of("StdErr")).chain(heading).chain(failures.clone()).chain(context);
        let result = CaseResult {
            case: case_of(case),
            outcome: outcome.unwrap_or(CaseOutcome::Failed),
            summary: failures.first().cloned().or(of("Skip").next()).unwrap_or_default(),
            detail: lines.map(|line| line + "\n").collect(),
        };
        progress.withheld += &result.detail;
        match outcome {
            Some(_) => progress.results.push(result),
            None => (progress.running, progress.is_finished) = (Some(result), false),
        }
    }
    progress
}
