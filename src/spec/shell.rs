//! The run-time settings that change a test before it is planned. They come from the shell alone.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::format::given;
use super::loaded::LoadedSpec;
use crate::env::{Origin, Variable, typed};
use crate::keywords::values::{self, Leftovers};
use crate::text::Text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShellSettings {
    pub supervise: Option<bool>,
    pub strict: Option<bool>,
    pub leftovers: Option<Text>,
    pub timeout_scale: f64,
    pub retries: u32,
    pub flaky_fails: bool,
}

impl ShellSettings {
    pub fn read() -> Result<Self> {
        let leftovers = |word: &Text| typed::word::<Leftovers>(word).map(|_| word.clone());
        Ok(Self {
            supervise: setting("PROCTOR_SUPERVISE", typed::boolean)?,
            strict: setting("PROCTOR_STRICT", typed::boolean)?,
            leftovers: setting("PROCTOR_LEFTOVERS", leftovers)?,
            timeout_scale: setting("PROCTOR_TIMEOUT_SCALE", values::scale)?.unwrap_or(1.0),
            retries: setting("PROCTOR_RETRIES", values::retries)?.unwrap_or(0),
            flaky_fails: setting("PROCTOR_FLAKY", values::flaky_fails)?.unwrap_or(false),
        })
    }

    /// For a test with this `RETRIES`. A value that is no number gives none, and the plan refuses it.
    pub fn retries_for(&self, own: &Option<Text>) -> u32 {
        given(own).map_or(self.retries, |own| values::retries(own).unwrap_or(0))
    }

    /// For a test that has a spec file.
    pub fn apply(&self, mut test: LoadedSpec) -> LoadedSpec {
        let spec = &mut test.spec;
        if let Some(strict) = self.strict.filter(|_| spec.is_drop_in()) {
            spec.ctest_verdict = !strict;
        }
        if self.timeout_scale != 1.0 {
            // What is not a number stays, for the plan to refuse.
            let scaled = |text: &Text| {
                let product = typed::number(text).map(|number| number * self.timeout_scale);
                product.map_or_else(|_| text.clone(), |product| Text::new(product.to_string()))
            };
            spec.timeout_scale = Some(scaled(given(&spec.timeout_scale).unwrap_or(&"1".into())));
            spec.ctest_timeout = spec.ctest_timeout.as_ref().map(scaled);
        }
        test
    }
}

/// An empty setting is an unset one.
fn setting<T>(name: &str, parse: impl FnOnce(&Text) -> Result<T, String>) -> Result<Option<T>> {
    let value = std::env::var_os(name).map(Text).filter(|value| !value.is_empty());
    let variable = Variable { value, origin: Some(Origin::User), ..Variable::default() };
    typed::read(&Text::new(name), &variable, parse)
}
