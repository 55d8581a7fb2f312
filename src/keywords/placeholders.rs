//! The names of the placeholders, and where a text holds them.

use std::ops::Range;

use super::version::Version;
use crate::text::Text;

#[derive(Debug, PartialEq, Eq)]
pub struct Placeholder {
    pub name: &'static str,
    /// Whether it may be written `<NAME>`, and whether `<NAME:argument>`.
    pub stands_alone: bool,
    pub takes_argument: bool,
    pub since: Version,
}

const fn placeholder(name: &'static str, forms: (bool, bool), since: Version) -> Placeholder {
    Placeholder { name, stands_alone: forms.0, takes_argument: forms.1, since }
}

const ALONE: (bool, bool) = (true, false);
const WITH_ARGUMENT: (bool, bool) = (false, true);
const EITHER: (bool, bool) = (true, true);

/// `<LT>` comes first, so that escaping them in turn does not escape an escape.
pub static PLACEHOLDERS: &[Placeholder] = &[
    placeholder("LT", ALONE, Version::V0_1),
    placeholder("OUTPUT_DIR", EITHER, Version::V0_1),
    placeholder("LOG", EITHER, Version::V0_1),
    placeholder("ENV", WITH_ARGUMENT, Version::V0_1),
    placeholder("RANK", ALONE, Version::V0_1),
    placeholder("PID", ALONE, Version::V0_1),
    placeholder("PORT", WITH_ARGUMENT, Version::V0_1),
    placeholder("MATRIX", WITH_ARGUMENT, Version::V0_1),
    placeholder("RESOURCE", WITH_ARGUMENT, Version::V0_2),
];

/// A placeholder in a text.
pub struct Mention<'t> {
    pub placeholder: &'static Placeholder,
    pub argument: Option<&'t [u8]>,
    /// With its angle brackets.
    pub span: Range<usize>,
}

impl Mention<'_> {
    /// What stands between the angle brackets.
    pub fn inside(&self) -> String {
        let argument = self.argument.map(|argument| format!(":{}", Text::from_bytes(argument)));
        format!("{}{}", self.placeholder.name, argument.unwrap_or_default())
    }
}

/// The placeholders that `version` has, from left to right.
pub fn mentions(text: &[u8], version: Version) -> impl Iterator<Item = Mention<'_>> {
    memchr::memchr_iter(b'<', text).filter_map(move |open| {
        let rest = &text[open + 1..];
        let length = memchr::memchr2(b'<', b'>', rest).filter(|&close| rest[close] == b'>')?;
        let mut parts = rest[..length].splitn(2, |&byte| byte == b':');
        let (name, argument) = (parts.next()?, parts.next());
        let placeholder = PLACEHOLDERS.iter().find(|known| known.name.as_bytes() == name)?;
        let fits =
            if argument.is_some() { placeholder.takes_argument } else { placeholder.stands_alone };
        let span = open..open + length + 2;
        (fits && placeholder.since <= version).then_some(Mention { placeholder, argument, span })
    })
}

/// The text, written so that the placeholders which are `unwanted` stay text.
pub fn escape(text: &[u8], unwanted: impl Fn(&Placeholder) -> bool) -> Text {
    let (mut escaped, mut from) = (Vec::new(), 0);
    for mention in mentions(text, Version::NEWEST).filter(|found| unwanted(found.placeholder)) {
        escaped.extend_from_slice(&text[from..mention.span.start]);
        escaped.extend_from_slice(b"<LT>");
        from = mention.span.start + 1;
    }
    escaped.extend_from_slice(&text[from..]);
    Text::from_bytes(escaped)
}
