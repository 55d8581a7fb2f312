//! Proctor's rules.

use super::expectations::{Expectations, PatternRole};
use super::observations::Observations;
use super::order::{self, LITERAL_HINT};
use super::reasons::{abridged, describe_processes};
use super::status::{SKIPPED, Status, TIMED_OUT, Verdict};
use crate::keywords::values::Leftovers;
use crate::os::Ending;
use crate::pattern::Pattern;
use crate::record::Grade;

/// The first rule that applies decides.
pub fn judge(expected: &Expectations, seen: &Observations) -> Verdict {
    let evaluation = Evaluation { expected, seen };
    let (reports, ignored) = (evaluation.sanitizer_reports(), evaluation.ignored_preloads());
    let verdict = |grade, status, first: Vec<String>| Verdict {
        grade,
        status,
        reasons: [first, reports.clone(), evaluation.unwanted_events()].concat(),
    };

    if !seen.faults.is_empty() || !ignored.is_empty() {
        return Verdict::error([seen.faults.clone(), ignored].concat());
    }
    let code = match seen.ending {
        _ if seen.is_over_memory => return verdict(Grade::Failed, Status::Code(1), Vec::new()),
        Ending::Interrupted(signal) => {
            return verdict(
                Grade::Interrupted,
                Status::Signal(signal),
                vec![seen.ending.to_string()],
            );
        }
        Ending::TimedOut => {
            let limit = expected
                .timeout
                .map_or("CTest's limit".into(), |limit| format!("{} s", limit.as_secs_f64()));
            return verdict(
                Grade::Timeout,
                Status::Code(TIMED_OUT),
                [vec![format!("did not end within {limit}")], seen.ending_problems.clone()]
                    .concat(),
            );
        }
        Ending::Signalled(signal) if !expected.exit.accepts(seen.ending) => {
            return verdict(Grade::Exception, Status::Signal(signal), evaluation.wrong_endings());
        }
        Ending::Signalled(_) | Ending::Exited(0 | SKIPPED) => 1,
        Ending::Exited(code) => code,
    };
    if reports.is_empty()
        && !seen.forbids_skip
        && seen.violations.is_empty()
        && let Some(reason) = evaluation.reason_to_skip()
    {
        return Verdict::skipped(vec![reason]);
    }
    match [reports, evaluation.unmet_expectations(), evaluation.unwanted_events()].concat() {
        reasons if reasons.is_empty() => Verdict::passed(),
        reasons => Verdict { grade: Grade::Failed, status: Status::Code(code), reasons },
    }
}

/// For the fail patterns that did not match, though the output holds them as plain text.
pub fn literal_hints(expected: &Expectations, seen: &Observations) -> Vec<String> {
    Evaluation { expected, seen }
        .misses(PatternRole::Fail)
        .filter_map(|(pattern, hint)| {
            Some(format!("fail pattern {} did not match{}", pattern.shown(), hint?))
        })
        .collect()
}

pub(super) struct Evaluation<'a> {
    pub expected: &'a Expectations,
    pub seen: &'a Observations,
}

impl Evaluation<'_> {
    pub fn sanitizer_reports(&self) -> Vec<String> {
        self.matched(PatternRole::SanitizerReport, |_, line| format!("sanitizer report: {line}"))
    }

    pub fn ignored_preloads(&self) -> Vec<String> {
        let say = |_, line: &str| format!("the loader ignored a preload: {line}");
        self.matched(PatternRole::IgnoredPreload, say)
    }

    pub fn forbidden_leftovers(&self) -> Vec<String> {
        match self.expected.leftovers {
            Leftovers::Fail => {
                abridged(&describe_processes(&self.seen.leftovers, "was left running"))
            }
            Leftovers::Kill | Leftovers::Keep => Vec::new(),
        }
    }

    fn patterns(&self, wanted: PatternRole) -> impl Iterator<Item = (&Pattern, Option<&str>)> {
        let numbered =
            self.expected.patterns.iter().enumerate().filter(move |(_, (role, _))| *role == wanted);
        numbered.map(|(index, (_, pattern))| {
            (pattern, self.seen.matches.get(index).and_then(Option::as_deref))
        })
    }

    pub fn matched(&self, role: PatternRole, say: impl Fn(String, &str) -> String) -> Vec<String> {
        self.patterns(role)
            .filter_map(|(pattern, line)| Some(say(pattern.shown(), line?)))
            .collect()
    }

    pub fn unmatched(&self, role: PatternRole, kind: &str) -> Vec<String> {
        let say = |(pattern, as_text): (&Pattern, Option<String>)| {
            let hint = as_text.or_else(|| Some(format!(" ({})", pattern.hint()?)));
            format!("{kind} pattern {} did not match{}", pattern.shown(), hint.unwrap_or_default())
        };
        self.misses(role).map(say).collect()
    }

    /// The patterns that did not match, each with a remark if its literal text is in the output.
    fn misses(&self, wanted: PatternRole) -> impl Iterator<Item = (&Pattern, Option<String>)> {
        let (patterns, line) =
            (&self.expected.patterns, |index: usize| self.seen.matches.get(index)?.clone());
        let as_text = move |index: usize| {
            patterns.get(index).filter(|(role, _)| *role == PatternRole::LiteralText)?;
            let line: String = line(index)?;
            Some(format!(", but its literal text is in the output ({LITERAL_HINT}): {line}"))
        };
        let missed = patterns
            .iter()
            .enumerate()
            .filter(move |&(index, (role, _))| *role == wanted && line(index).is_none());
        missed.map(move |(index, (_, pattern))| (pattern, as_text(index + 1)))
    }

    /// What the output had to hold, apart from a pass pattern.
    pub fn lacking_output(&self) -> Vec<String> {
        let Self { expected, seen } = self;
        let figures = expected.measurements.iter().enumerate();
        let mut reasons = self.unmatched(PatternRole::Require, "required");
        reasons.extend(order::describe_break(&expected.in_order, &seen.order));
        reasons.extend(figures.filter_map(|(index, it)| it.problem(seen.sample(index))));
        reasons
    }

    fn reason_to_skip(&self) -> Option<String> {
        let by_code =
            self.expected.skip_code.filter(|&code| self.seen.ending == Ending::Exited(code));
        let by_pattern = self.matched(PatternRole::Skip, |pattern, line| {
            format!("skip pattern {pattern} matched: {line}")
        });
        let by_cases = self.seen.cases.as_ref().filter(|cases| {
            cases.exited_cleanly
                && cases.passed == 0
                && cases.failed.is_empty()
                && cases.broken.is_empty()
        });
        by_code
            .map(|code| format!("exited with the skip code {code}"))
            .or(by_pattern.into_iter().next())
            .or(by_cases.and_then(|cases| {
                Some(format!("every case was skipped: {}", cases.skipped.first()?))
            }))
    }

    fn wrong_endings(&self) -> Vec<String> {
        let (exit, seen) = (&self.expected.exit, self.seen);
        if seen.ending_problems.is_empty() && !exit.accepts(seen.ending) {
            vec![exit.mismatch(seen.ending)]
        } else {
            seen.ending_problems.clone()
        }
    }

    /// What should have happened and did not. It is not reported for a run that was cut short.
    fn unmet_expectations(&self) -> Vec<String> {
        let seen = self.seen;
        let mut reasons = self.wrong_endings();
        if self.patterns(PatternRole::Pass).all(|(_, line)| line.is_none()) {
            reasons.extend(self.unmatched(PatternRole::Pass, "pass"));
        }
        reasons.extend(self.lacking_output());
        reasons.extend(seen.unmet.iter().cloned());
        if let Some(cases) = &seen.cases {
            reasons.extend(abridged(&cases.broken));
            if cases.passed + cases.skipped.len() + cases.failed.len() + cases.broken.len() == 0 {
                reasons.push(format!("{} collected no case", cases.framework));
            }
        }
        reasons
    }

    /// What happened and should not have.
    fn unwanted_events(&self) -> Vec<String> {
        let mut reasons = self.matched(PatternRole::Fail, |pattern, line| {
            format!("fail pattern {pattern} matched: {line}")
        });
        if let Some(cases) = &self.seen.cases
            && !self.expected.exit.demands_failure()
        {
            reasons.extend(abridged(&cases.failed));
        }
        reasons.extend(abridged(&self.seen.violations));
        reasons.extend(self.forbidden_leftovers());
        reasons.extend(abridged(&describe_processes(
            &self.seen.survivors,
            "could not be ended, even with KILL",
        )));
        reasons
    }
}
