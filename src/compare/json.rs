//! JSON, by structure.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::comparison::{Comparison, Difference, LIMIT_MIB};
use super::json_reader::{Node, parse};
use crate::files;
use crate::text::excerpt;

const MOST_SHOWN: usize = 20;

fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(path, LIMIT_MIB).with_context(|| format!("cannot read {}", path.display()))
}

pub fn check(path: &Path) -> Result<()> {
    parse(&read(path)?, path).map(drop)
}

pub fn compare(comparison: &Comparison) -> Result<Option<Difference>> {
    let (actual, expected) = (read(comparison.actual)?, read(comparison.expected)?);
    let mut walk = Walk { comparison, path: "$".into(), found: Vec::new() };
    walk.compare(
        Some(&parse(&actual, comparison.actual)?),
        Some(&parse(&expected, comparison.expected)?),
    );
    let more = if walk.found.len() == MOST_SHOWN { "... and perhaps more\n" } else { "" };
    Ok(walk.found.first().map(|first| Difference {
        summary: first.clone(),
        detail: walk.found.join("\n") + "\n" + more,
    }))
}

struct Walk<'a> {
    comparison: &'a Comparison<'a>,
    path: String,
    found: Vec<String>,
}

impl Walk<'_> {
    fn compare(&mut self, actual: Option<&Node>, expected: Option<&Node>) {
        if self.found.len() == MOST_SHOWN || self.comparison.ignore.matches(self.path.as_bytes()) {
            return;
        }
        let tolerance = self.comparison.tolerance.unwrap_or_default();
        match (actual, expected) {
            (Some(Node::Word(a)), Some(Node::Word(b))) if a == b => {}
            (Some(Node::Text(a)), Some(Node::Text(b))) if a == b => {}
            (Some(Node::Number(a)), Some(Node::Number(b))) if tolerance.accepts(a, b) => {}
            (Some(Node::Array(a)), Some(Node::Array(b))) => {
                for index in 0..a.len().max(b.len()) {
                    self.descend(format_args!("[{index}]"), a.get(index), b.get(index));
                }
            }
            (Some(Node::Object(a)), Some(Node::Object(b))) => {
                let (mut a, mut b) = (a.iter().peekable(), b.iter().peekable());
                while let Some(key) =
                    [a.peek(), b.peek()].into_iter().flatten().map(|&(key, _)| key).min()
                {
                    let (ours, theirs) = (
                        a.next_if(|member| member.0 == *key),
                        b.next_if(|member| member.0 == *key),
                    );
                    self.descend(
                        format_args!(".{}", excerpt(key)),
                        ours.map(|member| &member.1),
                        theirs.map(|member| &member.1),
                    );
                }
            }
            _ => {
                let (actual, expected) = (
                    actual.map_or("missing".into(), Node::shown),
                    expected.map_or("nothing".into(), Node::shown),
                );
                self.found.push(format!("{} is {actual}, expected {expected}", self.path));
            }
        }
    }

    fn descend(
        &mut self,
        step: std::fmt::Arguments,
        actual: Option<&Node>,
        expected: Option<&Node>,
    ) {
        let length = self.path.len();
        _ = self.path.write_fmt(step);
        self.compare(actual, expected);
        self.path.truncate(length);
    }
}
