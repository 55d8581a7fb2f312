//! JSON, by structure.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::comparison::{Comparison, Difference, LIMIT_MIB, MOST_SHOWN};
use super::json_reader::{Document, Offset, Value};
use crate::files;
use crate::text::excerpt;

fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(path, LIMIT_MIB).with_context(|| format!("cannot read {}", path.display()))
}

pub fn check(path: &Path) -> Result<()> {
    Document::parse(&read(path)?, path).map(drop)
}

pub fn compare(comparison: &Comparison) -> Result<Option<Difference>> {
    let masked = |path| {
        let content = read(path)?;
        anyhow::Ok(match comparison.rules.masks.name_directories(&content) {
            Cow::Owned(named) => named,
            Cow::Borrowed(_) => content,
        })
    };
    let (actual, expected) = (masked(comparison.actual)?, masked(comparison.expected)?);
    let mut walk = Walk {
        comparison,
        actual: &Document::parse(&actual, comparison.actual)?,
        expected: &Document::parse(&expected, comparison.expected)?,
        path: "$".into(),
        found: Vec::new(),
    };
    walk.compare(Some(Document::ROOT), Some(Document::ROOT));
    let more = if walk.found.len() == MOST_SHOWN { "... and perhaps more\n" } else { "" };
    Ok(walk.found.first().map(|first| Difference {
        summary: first.clone(),
        detail: walk.found.join("\n") + "\n" + more,
    }))
}

struct Walk<'a> {
    comparison: &'a Comparison<'a>,
    actual: &'a Document<'a>,
    expected: &'a Document<'a>,
    path: String,
    found: Vec<String>,
}

impl Walk<'_> {
    fn compare(&mut self, actual: Option<Offset>, expected: Option<Offset>) {
        if self.found.len() == MOST_SHOWN
            || self.comparison.rules.ignore.matches(self.path.as_bytes())
        {
            return;
        }
        let rules = self.comparison.rules;
        let (tolerance, masks) = (rules.tolerance.unwrap_or_default(), &rules.masks);
        let ours = actual.map(|start| (start, self.actual.value(start)));
        let theirs = expected.map(|start| (start, self.expected.value(start)));
        match (&ours, &theirs) {
            (Some((a, _)), Some((b, _)))
                if self.actual.spelling(*a) == self.expected.spelling(*b) => {}
            (Some((_, Value::Text(a))), Some((_, Value::Text(b))))
                if masks.blank(a) == masks.blank(b) => {}
            (Some((_, Value::Number(a))), Some((_, Value::Number(b))))
                if tolerance.accepts(a, b) => {}
            (Some((a, Value::Array)), Some((b, Value::Array))) => self.compare_arrays(*a, *b),
            (Some((a, Value::Object)), Some((b, Value::Object))) => self.compare_objects(*a, *b),
            _ => {
                let actual = ours.map_or("missing".into(), |(_, value)| value.shown());
                let expected = theirs.map_or("nothing".into(), |(_, value)| value.shown());
                self.found.push(format!("{} is {actual}, expected {expected}", self.path));
            }
        }
    }

    fn compare_arrays(&mut self, actual: Offset, expected: Offset) {
        let (mut ours, mut theirs) =
            (self.actual.elements(actual), self.expected.elements(expected));
        for index in 0_usize.. {
            match (ours.next(), theirs.next()) {
                (None, None) => break,
                (ours, theirs) => self.descend(format_args!("[{index}]"), ours, theirs),
            }
        }
    }

    fn compare_objects(&mut self, actual: Offset, expected: Offset) {
        let mut sides =
            [(self.actual, actual), (self.expected, expected)].map(|(document, object)| {
                let named = move |key: Offset| (document.key(key), document.member(key));
                document.keys(object).into_iter().map(named).peekable()
            });
        while let Some(key) = sides.iter_mut().filter_map(|side| Some(side.peek()?.0.clone())).min()
        {
            let [ours, theirs] = sides.each_mut().map(|side| side.next_if(|(it, _)| *it == key)?.1);
            self.descend(format_args!(".{}", excerpt(&key)), ours, theirs);
        }
    }

    fn descend(
        &mut self,
        step: std::fmt::Arguments,
        actual: Option<Offset>,
        expected: Option<Offset>,
    ) {
        let length = self.path.len();
        _ = self.path.write_fmt(step);
        self.compare(actual, expected);
        self.path.truncate(length);
    }
}
