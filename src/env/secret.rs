//! Keeps the values of secret-looking variables out of what Proctor prints and records.

use super::merged::Environment;
use super::variable::Variable;
use crate::text::Text;

const MASK: &str = "***";

/// Unless the test itself reads it, a value shorter than this is not searched for in other text:
/// `TOKENIZERS_PARALLELISM=false` must not blank every "false".
const SHORTEST_SEARCHED: usize = 8;

/// The same for an argument: `--max-tokens 10` must not blank every "10".
const SHORTEST_PASSED: usize = 5;

pub fn is_secret(name: &Text) -> bool {
    const WORDS: [&str; 6] = ["TOKEN", "PASSWORD", "PASSWD", "SECRET", "CREDENTIAL", "APIKEY"];
    let name = name.lossy().to_ascii_uppercase().replace(['_', '-'], "");
    WORDS.iter().any(|word| name.contains(word))
}

/// The value of `name` as it may be shown.
pub fn mask(name: &Text, value: &Text) -> Text {
    if is_secret(name) && !value.is_empty() { MASK.into() } else { value.clone() }
}

/// Secret values, wherever they turn up: `<ENV:NAME>` copies them into arguments and other values.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Vec<(Text, Text)>);

impl Secrets {
    /// `copied` are the variables that placeholders have read. In `command`, both `--token=x` and
    /// `--token x` name a secret.
    pub fn of(environment: &Environment, copied: &[(Text, Text)], command: &[Text]) -> Self {
        let is_option =
            |word: &Text| word.bytes().starts_with(b"-") && !word.bytes().contains(&b'=');
        let spaced = command.windows(2).filter(|pair| is_option(&pair[0]) && !is_option(&pair[1]));
        let spaced = spaced.map(|pair| (pair[0].clone(), pair[1].clone()));
        let joined = command
            .iter()
            .filter_map(Text::split_assignment)
            .filter(|(name, _)| !name.bytes().contains(&b' '));
        let passed: Vec<(Text, Text)> =
            spaced.chain(joined).filter(|(_, value)| value.0.len() >= SHORTEST_PASSED).collect();
        let declared = environment.touched.iter().flat_map(|(name, variable)| {
            let lower = variable.overrides.iter().map(|setting| &setting.value);
            variable.value.iter().chain(lower).map(move |value| (name, value))
        });
        let long =
            declared.chain(&environment.shell).filter(|(_, v)| v.0.len() >= SHORTEST_SEARCHED);
        let mut values: Vec<(Text, Text)> = long
            .chain(copied.iter().chain(&passed).map(|(name, value)| (name, value)))
            .filter(|(name, value)| !value.is_empty() && is_secret(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.0.len()));
        Self(values)
    }

    /// Each with the name of the variable or option that holds it.
    pub fn iter(&self) -> impl Iterator<Item = &(Text, Text)> {
        self.0.iter()
    }

    pub fn hide(&self, text: &Text) -> Text {
        self.0
            .iter()
            .fold(text.clone(), |text, (_, secret)| text.replace(secret.bytes(), MASK.as_bytes()))
    }

    pub fn hide_in_message(&self, message: &str) -> String {
        self.hide(&message.into()).to_string()
    }

    /// As [`Self::hide`], and also masks arguments such as `--password=x`.
    pub fn hide_in_argument(&self, argument: &Text) -> Text {
        match argument.split_assignment() {
            Some((name, value)) if is_secret(&name) && !name.bytes().contains(&b' ') => {
                Text::join([self.hide(&name), mask(&name, &value)], "=")
            }
            _ => self.hide(argument),
        }
    }

    pub fn hide_in_command(&self, words: &[Text]) -> Vec<Text> {
        words.iter().map(|word| self.hide_in_argument(word)).collect()
    }

    pub fn hide_in_variable(&self, name: &Text, variable: &Variable) -> Variable {
        let mut shown = variable.clone();
        let lower = shown.overrides.iter_mut().map(|setting| &mut setting.value);
        for value in shown.value.iter_mut().chain(&mut shown.ignored).chain(lower) {
            *value = self.hide(&mask(name, value));
        }
        shown
    }
}
