//! Sets CTest's limit so that Proctor has time to explain a hang, and CTest still shows Timeout.
//!
//! CTest 3.27 and newer sends a signal at the test's own limit and then waits. Older ones kill at
//! once, so their limit is set later than Proctor's by the time that explaining can take.

use std::time::Duration;

use super::directory::Directory;
use super::expression::has_expression;
use super::findings::Report;
use super::journal::Properties;
use super::test::Test;
use crate::ctest::limits;
use crate::keywords::values::{self, DEFAULT_ALWAYS_TIMEOUT, DEFAULT_GRACE, DEFAULT_TIMEOUT};
use crate::text::{Text, text};
use crate::verdict::SKIPPED;

/// All in milliseconds.
const EXPLAINING: u128 = limits::EXPLAINING.as_millis();
/// For the ranks to report and the launcher to end, or for a step to be ended.
const ENDING_MORE: u128 = 5000;
const CTEST_WAITS: u128 = limits::CTEST_WAITS.as_millis();

/// The call's `TIMEOUT`, or else `PROCTOR_DEFAULT_TIMEOUT`. Empty if neither is there.
pub fn timeout(test: &Test) -> Text {
    Some(test.call.list("TIMEOUT"))
        .filter(|own| !own.is_empty())
        .unwrap_or_else(|| test.variables.default_timeout.clone())
}

pub fn check_variables(test: &Test, report: &mut Report) {
    let (default, scale) = (&test.variables.default_timeout, &test.variables.timeout_scale);
    let is_used = !default.is_empty() && test.call.list("TIMEOUT").is_empty();
    if let (true, Err(expected)) = (is_used && !has_expression(default), values::seconds(default)) {
        report.error("", format!("PROCTOR_DEFAULT_TIMEOUT takes {expected}, not \"{default}\""));
    }
    if let (false, Err(expected)) = (scale.is_empty(), values::scale(scale)) {
        report.error("", format!("PROCTOR_TIMEOUT_SCALE takes {expected}, not \"{scale}\""));
    }
}

/// The properties by which CTest treats Proctor as it should treat the command.
pub fn ctest_properties(test: &Test, directory: &Directory) -> Properties {
    let mut properties = vec![
        ("SKIP_RETURN_CODE", Text::new(SKIPPED.to_string())),
        ("TIMEOUT", test_limit(test, directory)),
        ("WORKING_DIRECTORY", directory.binary_dir().clone()),
    ];
    properties.retain(|(_, value)| !value.is_empty());
    Properties([properties, directory.signal_properties()].concat())
}

/// The value of CTest's `TIMEOUT` property. Empty for no limit.
pub fn test_limit(test: &Test, directory: &Directory) -> Text {
    if test.has_timeout_per_case() {
        // Only Proctor will know how many cases there are.
        return Text::default();
    }
    // An ALWAYS step runs after a timeout too, so CTest has to wait that much longer.
    let always = test.steps.iter().filter(|(_, step)| step.has("ALWAYS")).map(|(_, step)| {
        let own = longest(&step.list("TIMEOUT"), DEFAULT_ALWAYS_TIMEOUT);
        own * scale(test) / 1000 + grace(test) + ENDING_MORE
    });
    limit(test, directory, always.sum())
}

/// The same for each of its discovered cases.
pub fn case_limit(test: &Test, directory: &Directory) -> Text {
    limit(test, directory, 0)
}

fn limit(test: &Test, directory: &Directory, more: u128) -> Text {
    let ranks = if test.call.has("RANKS") { ENDING_MORE } else { 0 };
    let waits = if directory.ctest_signals_timeouts() { CTEST_WAITS } else { 0 };
    let delay = (grace(test) + EXPLAINING + ranks + more).saturating_sub(waits);
    let retries =
        numbers(&test.call.list("RETRIES")).iter().map(|(_, it)| it / 1000).max().unwrap_or(0);
    let between = grace(test) + limits::BETWEEN_ATTEMPTS.as_millis() + more;
    let all = |one: u128| if retries == 0 { one } else { (one + between) * (retries + 1) };
    let limit = |own: u128| match all((own * scale(test)).div_ceil(1000)) + delay {
        _ if own == 0 => String::new(),
        limit => format!("{}.{:03}", limit / 1000, limit % 1000)
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
    };
    let timeout = timeout(test);
    if !has_expression(&timeout) {
        return Text::new(limit(longest(&timeout, DEFAULT_TIMEOUT)));
    }
    // Generator expressions cannot add, so this is a table of every number that the text holds.
    let entry = |(number, own): (Text, u128)| {
        text!["$<$<STREQUAL:", timeout, ",", number, ">:", limit(own), ">"]
    };
    Text::join(numbers(&timeout).into_iter().map(entry), "")
}

fn grace(test: &Test) -> u128 {
    longest(&test.call.list("GRACE_PERIOD"), DEFAULT_GRACE)
}

/// In thousandths.
fn scale(test: &Test) -> u128 {
    longest(&test.variables.timeout_scale, Duration::from_secs(1))
}

fn milliseconds(time: Duration) -> u128 {
    time.as_nanos().div_ceil(1_000_000)
}

/// The longest time that a number or a generator expression can give.
fn longest(seconds: &Text, default: Duration) -> u128 {
    match values::seconds(seconds) {
        Ok(time) => milliseconds(time),
        Err(_) if seconds.is_empty() => milliseconds(default),
        Err(_) => numbers(seconds).iter().map(|&(_, time)| time).max().unwrap_or(0),
    }
}

/// Each number in the text, once, with its time.
fn numbers(text: &Text) -> Vec<(Text, u128)> {
    let mut numbers = Vec::new();
    for word in
        text.bytes().split(|&byte| !byte.is_ascii_digit() && byte != b'.').map(Text::from_bytes)
    {
        let number = values::seconds(&word).ok().map(|time| (word, milliseconds(time)));
        numbers.extend(number.filter(|number| !numbers.contains(number)));
    }
    numbers
}
