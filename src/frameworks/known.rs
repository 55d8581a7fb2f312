//! The frameworks that Proctor supports. A new one is added to [`ALL`].

use super::framework::Framework;
use super::pytest::Pytest;
use crate::spec::Spec;
use crate::text::Text;

pub const ALL: [&dyn Framework; 1] = [&Pytest];

/// None for a plain command or a `COMPARE`.
pub fn of(spec: &Spec) -> Option<&'static dyn Framework> {
    ALL.into_iter().find(|framework| framework.is_requested(spec))
}

/// The framework that a plain command runs by itself, as far as its words show.
pub fn named_in(command: &[Text]) -> Option<&'static dyn Framework> {
    ALL.into_iter()
        .find(|framework| command.iter().any(|word| word.path().ends_with(framework.name())))
}
