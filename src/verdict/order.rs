//! `REQUIRE_IN_ORDER`.

use crate::pattern::{Nearest, NumberedLine, Pattern, Progress};

pub(super) const LITERAL_HINT: &str = "escape its special characters, or use REGEX_SYNTAX literal";

/// Empty if all have matched.
pub(super) fn describe_break(patterns: &[Pattern], progress: &Progress) -> Vec<String> {
    let Progress { matched, line, nearest } = progress;
    let Some(missed) = patterns.get(*matched) else { return Vec::new() };
    let at = |NumberedLine { number, text }: &NumberedLine| format!("line {number}: {text}");
    let hint = missed.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
    let (number, count) = (matched + 1, patterns.len());
    let first =
        format!("ordered pattern {number} of {count}, {}, did not match{hint}", missed.shown());
    let last = line.as_ref().zip(patterns[..*matched].last()).map(|(line, pattern)| {
        format!("  the last that did is {}, in {}", pattern.shown(), at(line))
    });
    let nearest = match nearest {
        Some(Nearest::TooEarly(line)) => format!("  it matches too early, in {}", at(line)),
        Some(Nearest::Literal(line)) => {
            format!("  its literal text is in the output ({LITERAL_HINT}), in {}", at(line))
        }
        Some(Nearest::Similar(line)) => format!("  the nearest is {}", at(line)),
        None if line.is_some() => "  the output ends there".into(),
        None => "  there is no output".into(),
    };
    [first].into_iter().chain(last).chain([nearest]).collect()
}
