//! The layered environment: who set each variable, and who wins.

pub mod modify;
pub mod secret;
mod show;
pub mod typed;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Text;

pub use show::{assignment, by_layer};

pub type Variables = BTreeMap<Text, Text>;

/// The environment that this process was started with.
pub fn inherited() -> Variables {
    std::env::vars_os().map(|(name, value)| (Text(name), Text(value))).collect()
}

/// The layer that a value came from.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The `DEFAULT` of a declared variable.
    Default,
    /// `DEFAULT_IF_EXISTS`.
    Derived,
    /// A preset.
    Base,
    /// The test's own keywords.
    Test,
    /// The shell that started the run.
    User,
    /// `ENVIRONMENT_MODIFICATION`.
    Modified,
    /// Proctor itself.
    Proctor,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One layer's value for a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub value: Text,
    pub origin: Origin,
}

/// A variable that the test set or consulted, and how it got its value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Variable {
    /// Null when it is unset.
    pub value: Option<Text>,
    /// Null when no layer touched it.
    pub origin: Option<Origin>,
    /// The values that it replaced or extended, lowest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Setting>,
    /// The shell's value, where the test owns the variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Text>,
}

impl Variable {
    fn replace(&mut self, value: Option<Text>, origin: Origin) {
        let old = std::mem::replace(&mut self.value, value).zip(self.origin.replace(origin));
        self.overrides.extend(old.map(|(value, origin)| Setting { value, origin }));
    }
}

/// Collects what the layers declare, lowest first.
pub struct Layers {
    shell: Variables,
    declared: BTreeMap<Text, Declared>,
    owned: BTreeSet<Text>,
}

#[derive(Default)]
struct Declared {
    variable: Variable,
    /// The value was written with a placeholder, so the test's meaning depends on it.
    pinned: bool,
}

impl Layers {
    pub fn new(shell: Variables) -> Self {
        Self { shell, declared: BTreeMap::new(), owned: BTreeSet::new() }
    }

    /// Takes `name` out of the shell's hands.
    pub fn own(&mut self, name: Text) {
        self.declared.entry(name.clone()).or_default();
        self.owned.insert(name);
    }

    pub fn set(&mut self, name: Text, value: Text, origin: Origin, pinned: bool) {
        let declared = self.declared.entry(name).or_default();
        declared.variable.replace(Some(value), origin);
        declared.pinned = pinned;
    }

    /// The value that `name` has so far. It will be recorded.
    pub fn consult(&mut self, name: &Text) -> Option<Text> {
        self.declared.entry(name.clone()).or_default();
        self.merged(name).value
    }

    fn merged(&self, name: &Text) -> Variable {
        let Declared { variable, pinned } = &self.declared[name];
        let mut variable = variable.clone();
        let owned = self.owned.contains(name);
        if is_search_path(name) {
            variable.value = variable.value.map(|ours| search_path([&ours]));
        }
        let Some(theirs) = self.shell.get(name) else { return variable };
        match &variable.value {
            None if !owned || is_universal(name) => {
                variable.replace(Some(theirs.clone()), Origin::User)
            }
            Some(ours) if ours == theirs => {}
            Some(ours) if is_search_path(name) && !owned => {
                let both = search_path([ours, theirs]);
                if both != *ours {
                    variable.replace(Some(both), Origin::User);
                }
            }
            Some(_) if !(owned || *pinned || is_universal(name)) => {
                variable.replace(Some(theirs.clone()), Origin::User);
            }
            _ => variable.ignored = Some(theirs.clone()),
        }
        variable
    }

    /// Lays the shell on top.
    pub fn merge(self) -> Environment {
        let touched = self.declared.keys().map(|name| (name.clone(), self.merged(name))).collect();
        Environment { shell: self.shell, touched }
    }
}

/// The merged environment.
#[derive(Clone, Debug)]
pub struct Environment {
    shell: Variables,
    touched: BTreeMap<Text, Variable>,
}

impl Environment {
    /// The value of `name`, without recording that it was read.
    pub fn get(&self, name: &str) -> Option<&Text> {
        let name = Text::new(name);
        match self.touched.get(&name) {
            Some(variable) => variable.value.as_ref(),
            None => self.shell.get(&name),
        }
    }

    /// The variable `name`. It will be recorded.
    pub fn consult(&mut self, name: &Text) -> &mut Variable {
        self.touched.entry(name.clone()).or_insert_with(|| {
            let value = self.shell.get(name).cloned();
            Variable { origin: value.as_ref().map(|_| Origin::User), value, ..Variable::default() }
        })
    }

    /// Sets or unsets a variable on Proctor's own behalf.
    pub fn impose(&mut self, name: &str, value: Option<Text>) {
        self.consult(&Text::new(name)).replace(value, Origin::Proctor);
    }

    /// Adds `entry` to the front of a search path, on Proctor's own behalf.
    pub fn prepend(&mut self, name: &str, entry: &Text) {
        let entries = search_path([entry].into_iter().chain(self.get(name)));
        self.impose(name, Some(entries));
    }

    /// Every variable that the test set or consulted. The rest of the shell's is nobody's business.
    pub fn touched(&self) -> &BTreeMap<Text, Variable> {
        &self.touched
    }

    /// What a process is started with.
    pub fn variables(&self) -> Variables {
        let mut all = self.shell.clone();
        for (name, variable) in &self.touched {
            match &variable.value {
                Some(value) => all.insert(name.clone(), value.clone()),
                None => all.remove(name),
            };
        }
        all
    }
}

/// Any shell carries these, so their presence says nothing of what the user wants for a test.
pub fn is_universal(name: &Text) -> bool {
    const NAMES: [&str; 8] = ["PATH", "HOME", "USER", "SHELL", "TERM", "LANG", "TZ", "TMPDIR"];
    NAMES.iter().any(|known| name.0 == *known) || name.bytes().starts_with(b"LC_")
}

/// For these the shell's entries follow the test's instead of replacing them.
pub fn is_search_path(name: &Text) -> bool {
    name.0 == "LD_LIBRARY_PATH" || name.0 == "PYTHONPATH"
}

/// Joins lists without repeats or empty entries: an empty one would mean the working directory.
pub fn search_path<'a>(lists: impl IntoIterator<Item = &'a Text>) -> Text {
    let mut seen = BTreeSet::new();
    let entries = lists.into_iter().flat_map(|list| list.entries(b":"));
    Text::join(entries.filter(|entry| seen.insert(entry.clone())), ":")
}
