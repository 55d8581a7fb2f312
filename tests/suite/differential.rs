//! CMake's dialect, with the real ctest as the oracle.

use std::fmt::Write;

use proctor::pattern::{Dialect, Pattern, Scanner};
use proptest::strategy::{Strategy, ValueTree};

use crate::support::generate::{cmake_patterns, joined, runner};
use crate::support::*;

const PAIRS: usize = 3000;
const BATCH: usize = 250;

#[test]
fn patterns_match_what_they_match_in_ctest() {
    let outputs = joined(
        &[
            "a", "a", "b", "b", "c", "d", "n", "ab", "\n", "\r", "\r\n", "\0", "]", "-", ".", "\\",
            "{2}", "\u{e9}",
        ],
        0..9,
    );
    let (pairs, mut runner) = ((cmake_patterns(), outputs), runner(1));
    let pairs: Vec<_> =
        (0..PAIRS).map(|_| pairs.new_tree(&mut runner).unwrap().current()).collect();

    let (mut matched, mut invalid) = (0, 0);
    // In batches, since ctest's own time grows with the square of the tests in a file.
    for batch in pairs.chunks(BATCH) {
        let scratch = Scratch::new();
        let mut tests = String::new();
        for (index, (pattern, output)) in batch.iter().enumerate() {
            scratch.write(&index.to_string(), output);
            let pattern = pattern.replace('\\', r"\\").replace('\r', r"\r").replace('\n', r"\n");
            writeln!(tests, "add_test({index} /bin/cat {index})").unwrap();
            writeln!(
                tests,
                "set_tests_properties({index} PROPERTIES PASS_REGULAR_EXPRESSION \"{pattern}\")"
            )
            .unwrap();
        }
        scratch.write("CTestTestfile.cmake", tests);
        let results = run(command("ctest").current_dir(scratch.path(""))).results();
        assert_eq!(results.len(), batch.len());

        for (index, shown) in results {
            let (source, output) = &batch[index.parse::<usize>().unwrap()];
            let ours = Pattern::new(source.as_bytes(), Dialect::CMake).map(|pattern| {
                let mut scanner = Scanner::new([&pattern]);
                scanner.feed(output.as_bytes());
                scanner.finish()[0].is_some()
            });
            // CTest never matches an invalid pattern.
            assert_eq!(ours == Ok(true), shown == "Passed", "{source:?} on {output:?}: {ours:?}");
            matched += usize::from(ours == Ok(true));
            invalid += usize::from(ours.is_err());
        }
    }
    assert!(
        matched > PAIRS / 10 && PAIRS - invalid >= 2000,
        "{matched} matched, {invalid} invalid"
    );
}

#[test]
fn the_same_patterns_are_invalid_as_in_cmake() {
    let mut runner = runner(1);
    let scratch = Scratch::new();
    for _ in 0..150 {
        let source = cmake_patterns().new_tree(&mut runner).unwrap().current();
        let script =
            scratch.write("try.cmake", "string(REGEX REPLACE \"$ENV{PATTERN}\" \"\" out \"\")");
        let theirs = run(command("cmake").arg("-P").arg(script).env("PATTERN", &source));
        let ours = Pattern::new(source.as_bytes(), Dialect::CMake);
        assert_eq!(
            ours.is_err(),
            theirs.text.contains("RegularExpression::compile"),
            "{source:?}: {}",
            theirs.text
        );
    }
}
