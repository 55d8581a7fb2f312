//! `CTestTestfile.cmake`: the build tree's are read, and the installed tests get their own.
//!
//! ctest could list the tests, but it would write to the build tree, perhaps as root.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::relocate::{Role, pieces};
use super::shipment::Shipment;
use crate::ctest::{self, Call};
use crate::env::typed;
use crate::listfile::{self, quote};
use crate::text::Text;

const NAME: &str = "CTestTestfile.cmake";

pub struct Registered {
    pub name: Text,
    pub directory: PathBuf,
    /// None for a test that is not Proctor's.
    pub call: Option<Call>,
    properties: BTreeMap<String, Text>,
}

impl Registered {
    pub fn list(&self, property: &str) -> Vec<Text> {
        self.properties.get(property).map(Text::list_elements).unwrap_or_default()
    }

    pub fn is_disabled(&self) -> bool {
        self.properties.get("DISABLED").is_some_and(|value| typed::boolean(value) == Ok(true))
    }
}

/// The tests in `directory` and below. CMake writes each as an `add_test` and then its properties,
/// once for each configuration.
pub fn read(directory: &Path, config: Option<&str>) -> Result<Vec<Registered>> {
    if !ctest::is_build_tree(directory) {
        return Ok(Vec::new());
    }
    let path = directory.join(NAME);
    let source = listfile::read(&path)?;
    let mut tests: Vec<Registered> = Vec::new();
    for command in listfile::parse_file(&path, &source)?.commands {
        let words: Vec<Text> =
            command.arguments.iter().map(|word| word.value().unwrap_or_default()).collect();
        match (command.name.as_str(), &words[..], tests.last_mut()) {
            ("add_test", [_, only], _) if only.0 == "NOT_AVAILABLE" => {}
            ("add_test", [name, words @ ..], _) => tests.push(Registered {
                name: name.clone(),
                directory: directory.into(),
                call: Call::of(words),
                properties: BTreeMap::new(),
            }),
            ("set_tests_properties", [_, _, pairs @ ..], Some(test)) => {
                let pairs = pairs.chunks_exact(2).filter(|pair| !pair[0].bytes().starts_with(b"_"));
                test.properties.extend(pairs.map(|pair| (pair[0].to_string(), pair[1].clone())));
            }
            ("subdirs", [below], _) => tests.extend(read(&directory.join(below.path()), config)?),
            _ => {}
        }
    }
    tests.retain(|test| match test.call.as_ref().and_then(|call| call.config.as_ref()) {
        Some(own) => config.is_some_and(|config| config.eq_ignore_ascii_case(own)),
        None => true,
    });
    Ok(tests)
}

/// One script a directory, from `root` down. For a spec with `DISCOVER_CASES`, `discovers` gives what
/// its cases' names start with.
pub fn write(
    tests: &[Registered],
    root: &Path,
    discovers: &dyn Fn(&PathBuf) -> Option<Text>,
    shipment: &mut Shipment,
) -> Result<()> {
    let mut scripts: BTreeMap<&Path, Vec<u8>> = BTreeMap::new();
    for test in tests {
        let script =
            register(test, discovers, shipment).with_context(|| super::cannot_move(&test.name))?;
        scripts.entry(&test.directory).or_default().extend(script);
    }
    let directories: BTreeSet<&Path> = scripts
        .keys()
        .flat_map(|directory| directory.ancestors().take_while(|above| above.starts_with(root)))
        .collect();
    for &directory in &directories {
        let up = "/..".repeat(directory.strip_prefix(root)?.iter().count());
        // ctest reads each script in its directory, and tells the first one nothing of where that is.
        let mut script = format!(
            "# Installed by Proctor. Run ctest here, with proctor on PATH.\n\
             get_filename_component(_proctor_root /proc/self/cwd REALPATH)\n\
             get_filename_component(_proctor_root \"${{_proctor_root}}{up}\" ABSOLUTE)\n"
        )
        .into_bytes();
        script.extend(scripts.remove(directory).unwrap_or_default());
        for below in directories.iter().filter(|below| below.parent() == Some(directory)) {
            let name = quote(&[Text::new(below.file_name().unwrap_or_default())], "");
            script.extend([b"subdirs(", &name[..], b")\n"].concat());
        }
        shipment.add_text(&directory.join(NAME), script)?;
    }
    Ok(())
}

fn register(
    test: &Registered,
    discovers: &dyn Fn(&PathBuf) -> Option<Text>,
    shipment: &mut Shipment,
) -> Result<Vec<u8>> {
    let Some(call) = &test.call else { return Ok(Vec::new()) };
    let mut moved =
        |text: &Text, role| anyhow::Ok(quote(&pieces(text, role, shipment)?, "${_proctor_root}"));
    let name = quote(std::slice::from_ref(&test.name), "");
    let spec = moved(&Text::new(&call.spec), Role::Place)?;
    let stop: &[u8] = if call.stop { b" --stop" } else { b"" };
    let mut script = [b"add_test(", &name[..], b" proctor run ", &spec, stop, b")\n"].concat();

    let set = [b"set_tests_properties(", &name[..], b" PROPERTIES"].concat();
    script.extend(&set);
    for (property, value) in &test.properties {
        let role = if property == "REQUIRED_FILES" { Role::Input } else { Role::Place };
        script.extend(format!("\n  {property} ").bytes().chain(moved(value, role)?));
    }
    script.extend(b")\n");

    // An older ctest kills at the limit, and would leave no time to explain a hang.
    let seconds = |property| typed::number(test.properties.get(property)?).ok();
    if let Some((limit, more)) = seconds("TIMEOUT").zip(seconds("TIMEOUT_SIGNAL_GRACE_PERIOD")) {
        let later = format!(" TIMEOUT {})\nendif()\n", limit + more);
        script.extend(
            [b"if(CMAKE_VERSION VERSION_LESS 3.27)\n  ", &set[..], later.as_bytes()].concat(),
        );
    }
    if let Some(prefix) = discovers(&call.spec).filter(|_| !test.is_disabled()) {
        let discovery = Text::new(include_str!("../../cmake/private/discover.cmake.in"))
            .replace(b"@discover@", &[b"proctor discover ", &spec[..]].concat())
            .replace(b"@prefix@", &quote(&[prefix], ""));
        script.extend(discovery.bytes());
    }
    Ok(script)
}
