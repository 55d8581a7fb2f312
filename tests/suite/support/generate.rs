//! Seeded generators, so that every run tries the same cases.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

pub fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Strings made of the pieces, of which there are `count`.
pub fn joined(
    pieces: &'static [&'static str],
    count: std::ops::Range<usize>,
) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), count).prop_map(|pieces| pieces.concat())
}

/// Patterns in CMake's dialect, valid or not.
pub fn cmake_patterns() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a", "a", "b", "b", "c", "ab", "d", ".", ".", "*", "+", "?", "|", "(", ")", "(a|b)",
        "(a|)", "(b*)", "()", "^", "$", "\n", "\r", "[ab]", "[^a]", "[a-c]", "[a-b-d]", "[c-a]",
        "[]a]", "[^]]", "[-a]", "[a-]", "[\\d]", "[", "]", "-", "{2}", "\\d", "\\.", "\\n", "\\",
        "\u{e9}",
    ];
    joined(PIECES, 1..6)
}
