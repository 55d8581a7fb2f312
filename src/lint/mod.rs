//! `proctor lint`: mistakes that let a test pass, or fail, for the wrong reason.

mod source;
mod tree;

use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

use crate::listfile::{self, Document};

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

#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub fix: String,
    /// The line that it is in.
    pub snippet: String,
    #[serde(skip)]
    marked: Range<usize>,
}

struct Fault {
    rule: &'static str,
    span: Range<usize>,
    message: String,
    fix: String,
}

fn fault(
    rule: &'static str,
    span: &Range<usize>,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Fault {
    Fault { rule, span: span.clone(), message: message.into(), fix: fix.into() }
}

/// None if a comment silences it.
fn place(
    file: &Path,
    document: &Document,
    Fault { rule, span, message, fix }: Fault,
) -> Option<Finding> {
    let source = document.source;
    // A comment counts from the line above the call to the call's last line.
    let call = document
        .commands
        .get(document.commands.partition_point(|call| call.span.end <= span.start))
        .map_or(&span, |call| &call.span);
    let first = listfile::line_start(source, call.start);
    let above = listfile::line_start(source, first.saturating_sub(1));
    let silences = |comment: &Range<usize>| {
        let text = String::from_utf8_lossy(&source[comment.clone()]);
        let words: Vec<&str> = text
            .split_once("proctor-lint:")
            .map_or("", |(_, rest)| rest)
            .split([' ', ',', '\t', '\r'])
            .collect();
        let stands_above = comment.start >= above
            && comment.start < first
            && source[above..comment.start].trim_ascii().is_empty();
        let is_near =
            stands_above || (first..listfile::line_end(source, call.end)).contains(&comment.start);
        words.contains(&rule)
            && (words.contains(&"allow-file") || words.contains(&"allow") && is_near)
    };
    if document.comments.iter().any(silences) {
        return None;
    }
    let (start, end) =
        (listfile::line_start(source, span.start), listfile::line_end(source, span.start));
    let text = |to: usize| String::from_utf8_lossy(&source[start..to.min(end)]).into_owned();
    let snippet = text(end).trim_end().to_owned();
    let marked = text(span.start).len().min(snippet.len())..text(span.end).len().min(snippet.len());
    let (line, column) = listfile::position(source, span.start);
    Some(Finding { rule, file: file.to_owned(), line, column, message, fix, snippet, marked })
}

impl Finding {
    pub fn render(&self, colour: bool) -> String {
        let snippet =
            Snippet::source(&self.snippet).line_start(self.line).path(self.file.to_string_lossy());
        let group = Level::WARNING
            .primary_title(&self.message)
            .id(self.rule)
            .element(snippet.annotation(AnnotationKind::Primary.span(self.marked.clone())))
            .element(Level::HELP.message(&self.fix));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n\n"
    }
}
