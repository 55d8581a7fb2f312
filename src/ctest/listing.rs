//! Asks ctest for a build tree's tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::call::RunCall;
use super::registered::{Property, RegisteredTest};
use super::test_files::is_build_tree;
use crate::text::Text;

pub fn list_tests(directory: &Path, config: Option<&str>) -> Result<Vec<RegisteredTest>> {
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
    // An invalid pattern makes it print a warning first.
    let json = String::from_utf8_lossy(&output.stdout);
    let listing = serde_json::from_str::<Value>(&json[json.find("{\n").unwrap_or(0)..]).ok();
    let listing = listing.with_context(|| {
        format!("ctest cannot list the tests: {}", String::from_utf8_lossy(&output.stderr).trim())
    })?;

    let test = |test: &Value| {
        let command: Vec<Text> =
            items(&test["command"]).filter_map(Value::as_str).map(Text::new).collect();
        let property = |property: &Value| {
            Some((property["name"].as_str()?.to_owned(), value(&property["value"])?))
        };
        RegisteredTest {
            name: test["name"].as_str().unwrap_or_default().into(),
            call: RunCall::of(&command),
            command,
            properties: items(&test["properties"]).filter_map(property).collect(),
            directory: None,
            origin: origin(&listing["backtraceGraph"], &test["backtrace"]),
        }
    };
    let tests: Vec<RegisteredTest> = items(&listing["tests"]).map(test).collect();
    if let Some(configs) = cached("CMAKE_CONFIGURATION_TYPES").filter(|configs| !configs.is_empty())
    {
        ensure!(
            config.is_some() || tests.iter().any(|test| test.call.is_some()),
            "this build tree has several configurations; give -C and one of {}",
            configs.replace(';', ", ")
        );
    }
    Ok(tests)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// None for a property that is off.
fn value(json: &Value) -> Option<Property> {
    let text = |json: &Value| json.as_str().map_or_else(|| Text::new(json.to_string()), Text::new);
    match json {
        Value::Bool(false) => None,
        Value::Array(elements) => {
            Some(Property::from_elements(elements.iter().map(text).collect()))
        }
        single => Some(Property::from_elements(vec![text(single)])),
    }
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
