//! The forms that only CMake, and the installing of tests, write into a spec.
//!
//! `file(GENERATE)` expands generator expressions after any escaping, so their results cannot go
//! into JSON. They go raw into a file that the spec names, each after a line with its key.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files;
use crate::text::{self, Text};

/// Each value ends with a record separator and a newline.
const MARK: &[u8] = b"\x1e\n#proctor-value ";
const LAST_KEY: &[u8] = b"end";
/// One value can be named many times, so the spec's own limit does not bound the result.
const LIMIT: usize = 64 << 20;

pub fn schemas() -> [Value; 5] {
    let form = |key: &str, description: &str, value: Value| {
        json!({
            "description": description,
            "type": "object",
            "properties": { key: value },
            "required": [key],
            "additionalProperties": false
        })
    };
    let text = json!({ "$ref": "#/$defs/Text" });
    [
        form(
            "generated",
            "The value with this key in the values file.",
            json!({ "type": "string" }),
        ),
        form("list", "In an array: the elements of this CMake list.", text.clone()),
        form("words", "In an array: the same, with the empty elements too.", text.clone()),
        form("assignments", "In an array: the NAME=value pieces of this text.", text.clone()),
        form(
            "rooted",
            "These pieces, with the spec's root between them.",
            json!({ "type": "array", "items": text }),
        ),
    ]
}

/// The form for a text whose pieces have the root between them.
pub fn rooted(pieces: &[Text]) -> Value {
    match pieces {
        [whole] => whole.to_json(),
        _ => json!({ "rooted": pieces }),
    }
}

/// A values file as it is given to `file(GENERATE)`, from keys and their expressions.
pub fn encode_values<'v>(values: impl Iterator<Item = (&'v str, &'v Text)>) -> Text {
    let mut file = Vec::new();
    for (key, expression) in values {
        // `file(GENERATE)` drops a carriage return at the end of a line, so none may stand there.
        let expression = expression.replace(b"\r\n", b"\r\x1e\n");
        file.extend([MARK, key.as_bytes(), b"\n", expression.bytes()].concat());
    }
    file.extend([MARK, LAST_KEY, b"\n"].concat());
    Text::from_bytes(&file[b"\x1e\n".len()..])
}

/// `directory` is the spec's.
pub fn fill(
    tree: &mut Value,
    directory: &Path,
    read_values: impl FnOnce(&Text) -> Result<Vec<u8>>,
) -> Result<()> {
    let read = || {
        let stem = tree.get("values").context("cannot read its values: it names no \"values\"")?;
        anyhow::Ok([b"\x1e\n", &read_values(&Text::deserialize(stem)?)?[..]].concat())
    };
    let file = refers_to_values(tree).then(read).transpose()?;
    let values = file.as_deref().map(index).transpose()?.unwrap_or_default();
    let root = tree.get("root").map(Text::deserialize).transpose()?.unwrap_or_default();
    let root = Text::new(files::normalize(&directory.join(root.path())));
    ValueResolver { values, root, room: LIMIT }.fill(tree)
}

fn sole<'v>(node: &'v Value, key: &str) -> Option<&'v Value> {
    node.as_object().filter(|object| object.len() == 1)?.get(key)
}

fn refers_to_values(node: &Value) -> bool {
    match node {
        Value::Array(items) => items.iter().any(refers_to_values),
        Value::Object(object) => {
            sole(node, "generated").is_some() || object.values().any(refers_to_values)
        }
        _ => false,
    }
}

fn index(file: &[u8]) -> Result<HashMap<&[u8], &[u8]>> {
    let marks: Vec<usize> = memmem::find_iter(file, MARK).collect();
    let ends = marks.iter().skip(1).copied().chain([file.len()]);
    let entries = marks.iter().zip(ends).filter_map(|(start, end)| {
        let entry = &file[start + MARK.len()..end];
        let newline = memchr::memchr(b'\n', entry)?;
        Some((&entry[..newline], &entry[newline + 1..]))
    });
    let values: HashMap<_, _> = entries.collect();
    if !values.contains_key(LAST_KEY) {
        bail!("its values file is cut short; run CMake again");
    }
    Ok(values)
}

struct ValueResolver<'f> {
    values: HashMap<&'f [u8], &'f [u8]>,
    root: Text,
    room: usize,
}

impl ValueResolver<'_> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room =
            self.room.checked_sub(bytes).context("its values exceed the limit of 64 MiB")?;
        Ok(())
    }

    fn fill(&mut self, node: &mut Value) -> Result<()> {
        if let Some(key) = sole(node, "generated").and_then(Value::as_str) {
            let value = *self
                .values
                .get(key.as_bytes())
                .context("its values file is out of date; run CMake again")?;
            self.spend(value.len())?;
            // `file(GENERATE)` would have dropped the CR, had CMake not put something after it.
            *node = Text::from_bytes(value).replace(b"\r\x1e\n", b"\r\n").to_json();
        } else if let Some(pieces) = sole(node, "rooted") {
            let pieces = Vec::<Text>::deserialize(pieces)?;
            self.spend(pieces.len() * self.root.bytes().len())?;
            let pieces: Vec<&[u8]> = pieces.iter().map(Text::bytes).collect();
            *node = Text::from_bytes(pieces.join(self.root.bytes())).to_json();
        } else if let Value::Object(object) = node {
            object.values_mut().try_for_each(|value| self.fill(value))?;
        } else if let Value::Array(items) = node {
            for mut item in std::mem::take(items) {
                self.fill(&mut item)?;
                let pieces = if let Some(list) = sole(&item, "list") {
                    Text::deserialize(list)?.list_elements()
                } else if let Some(list) = sole(&item, "words") {
                    let list = Text::deserialize(list)?;
                    let words =
                        text::cut_list(list.bytes(), true).into_iter().map(Text::from_bytes);
                    words.filter(|_| !list.is_empty()).collect()
                } else if let Some(text) = sole(&item, "assignments") {
                    split_assignments(&Text::deserialize(text)?)
                } else {
                    items.push(item);
                    continue;
                };
                items.extend(pieces.iter().map(Text::to_json));
            }
        }
        Ok(())
    }
}

/// `A=1;B=2` is two assignments. A piece with no `NAME=` continues the value before it.
pub fn split_assignments(text: &Text) -> Vec<Text> {
    let mut assignments: Vec<Vec<u8>> = Vec::new();
    let mut separators = 0;
    for piece in text::cut_list(text.bytes(), false) {
        separators += 1;
        if piece.is_empty() {
            continue;
        }
        match assignments.last_mut() {
            Some(last) if last.contains(&b'=') && !starts_assignment(&piece) => {
                last.extend(std::iter::repeat_n(b';', separators));
                last.extend(piece);
            }
            _ => assignments.push(piece),
        }
        separators = 0;
    }
    assignments.into_iter().map(Text::from_bytes).collect()
}

fn starts_assignment(piece: &[u8]) -> bool {
    let name = piece.iter().take_while(|b| b.is_ascii_alphanumeric() || b"_.-".contains(b)).count();
    piece.get(name) == Some(&b'=')
        && piece.first().is_some_and(|&b| b.is_ascii_alphabetic() || b == b'_')
}
