//! Edits a file's calls in place.

use std::collections::BTreeMap;
use std::ops::Range;

use super::translate;
use crate::listfile::{self, Argument, Command, DeclaredTest, Document};

type Edit = (Range<usize>, Vec<u8>);

pub(super) struct Editor<'d> {
    document: &'d Document<'d>,
    edits: Vec<Edit>,
    /// By its start: each property call, how many tests it names, and those that no longer need it.
    dropped: BTreeMap<usize, (&'d Command<'d>, usize, Vec<&'d Argument<'d>>)>,
    /// The blocks in which `find_package(Proctor)` has been added.
    found_in: Vec<&'d [usize]>,
}

impl<'d> Editor<'d> {
    pub fn new(document: &'d Document<'d>) -> Self {
        Self { document, edits: Vec::new(), dropped: BTreeMap::new(), found_in: Vec::new() }
    }

    pub fn convert(&mut self, test: &DeclaredTest<'d>, call: &'d Command<'d>, lines: &[Vec<u8>]) {
        let source = self.document.source;
        let newline = self.newline();
        let indentation = |offset: usize| {
            let line = &source[listfile::line_start(source, offset)..];
            &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
        };
        let mut head = Vec::new();
        if !self.is_found(call) {
            head =
                [b"find_package(Proctor REQUIRED)", newline, indentation(call.span.start)].concat();
            self.found_in.push(&call.blocks);
        }
        head.extend(b"proctor_add_execute_test");
        self.edits.push((call.span.start..call.span.start + call.name.len(), head));
        match &call.arguments[..] {
            [keyword, ..] if keyword.span != test.name.span => self.remove_word(keyword),
            _ => self
                .edits
                .push((test.command[0].span.start..test.command[0].span.start, b"COMMAND ".into())),
        }
        for word in &test.command {
            self.edits.extend(
                Some(translate::literally(word))
                    .filter(|text| text != word.raw)
                    .map(|text| (word.span.clone(), text)),
            );
        }

        let (close, last) = (
            call.span.end - 1,
            call.arguments.last().map_or(call.span.end - 1, |last| last.span.end),
        );
        let is_one_line = !source[call.span.start..last].contains(&b'\n');
        let indent = if is_one_line {
            [indentation(call.span.start), b"  "].concat()
        } else {
            indentation(last).to_vec()
        };
        // After a comment on the last argument's line, and otherwise right after the argument.
        let at = last + source[last..close].trim_ascii_end().len();
        self.edits.push((
            at..at,
            lines.iter().flat_map(|line| [newline, &indent, line].concat()).collect(),
        ));

        for setting in &test.settings {
            let (_, _, names) = self.dropped.entry(setting.call.span.start).or_insert((
                setting.call,
                setting.tests.len(),
                Vec::new(),
            ));
            let ours = setting.tests.iter().filter(|name| name.inside == test.name.inside);
            let new: Vec<_> =
                ours.filter(|name| !names.iter().any(|known| known.span == name.span)).collect();
            names.extend(new);
        }
    }

    fn newline(&self) -> &'static [u8] {
        let source = self.document.source;
        if source[..listfile::line_end(source, 0)].ends_with(b"\r") { b"\r\n" } else { b"\n" }
    }

    fn is_found(&self, call: &Command) -> bool {
        let finds = |other: &&Command| {
            other.name == "find_package"
                && other.arguments.first().is_some_and(|name| name.inside == b"Proctor")
        };
        let earlier = self
            .document
            .commands
            .iter()
            .take_while(|other| other.span.start < call.span.start)
            .filter(finds);
        self.found_in
            .iter()
            .copied()
            .chain(earlier.map(|other| &other.blocks[..]))
            .any(|blocks| call.blocks.starts_with(blocks))
    }

    fn remove_word(&mut self, word: &Argument) {
        let blanks = self.document.source[word.span.end..]
            .iter()
            .take_while(|byte| b" \t".contains(byte))
            .count();
        self.edits.push((word.span.start..word.span.end + blanks, Vec::new()));
    }

    /// Comments inside the call are kept.
    fn remove_call(&mut self, call: &Command) {
        let source = self.document.source;
        let (start, end) = (
            listfile::line_start(source, call.span.start),
            listfile::line_end(source, call.span.end),
        );
        let comments =
            self.document.comments.iter().filter(|comment| call.span.contains(&comment.start));
        let kept: Vec<u8> = comments
            .flat_map(|comment| {
                [
                    &source[start..call.span.start],
                    source[comment.clone()].trim_ascii_end(),
                    self.newline(),
                ]
                .concat()
            })
            .collect();
        let is_alone = source[start..call.span.start].trim_ascii().is_empty()
            && source[call.span.end..end].trim_ascii().is_empty();
        self.edits.push(match is_alone {
            true => (start..(end + 1).min(source.len()), kept),
            false => (call.span.clone(), kept.trim_ascii_start().to_vec()),
        });
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (call, count, names) in std::mem::take(&mut self.dropped).into_values() {
            if names.len() == count {
                self.remove_call(call)
            } else {
                names.iter().for_each(|name| self.remove_word(name))
            }
        }
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (source, mut text, mut from) = (self.document.source, Vec::new(), 0);
        for (span, replacement) in &self.edits {
            text.extend_from_slice(&source[from..span.start.max(from)]);
            text.extend_from_slice(replacement);
            from = span.end;
        }
        text.extend_from_slice(&source[from..]);
        text
    }
}
