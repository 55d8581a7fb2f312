//! No pattern panics the translator, and no way of cutting the output changes the answer.
#![no_main]

use std::slice;

use proctor::pattern::{self, Dialect, GroupPattern, Pattern, Scanner};

libfuzzer_sys::fuzz_target!(|input: (bool, u8, &[u8], &[u8])| {
    let (rust, read_size, source, output) = input;
    let dialect = if rust { Dialect::Rust } else { Dialect::CMake };
    pattern::hint(source, dialect);
    let Ok(pattern) = Pattern::new(source, dialect) else { return };
    let group = GroupPattern::new(source, dialect).ok();
    let scan = |size: usize| {
        let mut scanner =
            Scanner::new([&pattern]).in_order(slice::from_ref(&pattern)).with_groups(group.iter());
        output.chunks(size).for_each(|read| scanner.feed(read));
        let found = scanner.finish_all();
        (found.lines, found.order.line.map(|line| line.number))
    };
    assert_eq!(scan(usize::from(read_size) + 1), scan(usize::MAX));
});
