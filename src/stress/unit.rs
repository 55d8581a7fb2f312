//! The tests that make one round.

use std::collections::HashSet;

use crate::ctest::RegisteredTest;
use crate::pattern;
use crate::spec::{self, Layout};
use crate::text::Text;

/// CTest compiles a pattern into at most 32 KiB.
const LONGEST_PATTERN: usize = 8 << 10;

/// Whether it checks what its producer has made: a validate test, or a case of a shared run.
fn is_checker(test: &RegisteredTest) -> bool {
    test.call.as_ref().is_some_and(|call| {
        let loaded = || spec::load(&Layout::of(&call.spec), call.config.as_deref());
        call.case.is_some() || loaded().is_ok_and(|test| test.spec.validates.is_some())
    })
}

/// The tests in `start`, and those that `joins` adds, given the fixtures that `follows` names so far.
fn closure(
    tests: &[RegisteredTest],
    start: Vec<usize>,
    follows: &str,
    joins: impl Fn(&RegisteredTest, &HashSet<&Text>) -> bool,
) -> Vec<usize> {
    let (mut all, mut new) = (HashSet::new(), start);
    while !new.is_empty() {
        let fixtures: HashSet<&Text> =
            new.iter().flat_map(|&index| tests[index].list(follows)).collect();
        all.extend(new);
        new = (0..tests.len())
            .filter(|index| !all.contains(index) && joins(&tests[*index], &fixtures))
            .collect();
    }
    (0..tests.len()).filter(|index| all.contains(index)).collect()
}

fn names_any(test: &RegisteredTest, property: &str, fixtures: &HashSet<&Text>) -> bool {
    test.list(property).iter().any(|fixture| fixtures.contains(fixture))
}

/// The test and its checkers. CTest adds their fixtures' tests itself.
pub fn selected(tests: &[RegisteredTest], index: usize) -> Vec<usize> {
    let joins = |test: &RegisteredTest, fixtures: &HashSet<&Text>| {
        names_any(test, "FIXTURES_REQUIRED", fixtures) && is_checker(test)
    };
    let unit = closure(tests, vec![index], "FIXTURES_SETUP", joins);
    // A shared run leaves out the cases that are not selected, even those that CTest adds.
    let is_case = |index: usize| tests[index].call.as_ref().is_some_and(|it| it.case.is_some());
    let all = with_fixtures(tests, unit.clone());
    all.into_iter().filter(|index| is_case(*index) || unit.binary_search(index).is_ok()).collect()
}

pub fn with_fixtures(tests: &[RegisteredTest], selected: Vec<usize>) -> Vec<usize> {
    closure(tests, selected, "FIXTURES_REQUIRED", |test, fixtures| {
        names_any(test, "FIXTURES_SETUP", fixtures) || names_any(test, "FIXTURES_CLEANUP", fixtures)
    })
}

/// For ctest.
pub fn arguments(tests: &[RegisteredTest], selected: &[usize]) -> [Text; 2] {
    let names = Text::join(selected.iter().map(|&index| pattern::exactly(&tests[index].name)), "|");
    let numbers = || selected.iter().map(|index| format!(",{}", index + 1)).collect::<String>();
    match names.bytes().len() {
        ..LONGEST_PATTERN => ["-R".into(), names],
        _ => ["-I".into(), Text::new(format!("0,0,0{}", numbers()))],
    }
}
