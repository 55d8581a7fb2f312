//! `proctor explain`: what `run` would do, from the same plan.

mod shell;

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::env::{self, Variable};
use crate::plan::{self, Plan, Producers, Seat, Surroundings, Watcher};
use crate::preload::Library;
use crate::record::When;
use crate::spec::{Loaded, given};
use crate::text::{Text, shell_words};
use crate::verdict::{Leftovers, Role};

pub use shell::script;

/// A test's plan and its steps', before anything has run.
pub struct Forecast {
    pub plan: Plan,
    pub steps: Vec<(When, Loaded, Plan)>,
    /// Why the test would fail before it started, if it would.
    pub problem: Option<String>,
}

impl Forecast {
    pub fn new(test: &Loaded, producers: &Producers) -> Result<Self> {
        let plan = |test: &Loaded, rehearsal| {
            Plan::new(
                test,
                Surroundings {
                    shell: env::inherited(),
                    producers,
                    tool: &[],
                    seat: Seat::Lead,
                    rehearsal,
                    watcher: Watcher::None,
                },
            )
        };
        let step = |spec| {
            let when = plan::when(spec)?;
            let step = Loaded { pid: (when == When::During).then_some(0), ..test.step(spec) };
            plan(&step, true)
                .with_context(|| format!("step {}", step.name))
                .map(|plan| (when, step, plan))
        };
        let steps = test.spec.steps.iter().map(step).collect::<Result<Vec<_>>>()?;
        let may_be_built = steps.iter().any(|(when, ..)| *when == When::Before);
        Ok(match plan(test, false) {
            Ok(plan) => Self { plan, steps, problem: None },
            Err(error) => Self {
                plan: plan(test, true)?,
                steps,
                problem: (!may_be_built).then(|| format!("{error:#}")),
            },
        })
    }
}

/// With its secrets masked.
#[derive(Serialize)]
pub struct Explanation {
    name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    command: Vec<Text>,
    working_directory: Text,
    preload: Vec<Library>,
    environment: BTreeMap<String, Variable>,
    waits_for: Vec<String>,
    expectations: Vec<String>,
    producers: Vec<Text>,
    steps: Vec<Explanation>,
}

impl Explanation {
    pub fn new(test: &Loaded, forecast: &Forecast, producers: &Producers) -> Self {
        let step = |(when, step, plan): &(When, Loaded, Plan)| {
            let when =
                format!("{when:?}{}", if step.spec.always { " always" } else { "" }).to_uppercase();
            Self { when: Some(when), ..Self::of(step, plan, given(&step.spec.timeout).is_some()) }
        };
        Self {
            problem: forecast
                .problem
                .as_ref()
                .map(|problem| forecast.plan.secrets.hide_in_message(problem)),
            producers: producers.enabled.iter().map(|producer| producer.name.clone()).collect(),
            steps: forecast.steps.iter().map(step).collect(),
            ..Self::of(test, &forecast.plan, true)
        }
    }

    fn of(test: &Loaded, plan: &Plan, has_own_timeout: bool) -> Self {
        let (expected, (command, environment)) = (&plan.expectations, plan.shown());
        let mut lines = vec![plan.signal.map_or_else(
            || format!("ends with {}", expected.exit),
            |signal| format!("sends {signal}"),
        )];
        lines.extend(
            expected
                .timeout
                .filter(|_| has_own_timeout)
                .map(|limit| format!("within {} s", limit.as_secs_f64())),
        );
        lines.extend(expected.patterns.iter().filter_map(|(role, pattern)| match role {
            Role::Pass => Some(format!("pass pattern {}", pattern.shown())),
            Role::Require => Some(format!("required pattern {}", pattern.shown())),
            Role::Fail => Some(format!("fail pattern {}", pattern.shown())),
            Role::Skip => Some(format!("skip pattern {}", pattern.shown())),
            Role::SanitizerReport => plan.signal.is_none().then(|| "no sanitizer report".into()),
            Role::IgnoredPreload => None,
        }));
        lines.extend(
            plan.job
                .iter()
                .filter(|job| job.every_rank)
                .map(|_| "pass and required patterns in every rank".into()),
        );
        lines.extend(expected.skip_code.map(|code| format!("skip code {code}")));
        lines.extend(plan.absent.reasons().iter().map(|reason| format!("is skipped: {reason}")));
        lines.extend(
            (expected.leftovers == Leftovers::Fail).then(|| "leaves no process behind".into()),
        );
        lines.extend(plan.ctest_verdict.then(|| "is judged by CTest's rules".into()));
        lines.extend(plan.outputs.iter().map(|output| {
            format!(
                "writes {}",
                output
                    .rank
                    .as_ref()
                    .map_or(output.place.path(), |(_, path)| path.clone())
                    .display()
            )
        }));
        lines.dedup();
        Self {
            name: test.name.clone(),
            when: None,
            problem: None,
            command,
            working_directory: Text::new(&plan.directory),
            preload: plan.invocation.preload.clone(),
            environment,
            waits_for: plan.conditions.iter().map(ToString::to_string).collect(),
            expectations: lines.iter().map(|line| plan.secrets.hide_in_message(line)).collect(),
            producers: Vec::new(),
            steps: Vec::new(),
        }
    }

    fn write(&self, text: &mut String, indent: &str, inherited: &BTreeMap<String, Variable>) {
        let mut field = |label: &str, value: &dyn fmt::Display| {
            _ = writeln!(text, "{indent}{label:<11} {value}")
        };
        self.problem.iter().for_each(|problem| field("would fail:", problem));
        self.producers.iter().for_each(|producer| field("after:", producer));
        self.waits_for.iter().for_each(|condition| field("waits for:", condition));
        if !self.command.is_empty() {
            field("command:", &shell_words(&self.command));
            field("in:", &self.working_directory.quoted());
        }
        for library in &self.preload {
            field(
                "preload:",
                &format!(
                    "{}  ({})",
                    library.path.quoted(),
                    format!("{:?}", library.origin).to_lowercase()
                ),
            );
        }
        let value = |variable: &Variable| variable.value.clone();
        let own = self
            .environment
            .iter()
            .filter(|(name, variable)| inherited.get(*name).map(value) != Some(value(variable)));
        for (origin, line) in env::by_layer(own) {
            field(&format!("[{origin}]"), &line);
        }
        self.expectations.iter().for_each(|line| field("expects:", line));
        for step in &self.steps {
            _ = writeln!(
                text,
                "{indent}step {}, {}",
                step.name,
                step.when.as_deref().unwrap_or_default()
            );
            step.write(text, "    ", &self.environment);
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{}\n", self.name);
        self.write(&mut text, "  ", &BTreeMap::new());
        f.write_str(&text)
    }
}
