//! A build tree's tests, as CTest itself lists them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::text::{self, Text};

pub struct Test {
    pub name: String,
    /// Empty if its program has not been built.
    pub command: Vec<String>,
    properties: BTreeMap<String, Value>,
    /// The file and line of the project's own call that added it.
    pub origin: Option<(PathBuf, usize)>,
}

/// The arguments of a test's `proctor run`.
#[derive(Clone, Default)]
pub struct Call {
    pub spec: PathBuf,
    pub config: Option<String>,
    pub case: Option<String>,
    pub stop: bool,
}

impl Test {
    pub fn has(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| *value != false)
    }

    pub fn list(&self, property: &str) -> Vec<&str> {
        match self.properties.get(property) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            value => Vec::from_iter(value.and_then(Value::as_str)),
        }
    }

    /// None for a test that is not Proctor's.
    pub fn call(&self) -> Option<Call> {
        Call::of(&self.command.iter().map(Text::new).collect::<Vec<_>>())
    }
}

impl Call {
    pub fn of(command: &[Text]) -> Option<Self> {
        let [_, run, spec, options @ ..] = command else { return None };
        let options: Vec<String> = options.iter().map(Text::to_string).collect();
        let option = |name: &str| {
            let joined = options.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            joined
                .or(options.iter().skip_while(|word| *word != name).nth(1).map(String::as_str))
                .map(String::from)
        };
        (run.0 == "run" && spec.bytes().ends_with(b"/proctor-spec.json")).then(|| Self {
            spec: spec.path().into(),
            config: option("--config"),
            case: option("--case"),
            stop: options.iter().any(|word| word == "--stop"),
        })
    }
}

pub fn is_build_tree(directory: &Path) -> bool {
    directory.join("CTestTestfile.cmake").exists()
}

pub fn tests(directory: &Path, config: Option<&str>) -> Result<Vec<Test>> {
    ensure!(
        is_build_tree(directory),
        "{} is not a build tree with tests; go to one, or give --test-dir",
        directory.display()
    );
    let directory = std::path::absolute(directory)?;
    let cache = directory
        .ancestors()
        .find_map(|above| std::fs::read(above.join("CMakeCache.txt")).ok())
        .unwrap_or_default();
    let cache = String::from_utf8_lossy(&cache);
    let cached = |key: &str| {
        cache
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.split_once('='))
            .map(|(_, value)| value)
    };

    let mut ctest = Command::new(
        cached("CMAKE_CTEST_COMMAND").filter(|path| Path::new(path).exists()).unwrap_or("ctest"),
    );
    ctest
        .current_dir(&directory)
        .arg("--show-only=json-v1")
        .args(config.iter().flat_map(|config| ["-C", config]));
    let output = ctest.output().context("cannot run ctest; put it on PATH")?;
    // An invalid pattern makes it print a complaint first.
    let json = String::from_utf8_lossy(&output.stdout);
    let listing = serde_json::from_str::<Value>(&json[json.find("{\n").unwrap_or(0)..]).ok();
    let listing = listing.with_context(|| {
        format!("ctest cannot list the tests: {}", String::from_utf8_lossy(&output.stderr).trim())
    })?;

    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let test = |test: &Value| Test {
        name: word(&test["name"]),
        command: items(&test["command"]).iter().map(word).collect(),
        properties: items(&test["properties"])
            .iter()
            .map(|property| (word(&property["name"]), property["value"].clone()))
            .collect(),
        origin: origin(&listing["backtraceGraph"], &test["backtrace"]),
    };
    let tests: Vec<Test> = listing["tests"].as_array().into_iter().flatten().map(test).collect();
    if let Some(configs) = cached("CMAKE_CONFIGURATION_TYPES").filter(|configs| !configs.is_empty())
    {
        ensure!(
            config.is_some() || tests.iter().any(|test| test.call().is_some()),
            "give -C and one of {}",
            configs.replace(';', ", ")
        );
    }
    Ok(tests)
}

/// The innermost call that is not inside Proctor's own package.
fn origin(graph: &Value, backtrace: &Value) -> Option<(PathBuf, usize)> {
    let node = |index: &Value| graph["nodes"].get(index.as_u64()? as usize);
    let mut calls = std::iter::successors(node(backtrace), |call| node(&call["parent"])).take(1000);
    calls.find_map(|call| {
        let file = Path::new(graph["files"].get(call["file"].as_u64()? as usize)?.as_str()?);
        let is_ours = file
            .ancestors()
            .skip(1)
            .take(2)
            .any(|above| above.join("ProctorConfig.cmake").exists());
        (!is_ours).then_some((file.to_owned(), call["line"].as_u64()? as usize))
    })
}

pub fn find(tests: &[Test], name: &str) -> Result<Call> {
    let ours = tests.iter().filter(|test| test.call().is_some());
    let test =
        tests.iter().find(|test| test.name == name).with_context(|| {
            match text::nearest(name, ours.map(|test| test.name.as_str())) {
                Some(near) => format!("there is no test {name}; did you mean {near}?"),
                None => format!("there is no test {name}; `proctor list` shows them"),
            }
        })?;
    test.call()
        .with_context(|| format!("{name} is a plain add_test; `proctor migrate` converts it"))
}
