//! The spec's verdict and timing keywords, checked and compiled.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{flag, placeholder, scalar};
use crate::env::typed;
use crate::pattern::{self, Dialect, Pattern};
use crate::preload;
use crate::spec::Spec;
use crate::text::{Text, excerpt};
use crate::verdict::{Exit, Expectations, Role};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_GRACE: Duration = Duration::from_secs(2);
/// Beyond any real test, and small enough for arithmetic on instants.
const LONGEST_SECONDS: f64 = 1e9;
const ALL_PATTERNS_MEMORY: usize = 64 << 20;

/// The first line of a report, or of a sanitizer's own failure. Not the warnings that it survives,
/// such as "WARNING: AddressSanitizer failed to allocate", nor Go's "panic: runtime error".
const SANITIZER_REPORT: &str = "(?-u)(ERROR|FATAL): [A-Za-z]+Sanitizer\
    |(WARNING|SUMMARY): [A-Za-z]+Sanitizer: \
    |Sanitizer(:DEADLYSIGNAL|:? CHECK failed| has encountered a fatal error)\
    |ASan runtime does not come first\
    |[0-9>)]: runtime error: ";

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub timeout: Option<Duration>,
    pub grace: Duration,
    /// When CTest will declare a timeout itself.
    pub ctest_timeout: Option<Duration>,
    pub scale: f64,
    /// `ALWAYS` steps have to fit into the time that CTest waits.
    has_more_to_do: bool,
}

impl Timing {
    /// Where CTest's limit is the later one, it kills outright, and allows only the shorter time.
    pub fn stack_time(&self) -> Duration {
        let killed_outright = self
            .ctest_timeout
            .zip(self.timeout)
            .is_some_and(|(theirs, ours)| theirs > ours + self.grace);
        Duration::from_secs(
            if killed_outright || self.has_more_to_do || self.grace.as_secs() > 35 {
                5
            } else {
                20
            },
        )
    }

    pub fn of(spec: &Spec) -> Result<Self> {
        let positive = |text: &Text| {
            typed::number(text)
                .ok()
                .filter(|&n| n > 0.0 && n <= 1e8)
                .ok_or("a number above 0".into())
        };
        let scale = scalar("PROCTOR_TIMEOUT_SCALE", &spec.timeout_scale, positive)?.unwrap_or(1.0);
        let timeout = scalar("TIMEOUT", &spec.timeout, seconds)?.unwrap_or(DEFAULT_TIMEOUT);
        let scaled = Duration::from_secs_f64((timeout.as_secs_f64() * scale).min(LONGEST_SECONDS));
        Ok(Self {
            scale,
            has_more_to_do: spec.always || spec.steps.iter().any(|step| step.always),
            timeout: (!timeout.is_zero()).then_some(scaled),
            grace: scalar("GRACE_PERIOD", &spec.grace_period, seconds)?.unwrap_or(DEFAULT_GRACE),
            ctest_timeout: scalar("ctest_timeout", &spec.ctest_timeout, seconds)?
                .filter(|limit| !limit.is_zero()),
        })
    }
}

fn seconds(text: &Text) -> Result<Duration, String> {
    let seconds = typed::number(text).ok().filter(|&seconds| seconds >= 0.0);
    let seconds = seconds.ok_or("a number of seconds, such as 30 or 0.5")?;
    Ok(Duration::from_secs_f64(seconds.min(LONGEST_SECONDS).abs()))
}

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
        let cues = &["Sanitizer", "ASan runtime", ": runtime error: "];
        patterns.push((Role::SanitizerReport, Pattern::built_in(SANITIZER_REPORT, cues)));
    }
    // An emulator's own loader complains about the guest's libraries, and that means nothing.
    if preloaded && spec.emulator.is_empty() {
        patterns.push((
            Role::IgnoredPreload,
            Pattern::built_in(preload::LOADER_COMPLAINT, &["ERROR: ld.so"]),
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
            let complaint = |word| {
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
                .map(|word| range(word).ok_or_else(|| complaint(word)))
                .collect::<Result<Vec<_>>>()?;
            Ok(Exit::Codes(ranges.into_iter().flatten().collect()))
        }
        _ => bail!("EXIT_CODE, EXIT_SIGNAL and WILL_FAIL contradict each other; give one"),
    }
}

fn user_patterns(spec: &Spec, warnings: &mut Vec<String>) -> Result<Vec<(Role, Pattern)>> {
    let dialect: Dialect =
        scalar("REGEX_SYNTAX", &spec.regex_syntax, typed::word)?.unwrap_or_default();
    let lists = [
        (Role::Pass, "pass", &spec.pass_regular_expression),
        (Role::Require, "required", &spec.require_regular_expression),
        (Role::Fail, "fail", &spec.fail_regular_expression),
        (Role::Skip, "skip", &spec.skip_regular_expression),
    ];
    let count: usize = lists.iter().map(|(.., sources)| sources.len()).sum();
    ensure!(
        count <= pattern::MAX_PATTERNS,
        "{count} patterns exceed the limit of 1,000 a test; join some with |"
    );

    let (mut patterns, mut memory) = (Vec::new(), 0);
    for (role, kind, sources) in lists {
        for source in sources {
            let compiled = compile(spec, source, dialect);
            let pattern = match compiled
                .with_context(|| format!("invalid {kind} pattern \"{}\"", excerpt(source.bytes())))
            {
                // CTest never matches an invalid pattern.
                Err(error) if spec.ctest_verdict => {
                    warnings.push(format!("{error:#}"));
                    continue;
                }
                pattern => pattern?,
            };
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
    let source =
        if spec.no_placeholders { source.clone() } else { placeholder::fill_pattern(source)? };
    let pattern = Pattern::new(source.bytes(), dialect).map_err(|error| {
        match pattern::hint(source.bytes(), dialect) {
            Some(hint) => anyhow!("{error} ({hint})"),
            None => error.into(),
        }
    })?;
    ensure!(
        spec.ctest_verdict || !pattern.has_colour_escape(),
        "it holds a colour escape, and those are removed from the output before matching"
    );
    Ok(pattern)
}
