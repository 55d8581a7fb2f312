//! The script that registers discovered cases with CTest.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::case_list::CaseList;
use super::cases::Case;
use super::framework::{CaseName, Framework};
use super::known;
use crate::listfile::{Script, quote};
use crate::spec::{CaseTests, LoadedSpec, RunMode};
use crate::text::Text;

/// The script by which CTest asks for the cases' tests. `discover` are the words, as CMake code, that
/// run `proctor discover`.
pub fn discovery_script(discover: &[u8], prefix: &Text) -> Vec<u8> {
    let fill = |piece: &str| {
        let prefix = quote(std::slice::from_ref(prefix), "");
        Text::new(piece).replace(b"@prefix@", &prefix).bytes().to_vec()
    };
    include_str!("discover.cmake.in")
        .split("@discover@")
        .map(fill)
        .collect::<Vec<_>>()
        .join(discover)
}

/// A name starts with its file where that is asked for or tells two cases apart.
fn names(framework: &dyn Framework, cases: &[Case], style: &CaseTests) -> Vec<String> {
    let parts: Vec<CaseName> = cases.iter().map(|case| framework.case_name(case, style)).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    parts.iter().for_each(|name| *uses.entry(&name.case).or_default() += 1);

    let mut taken = HashSet::new();
    let name = |(CaseName { file, case: short }, case): (&CaseName, &Case)| {
        let name = match short.as_str() {
            "" => file.clone(),
            _ if style.include_file_path || uses[short.as_str()] > 1 => format!("{file}.{short}"),
            _ => short.clone(),
        };
        if taken.insert(name.clone()) { name } else { format!("{name}.{}", case.key) }
    };
    parts.iter().zip(cases).map(name).collect()
}

/// With no case known, one test runs them all: otherwise `ctest -R` would find nothing to fail.
pub fn script(list: &CaseList, test: &LoadedSpec, proctor: &Path) -> Vec<u8> {
    let CaseTests { prefix, properties, .. } = &test.spec.case_tests;
    let named = known::of(&test.spec)
        .map(|framework| names(framework, &list.cases, &test.spec.case_tests))
        .unwrap_or_default()
        .into_iter()
        .map(|name| Text::join([prefix.clone(), Text::new(name)], "."));
    let mut tests: Vec<(Text, &str)> =
        named.zip(list.cases.iter().map(|case| case.key.as_str())).collect();
    if list.is_rightly_empty {
        return Vec::new();
    } else if tests.is_empty() {
        tests.push((prefix.clone(), RunMode::ALL_CASES));
    }
    let mut run = vec![Text::new(proctor), "run".into(), Text::new(&test.layout.spec)];
    run.extend(test.config.iter().map(|config| Text::new(format!("--config={config}"))));

    let mut script = Script::default();
    for (name, key) in &tests {
        let option = Text::new(format!("--case={key}"));
        script.call("add_test", [name].into_iter().chain(&run).chain([&option]));
    }
    let keyword = Text::new("PROPERTIES");
    let given = properties.chunks_exact(2).filter(|pair| !pair[1].is_empty()).flatten();
    script.call(
        "set_tests_properties",
        tests.iter().map(|(name, _)| name).chain([&keyword]).chain(given),
    );
    script.0
}
