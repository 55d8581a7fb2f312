//! A step is a spec inside a spec.

use super::{Layer, Loaded, Spec};
use crate::text::Text;

impl Loaded {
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
