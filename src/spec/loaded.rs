//! A spec that has been read, and the specs that are derived from it for a mode or a step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::format::{Layer, Spec};
use super::layout::Layout;
use super::mode::RunMode;
use crate::text::Text;

/// A spec with its generated values filled in and its defaults settled.
#[derive(Clone, Debug)]
pub struct LoadedSpec {
    pub spec: Spec,
    pub layout: Layout,
    pub config: Option<String>,
    pub mode: RunMode,
    /// Each `<PORT:name>` in the spec. Its number is 0 until the test runs.
    pub ports: BTreeMap<String, u16>,
    /// What `<PID>` means, in a `DURING` step. It is 0 until the command has started.
    pub pid: Option<i32>,
    /// The spec, with its values filled in.
    pub json: String,
    /// Changes whenever the test does.
    pub digest: String,
    pub name: Text,
    pub build_dir: PathBuf,
    pub binary_dir: PathBuf,
    pub source_dir: PathBuf,
}

impl LoadedSpec {
    pub fn in_mode(mut self, mode: &RunMode) -> Self {
        (self.layout, self.mode) = (self.layout.in_mode(mode), mode.clone());
        let only_collects = self.only_collects();
        let spec = &mut self.spec;
        if *mode != RunMode::Whole {
            // Cases run side by side, and would delete each other's files.
            (spec.outputs, spec.stdout_file, spec.stderr_file) = Default::default();
        }
        if only_collects {
            (spec.will_fail, spec.exit_code, spec.exit_signal) = Default::default();
            (spec.pass_regular_expression, spec.require_regular_expression) = Default::default();
            (spec.fail_regular_expression, spec.skip_regular_expression) = Default::default();
        }
        match mode {
            RunMode::Whole | RunMode::Stop => {}
            RunMode::Collect => spec.ctest_timeout = None,
            RunMode::Case(_) => self.name = spec.case_tests.prefix.clone(),
        }
        self
    }

    /// Where each case runs by itself, the shared test only checks that the list is right.
    pub fn only_collects(&self) -> bool {
        self.mode == RunMode::Collect || self.mode == RunMode::Whole && self.spec.isolate_cases
    }

    /// The step as a test of its own, with this test's places and environment but not its preload.
    pub fn step(&self, step: &Spec) -> Self {
        let test = &self.spec;
        let for_all_ranks = |entries: &[Text]| {
            entries.iter().filter(|entry| !entry.lossy().contains("<RANK>")).cloned().collect()
        };
        let inherited = test.layers().map(|layer| Layer {
            environment: for_all_ranks(&layer.environment),
            environment_modification: for_all_ranks(&layer.environment_modification),
            owned_environment: for_all_ranks(&layer.owned_environment),
            default_if_exists: for_all_ranks(&layer.default_if_exists),
            hermetic: layer.hermetic,
            pinned: layer.pinned.clone(),
            ..Layer::default()
        });
        let shared_directory = test
            .working_directory
            .clone()
            .filter(|directory| !directory.lossy().contains("<RANK>"));
        let spec = Spec {
            presets: inherited.chain(step.presets.iter().cloned()).collect(),
            working_directory: step.working_directory.clone().or(shared_directory),
            grace_period: step.grace_period.clone().or(test.grace_period.clone()),
            timeout_scale: test.timeout_scale.clone(),
            sanitizer_preload: test.sanitizer_preload.clone(),
            validates: test.validates.clone(),
            ..step.clone()
        };
        Self { name: step.name.clone().unwrap_or_default(), spec, ..self.clone() }
    }
}
