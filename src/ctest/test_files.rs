//! Reads a build tree's tests from its `CTestTestfile.cmake` files, without running ctest.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use super::call::RunCall;
use super::plain::PlainTest;
use super::registered::{Property, RegisteredTest};
use crate::listfile;
use crate::text::Text;

pub fn is_build_tree(directory: &Path) -> bool {
    directory.join(TEST_FILE).exists()
}

pub fn ensure_build_tree(directory: &Path) -> Result<()> {
    ensure!(
        is_build_tree(directory),
        "{} is not a build tree with tests; go to one, or give --test-dir",
        directory.display()
    );
    Ok(())
}

pub const TEST_FILE: &str = "CTestTestfile.cmake";

/// The tests in `directory` and below.
pub fn read_test_files(directory: &Path, config: Option<&str>) -> Result<Vec<RegisteredTest>> {
    let mut tests = read(directory, true)?;
    tests.retain(|test| match test.call.as_ref().and_then(|call| call.config.as_ref()) {
        Some(own) => config.is_some_and(|config| config.eq_ignore_ascii_case(own)),
        None => true,
    });
    Ok(tests)
}

/// The tests of `directory` whose command has these words after the first.
pub fn find_by_command(directory: &Path, arguments: &[Text]) -> Vec<PlainTest> {
    let mut tests = read(directory, false).unwrap_or_default();
    tests.retain(|test| test.command.get(1..) == Some(arguments));
    let plain = |test: RegisteredTest| PlainTest {
        name: test.name,
        directory: directory.into(),
        command: test.command,
        properties: test
            .properties
            .into_iter()
            .map(|(name, it)| (Text::new(name), it.text))
            .collect(),
        project_is_strict: None,
    };
    tests.into_iter().map(plain).collect()
}

/// CMake writes each test as an `add_test` and then its properties, once for each configuration.
fn read(directory: &Path, descends: bool) -> Result<Vec<RegisteredTest>> {
    if !is_build_tree(directory) {
        return Ok(Vec::new());
    }
    let path = directory.join(TEST_FILE);
    let source = listfile::read(&path)?;
    let mut tests: Vec<RegisteredTest> = Vec::new();
    for command in listfile::parse_file(&path, &source)?.commands {
        let words: Vec<Text> =
            command.arguments.iter().map(|word| word.value().unwrap_or_default()).collect();
        match (command.name.as_str(), &words[..], tests.last_mut()) {
            ("add_test", [_, only], _) if only.0 == "NOT_AVAILABLE" => {}
            ("add_test", [name, words @ ..], _) => tests.push(RegisteredTest {
                name: name.clone(),
                command: words.to_vec(),
                directory: Some(directory.into()),
                origin: None,
                plain: None,
                call: RunCall::of(words),
                properties: BTreeMap::new(),
            }),
            ("set_tests_properties", [_, _, pairs @ ..], Some(test)) => {
                let pairs = pairs.chunks_exact(2).filter(|pair| !pair[0].bytes().starts_with(b"_"));
                test.properties.extend(
                    pairs.map(|pair| (pair[0].to_string(), Property::from_cmake(pair[1].clone()))),
                );
            }
            ("subdirs", [below], _) if descends => {
                tests.extend(read(&directory.join(below.path()), true)?)
            }
            _ => {}
        }
    }
    Ok(tests)
}
