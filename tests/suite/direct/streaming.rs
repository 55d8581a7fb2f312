//! Orders, last matches and skipped lines, beside the regex crate on the whole output.

use proctor::pattern::{Dialect, Found, GroupPattern, Pattern, Scanner};
use proptest::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use crate::support::generate::{joined, runner};

fn scan(mut scanner: Scanner, mut output: &[u8], reads: &[usize]) -> Found {
    for &length in reads {
        let (read, rest) = output.split_at(length.min(output.len()));
        scanner.feed(read);
        output = rest;
    }
    scanner.feed(output);
    scanner.finish_all()
}

fn regex(source: &str) -> Regex {
    RegexBuilder::new(source).multi_line(true).build().unwrap()
}

#[test]
fn an_order_holds_exactly_if_its_patterns_match_with_anything_between_them() {
    let sources = [
        "a",
        "ab",
        "b+c",
        "^a",
        "c$",
        r"\ba",
        r"b\b",
        r"(?-u:\b)c",
        "a.*c",
        r"\n",
        "a|bc",
        "\u{e9}",
        r"\z",
    ];
    let order = prop::collection::vec(prop::sample::select(sources.to_vec()), 1..5);
    let output = joined(&["a", "b", "c", " ", "\u{e9}", "\n"], 0..25);
    let property = |(order, output, reads): (Vec<&str>, String, Vec<usize>)| {
        let output = output + "\n";
        let patterns: Vec<_> =
            order.iter().map(|it| Pattern::new(it.as_bytes(), Dialect::Rust).unwrap()).collect();
        let progress =
            |reads| scan(Scanner::new([]).in_order(&patterns), output.as_bytes(), reads).order;
        let holds = |count: &usize| {
            let groups: Vec<String> =
                order[..*count].iter().map(|it| format!("(?:{it})")).collect();
            regex(&groups.join("(?s:.)*")).is_match(output.as_bytes())
        };
        let (whole, cut) = (progress(&[]), progress(&reads));
        prop_assert_eq!(whole.matched, (1..=order.len()).take_while(holds).count());
        prop_assert_eq!(format!("{whole:?}"), format!("{cut:?}"));
        Ok(())
    };
    runner(1500).run(&(order, output, prop::collection::vec(0..7_usize, 0..30)), property).unwrap();
}

#[test]
fn the_last_match_does_not_depend_on_where_reads_split_the_output() {
    let sources = ["a([0-9]+)", "^([0-9]+)b", "x(.*)$", "x\n([0-9]*)", "([0-9])\n\nx"];
    let output =
        (joined(&["a", "b", "1", "23", "\n"], 0..3000), prop::collection::vec(0..3000_usize, 0..3));
    let reads = prop::collection::vec(prop_oneof![0..5_usize, 100..5000_usize], 0..12);
    let property = |(source, (text, rare), reads): (&str, (String, Vec<usize>), Vec<usize>)| {
        let mut output = text.into_bytes();
        rare.iter().for_each(|&at| output.insert(at.min(output.len()), b'x'));
        output.push(b'\n');
        let pattern = GroupPattern::new(source.as_bytes(), Dialect::CMake).unwrap();
        let group = scan(Scanner::new([]).with_groups([&pattern].into_iter()), &output, &reads)
            .groups
            .remove(0);
        let theirs = regex(source).captures_iter(&output).last().map(|it| it[1].to_vec());
        prop_assert_eq!(group.map(|it| it.line[it.span].to_vec()), theirs);
        Ok(())
    };
    runner(300).run(&(prop::sample::select(sources.to_vec()), output, reads), property).unwrap();
}

#[test]
fn a_figure_is_whole_in_a_line_that_never_ends() {
    let pattern = GroupPattern::new(b"([0-9]+) MB", Dialect::CMake).unwrap();
    let ends = [1 << 20, (1 << 20) + (64 << 10), (1 << 20) + (48 << 10)];
    for start in ends.into_iter().flat_map(|end| end - 9..end + 2) {
        let output = [".".repeat(start), "12345 MB".into(), ".".repeat(1_200_000)].concat();
        let scanner = Scanner::new([]).with_groups([&pattern].into_iter());
        let group = scan(scanner, output.as_bytes(), &[64 << 10; 40]).groups.remove(0).unwrap();
        assert_eq!(&group.line[group.span], b"12345", "{start}");
    }
}

/// Lines in which no match can begin or end are not read by the automaton at all.
#[test]
fn no_line_that_matches_is_skipped() {
    let sources = [
        "[X-Z][X-Z]+[0-9]",
        "[XY]",
        "^[X-Z]a",
        "[a-c]+XY$",
        "a.*XY",
        r"(?-u:\b)[XZ][YZ]",
        "(X|Yb)[Z1]?c",
        "[^a-c1\n]{2}",
    ];
    let rare =
        prop::collection::vec((0..4000_usize, joined(&["X", "Y", "Z", "1", "XY"], 1..4)), 0..3);
    let lines = joined(&["a", "b", "c", "abc1", "\n"], 4000..4001);
    let property = |(mut output, rare, reads): (String, Vec<(usize, String)>, Vec<usize>)| {
        rare.iter().for_each(|(at, text)| output.insert_str(*at, text));
        output.push('\n');
        for source in sources {
            let pattern = Pattern::new(source.as_bytes(), Dialect::Rust).unwrap();
            let ours = scan(Scanner::new([&pattern]), output.as_bytes(), &reads).lines.remove(0);
            let theirs = regex(source);
            prop_assert_eq!(
                ours.as_deref(),
                output.lines().find(|line| theirs.is_match(line.as_bytes())),
                "{}",
                source
            );
        }
        Ok(())
    };
    runner(150)
        .run(&(lines, rare, prop::collection::vec(900..3000_usize, 0..3)), property)
        .unwrap();
}
