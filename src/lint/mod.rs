//! `proctor lint`: mistakes that let a test pass, or fail, for the wrong reason.

mod finding;
mod source;
mod tree;

pub use finding::Finding;
pub use source::check_file;
pub use tree::check_tree;

pub const RULES: [&str; 13] = [
    "invalid-pattern",
    "perl-habit",
    "split-pattern",
    "pass-hides-exit-code",
    "will-fail-with-patterns",
    "preload-on-launcher",
    "misspelt-name",
    "property-set-twice",
    "fixture-never-set-up",
    "depends-without-fixture",
    "shared-output",
    "no-labels",
    "no-timeout",
];
