//! The keywords' part of `docs/reference.md`.

use super::keyword::{Function, Keyword};
use super::table::KEYWORDS;
use super::version::Version;

pub fn reference() -> String {
    let table = |(heading, keywords): &(&str, &[Keyword])| {
        let rows: String = keywords.iter().map(row).collect();
        format!("| {heading} | Taken by | Meaning |\n|---|---|---|\n{rows}")
    };
    KEYWORDS.iter().map(table).collect::<Vec<_>>().join("\n")
}

fn row(keyword: &Keyword) -> String {
    let function = |function: Function| {
        let name = function.short_name();
        keyword.since(function).map(|since| match since {
            Version::V0_1 => name.to_owned(),
            newer => format!("{name} ({newer})"),
        })
    };
    let plain = keyword.is_for_plain_tests.then(|| "[property](plain.md#properties)".into());
    let functions: Vec<String> =
        Function::ALL.into_iter().filter_map(function).chain(plain).collect();
    let usage = format!("{} {}", keyword.name, keyword.usage);
    format!("| `{}` | {} | {} |\n", usage.trim_end(), functions.join(", "), keyword.meaning)
}
