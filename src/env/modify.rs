//! `ENVIRONMENT_MODIFICATION`, with CTest's syntax and operations.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::merged::Environment;
use super::variable::{Origin, Variable};
use crate::text::Text;

const OPERATIONS: &str = "reset, set, unset, string_append, string_prepend, path_list_append, \
                          path_list_prepend, cmake_list_append, cmake_list_prepend";

/// Applies modifications in order, and remembers what `reset` returns to.
#[derive(Default)]
pub struct Modifier {
    unmodified: BTreeMap<Text, Variable>,
}

impl Modifier {
    /// `change` is `OPERATION:value`.
    pub fn apply(
        &mut self,
        environment: &mut Environment,
        name: &Text,
        change: &Text,
    ) -> Result<()> {
        let Some(colon) = memchr::memchr(b':', change.bytes()) else {
            bail!("the modification of {name} has no operation; write {name}=OPERATION:value");
        };
        let operation = String::from_utf8_lossy(&change.bytes()[..colon]);
        let given = Text::from_bytes(&change.bytes()[colon + 1..]);
        let variable = environment.consult(name);
        let unmodified = self.unmodified.entry(name.clone()).or_insert_with(|| variable.clone());
        let current = variable.value.clone().unwrap_or_default();
        let joined = |pieces: [Text; 2], separator: &str| {
            Some(Text::join(pieces.into_iter().filter(|piece| !piece.is_empty()), separator))
        };
        let value = match &*operation {
            "reset" => {
                *variable = unmodified.clone();
                return Ok(());
            }
            "set" => Some(given),
            "unset" => None,
            "string_append" => joined([current, given], ""),
            "string_prepend" => joined([given, current], ""),
            "path_list_append" => joined([current, given], ":"),
            "path_list_prepend" => joined([given, current], ":"),
            "cmake_list_append" => joined([current, given], ";"),
            "cmake_list_prepend" => joined([given, current], ";"),
            other => bail!("unknown operation \"{other}\" on {name}; known: {OPERATIONS}"),
        };
        *variable = unmodified.clone();
        variable.replace(value, Origin::Modified);
        Ok(())
    }
}
