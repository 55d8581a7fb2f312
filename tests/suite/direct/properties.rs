//! What must hold for any pattern, any output and any way of cutting it into reads.

use proctor::keywords::values::Leftovers;
use proctor::os::{Ending, Signal};
use proctor::pattern::{Dialect, Pattern, Scanner};
use proctor::record::Grade;
use proctor::verdict::{Exit, Expectations, Observations, PatternRole, Status, judge};
use proptest::prelude::*;

use crate::support::generate::{cmake_patterns, joined, runner};

const RUST_PIECES: &[&str] = &[
    "a",
    "b",
    "abc",
    "abcab",
    "\u{e9}",
    " ",
    ".",
    "*",
    "+",
    "?",
    "|",
    "^",
    "$",
    r"\b",
    r"\B",
    r"(?-u:\b)",
    r"\n",
    "(?i)",
    "[^a]",
    "(ab|c)",
    r"\A",
    r"\z",
];
const TEXT: &[&str] = &["a", "b", "c", "abc", "AB", "\u{e9}", " ", "\n"];
const RAW: &[&str] = &[
    "a",
    "b",
    "c",
    "abc",
    "\u{e9}",
    " ",
    "\n",
    "\r",
    "\0",
    "\x1b",
    "[",
    "m",
    "\x1b[1;31m",
    "\x1b(B",
    "\x1b]8;;x\x1b\\",
    "\x1b]8;",
];

fn scan(pattern: &Pattern, output: &[u8], cuts: &[usize]) -> Option<String> {
    let mut scanner = Scanner::new([pattern]);
    let mut rest = output;
    for &cut in cuts {
        let (read, after) = rest.split_at(cut.min(rest.len()));
        scanner.feed(read);
        rest = after;
    }
    scanner.feed(rest);
    scanner.finish().remove(0)
}

fn cuts() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..7_usize, 0..30)
}

#[test]
fn the_verdict_does_not_depend_on_where_reads_split_the_output() {
    let patterns = prop_oneof![
        (cmake_patterns(), Just(Dialect::CMake)),
        (joined(RUST_PIECES, 1..5), Just(Dialect::Rust))
    ];
    let property = |((source, dialect), output, cuts): ((String, Dialect), String, Vec<usize>)| {
        let Ok(pattern) = Pattern::new(source.as_bytes(), dialect) else { return Ok(()) };
        let whole = scan(&pattern, output.as_bytes(), &[]);
        prop_assert_eq!(&scan(&pattern, output.as_bytes(), &cuts), &whole);
        prop_assert_eq!(&scan(&pattern, output.as_bytes(), &vec![1; output.len()]), &whole);
        Ok(())
    };
    runner(4000).run(&(patterns, joined(RAW, 0..25), cuts()), property).unwrap();
}

#[test]
fn the_rust_dialect_agrees_with_the_regex_crate() {
    let property = |(source, output, cuts): (String, String, Vec<usize>)| {
        let output = output + "\n";
        let theirs = regex::bytes::RegexBuilder::new(&source).multi_line(true).build();
        let ours = Pattern::new(source.as_bytes(), Dialect::Rust);
        let ours = ours.ok().map(|pattern| scan(&pattern, output.as_bytes(), &cuts).is_some());
        prop_assert_eq!(ours, theirs.ok().map(|regex| regex.is_match(output.as_bytes())));
        Ok(())
    };
    runner(3000).run(&(joined(RUST_PIECES, 1..6), joined(TEXT, 0..20), cuts()), property).unwrap();
}

/// Long reads are searched in several places at once, on a guess about what came before.
#[test]
fn a_rare_match_is_found_wherever_it_lies_in_long_output() {
    let sources = ["[a-c]x.*[yz]", "[a-c]x[^z]*[yY]", "[xz]\n[a-c]*[yz]", "[xy][^\n]*[xz]"];
    let rare = prop::collection::vec((0..3000_usize, prop::sample::select(&b"xyz"[..])), 0..5);
    let reads = prop::collection::vec(100..900_usize, 0..12);
    let lines = joined(&["a", "b", "c", "abc", "\n"], 3000..3001);
    let property = |(lines, rare, reads): (String, Vec<(usize, u8)>, Vec<usize>)| {
        let mut output = (lines + "\n").into_bytes();
        rare.into_iter().for_each(|(at, byte)| output[at] = byte);
        for source in sources {
            let pattern = Pattern::new(source.as_bytes(), Dialect::CMake).unwrap();
            let theirs = regex::bytes::Regex::new(&format!("(?s){source}")).unwrap();
            prop_assert_eq!(scan(&pattern, &output, &reads).is_some(), theirs.is_match(&output));
        }
        Ok(())
    };
    runner(300).run(&(lines, rare, reads), property).unwrap();
}

#[test]
fn the_first_rule_that_applies_decides() {
    let roles = [
        PatternRole::IgnoredPreload,
        PatternRole::SanitizerReport,
        PatternRole::Skip,
        PatternRole::Fail,
    ];
    let expected = Expectations {
        in_order: Vec::new(),
        measurements: Vec::new(),
        exit: Exit::Codes(vec![0]),
        patterns: roles.map(|role| (role, Pattern::new(b"x", Dialect::CMake).unwrap())).into(),
        skip_code: None,
        leftovers: Leftovers::Kill,
        timeout: None,
        has_pass_patterns: false,
        has_exit_codes: false,
    };
    let crash = Ending::Signalled(Signal::KILL);
    // Each row has its own cause, and every cause from the rows below that can stand beside it.
    for (ending, first_match, grade, status) in [
        (Ending::TimedOut, 0, Grade::Error, Status::Code(125)),
        (Ending::TimedOut, 1, Grade::Timeout, Status::Code(124)),
        (crash, 1, Grade::Exception, Status::Signal(Signal::KILL)),
        (Ending::Exited(3), 1, Grade::Failed, Status::Code(3)),
        (Ending::Exited(3), 2, Grade::Skipped, Status::Code(77)),
        (Ending::Exited(3), 3, Grade::Failed, Status::Code(3)),
        (Ending::Exited(77), 4, Grade::Failed, Status::Code(1)),
        (Ending::Exited(0), 3, Grade::Failed, Status::Code(1)),
        (Ending::Exited(0), 4, Grade::Passed, Status::Code(0)),
    ] {
        let matches =
            (0..roles.len()).map(|index| (index >= first_match).then(String::new)).collect();
        let verdict = judge(&expected, &Observations { matches, ..Observations::of(ending) });
        assert_eq!((verdict.grade, verdict.status), (grade, status), "{ending:?} {first_match}");
    }
}

#[test]
fn a_built_in_pattern_wakes_wherever_reads_cut_its_cue() {
    let pattern = Pattern::built_in("ERROR: [a-z]+Cue: ", &["Cue"]);
    let output = format!("{}\nan ERROR: longCue: here\n", "x".repeat(500));
    for cut in 0..output.len() {
        assert_eq!(
            scan(&pattern, output.as_bytes(), &[cut, 1]).as_deref(),
            Some("an ERROR: longCue: here")
        );
    }
}
