//! The spec's verdict keywords, checked and compiled.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::placeholder;
use super::timing::Timing;
use super::values::{flag, scalar};
use crate::env::typed;
use crate::pattern::{self, Dialect, Pattern};
use crate::preload;
use crate::spec::{Rules, Spec};
use crate::text::{Text, excerpt};
use crate::verdict::{Exit, Expectations, PatternRole};

const ALL_PATTERNS_MEMORY: usize = 64 << 20;

/// The first line of a report, or of a sanitizer's own failure. Not the warnings that it survives,
/// such as "WARNING: AddressSanitizer failed to allocate", nor Go's "panic: runtime error".
const SANITIZER_REPORT: &str = "(?-u)(ERROR|FATAL): [A-Za-z]+Sanitizer\
    |(WARNING|SUMMARY): [A-Za-z]+Sanitizer: \
    |Sanitizer(:DEADLYSIGNAL|:? CHECK failed| has encountered a fatal error)\
    |ASan runtime does not come first\
    |[0-9>)]: runtime error: ";

fn code(text: &Text) -> Result<u8, String> {
    text.lossy().parse().map_err(|_| "a number from 0 to 255".into())
}

pub fn of(
    spec: &Spec,
    timing: &Timing,
    preloaded: bool,
    warnings: &mut Vec<String>,
) -> Result<Expectations> {
    let mut patterns = user_patterns(spec, warnings)?;
    if !spec.allow_sanitizer_reports {
        let literals = &["Sanitizer", "ASan runtime", ": runtime error: "];
        patterns
            .push((PatternRole::SanitizerReport, Pattern::built_in(SANITIZER_REPORT, literals)));
    }
    // An emulator's own loader complains about the guest's libraries, and that means nothing.
    if preloaded && spec.emulator.is_empty() {
        patterns.push((
            PatternRole::IgnoredPreload,
            Pattern::built_in(preload::LOADER_WARNING, &["ERROR: ld.so"]),
        ));
    }
    Ok(Expectations {
        exit: exit(spec)?,
        patterns,
        skip_code: scalar("SKIP_RETURN_CODE", &spec.skip_return_code, code)?,
        leftovers: scalar("LEFTOVERS", &spec.leftovers, typed::word)?.unwrap_or_default(),
        timeout: timing.timeout,
        has_pass_patterns: !spec.pass_regular_expression.is_empty(),
    })
}

fn exit(spec: &Spec) -> Result<Exit> {
    let signal = scalar("EXIT_SIGNAL", &spec.exit_signal, typed::word)?;
    match (&spec.exit_code[..], signal, flag("WILL_FAIL", &spec.will_fail)?) {
        ([], None, false) => Ok(Exit::Codes(vec![0])),
        ([], None, true) => Ok(Exit::Nonzero),
        ([], Some(signal), false) => Ok(Exit::Signal(signal)),
        ([word], None, false) if word.0.eq_ignore_ascii_case("nonzero") => Ok(Exit::Nonzero),
        ([word], None, false) if word.0.eq_ignore_ascii_case("any") => Ok(Exit::Any),
        (words, None, false) => {
            let invalid = |word| {
                anyhow!(
                    "EXIT_CODE is \"{word}\"; expected numbers from 0 to 255, or nonzero or any alone"
                )
            };
            let range = |word: &Text| {
                let text = word.lossy();
                let (low, high) = text.split_once('-').unwrap_or((&text, &text));
                code(&low.into())
                    .ok()
                    .zip(code(&high.into()).ok())
                    .filter(|(low, high)| low <= high)
                    .map(|(low, high)| low..=high)
            };
            let ranges = words
                .iter()
                .map(|word| range(word).ok_or_else(|| invalid(word)))
                .collect::<Result<Vec<_>>>()?;
            Ok(Exit::Codes(ranges.into_iter().flatten().collect()))
        }
        _ => bail!("EXIT_CODE, EXIT_SIGNAL and WILL_FAIL contradict each other; give one"),
    }
}

fn user_patterns(spec: &Spec, warnings: &mut Vec<String>) -> Result<Vec<(PatternRole, Pattern)>> {
    let dialect: Dialect =
        scalar("REGEX_SYNTAX", &spec.regex_syntax, typed::word)?.unwrap_or_default();
    let lists = [
        (PatternRole::Pass, "pass", &spec.pass_regular_expression),
        (PatternRole::Require, "required", &spec.require_regular_expression),
        (PatternRole::Fail, "fail", &spec.fail_regular_expression),
        (PatternRole::Skip, "skip", &spec.skip_regular_expression),
    ];
    let count: usize = lists.iter().map(|(.., sources)| sources.len()).sum();
    ensure!(
        count <= pattern::MAX_PATTERNS,
        "{count} patterns exceed the limit of 1,000 a test; join some with |"
    );

    let (mut patterns, mut memory) = (Vec::new(), 0);
    for (role, kind, sources) in lists {
        for source in sources {
            let compiled = compile(spec, source, dialect)
                .with_context(|| format!("invalid {kind} pattern \"{}\"", excerpt(source.bytes())));
            // CTest never matches an invalid pattern.
            let Some(pattern) = spec.policy().enforce(compiled, warnings)? else { continue };
            memory += pattern.memory_usage();
            ensure!(
                memory <= ALL_PATTERNS_MEMORY,
                "the patterns compile to more than the limit of 64 MiB"
            );
            patterns.push((role, pattern));
        }
    }
    Ok(patterns)
}

fn compile(spec: &Spec, source: &Text, dialect: Dialect) -> Result<Pattern> {
    let source = if spec.policy().expands_placeholders() {
        placeholder::fill_pattern(source)?
    } else {
        source.clone()
    };
    let pattern = Pattern::new(source.bytes(), dialect).map_err(|error| {
        match pattern::hint(source.bytes(), dialect) {
            Some(hint) => anyhow!("{error} ({hint})"),
            None => error.into(),
        }
    })?;
    ensure!(
        spec.policy().verdict == Rules::CTest || !pattern.has_colour_escape(),
        "it holds a colour escape, and those are removed from the output before matching"
    );
    Ok(pattern)
}
