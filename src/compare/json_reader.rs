//! A lenient JSON reader.
//!
//! Real programs write `NaN`, `Infinity` and `1.0D+00`, which strict readers refuse, and numbers
//! must keep their spelling to be compared exactly.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::number;
use crate::text::{excerpt, without_bom};

const MAX_NESTING: usize = 256;
pub(super) enum Node<'a> {
    /// `true`, `false` or `null`.
    Word(&'a [u8]),
    Number(&'a [u8]),
    Text(Cow<'a, [u8]>),
    Array(Vec<Node<'a>>),
    /// Sorted by key. A repeated key keeps all its values, in order.
    Object(Vec<(Cow<'a, [u8]>, Node<'a>)>),
}

impl Node<'_> {
    pub fn shown(&self) -> String {
        match self {
            Self::Word(text) | Self::Number(text) => excerpt(text),
            Self::Text(text) => format!("\"{}\"", excerpt(text)),
            Self::Array(_) => "an array".into(),
            Self::Object(_) => "an object".into(),
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
}

type Read<T> = Result<T, &'static str>;

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(&[byte]).inspect(|rest| self.rest = rest).is_some()
    }

    fn node(&mut self, depth: usize) -> Read<Node<'a>> {
        let nested = || {
            if depth < MAX_NESTING { Ok(depth + 1) } else { Err("nesting beyond the limit of 256") }
        };
        if self.eat(b'[') {
            let depth = nested()?;
            return self.items(b']', |reader| reader.node(depth)).map(Node::Array);
        }
        if self.eat(b'{') {
            let depth = nested()?;
            let mut members = self.items(b'}', |reader| {
                let key = reader.text()?;
                if reader.eat(b':') {
                    Ok((key, reader.node(depth)?))
                } else {
                    Err("a missing colon")
                }
            })?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            return Ok(Node::Object(members));
        }
        let starts = |words: &[&str]| {
            words.iter().find(|word| self.rest.starts_with(word.as_bytes())).map(|word| word.len())
        };
        if let Some(length) = starts(&["true", "false", "null"]) {
            Ok(Node::Word(self.take(length)))
        } else if let Some(length) = number::length(self.rest).or(starts(&[
            "NaN",
            "nan",
            "-nan",
            "Infinity",
            "-Infinity",
            "inf",
            "-inf",
        ])) {
            Ok(Node::Number(self.take(length)))
        } else {
            self.text().map(Node::Text).map_err(|problem| {
                if self.rest.starts_with(b"\"") { problem } else { "a missing value" }
            })
        }
    }

    fn items<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return Err("a missing comma or closing bracket");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn text(&mut self) -> Read<Cow<'a, [u8]>> {
        self.rest = self.rest.trim_ascii_start();
        if !self.rest.starts_with(b"\"") {
            return Err("a missing key");
        }
        let mut end = 1;
        loop {
            end += self
                .rest
                .get(end..)
                .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
                .ok_or("a string that is not closed")?;
            if self.rest[end] == b'"' {
                break;
            }
            end += 2;
        }
        let (quoted, inside) = (&self.rest[..=end], &self.rest[1..end]);
        let text = match inside.contains(&b'\\') {
            true => serde_json::from_slice::<String>(quoted)
                .map_err(|_| "a string with a bad escape")?
                .into_bytes()
                .into(),
            false => inside.into(),
        };
        self.take(end + 1);
        Ok(text)
    }
}

pub(super) fn parse<'a>(content: &'a [u8], path: &Path) -> Result<Node<'a>> {
    let mut reader = Reader { rest: without_bom(content) };
    let whole = reader.node(0).and_then(|node| {
        if reader.rest.trim_ascii().is_empty() { Ok(node) } else { Err("text after the value") }
    });
    whole.map_err(|problem| {
        let line =
            1 + memchr::memchr_iter(b'\n', &content[..content.len() - reader.rest.len()]).count();
        anyhow!("{} is not JSON: {problem} in line {line}", path.display())
    })
}
