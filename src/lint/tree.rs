//! The rules for a build tree, where every value is known.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::finding::{Finding, fault, place};
use crate::ctest::{self, RegisteredTest};
use crate::listfile;
use crate::spec::{self, Layout, given};
use crate::text::Text;

/// A rule, a message and a fix.
type Remark = (&'static str, String, &'static str);

pub fn check_tree(directory: &Path, config: Option<&str>) -> Result<Vec<Finding>> {
    let tests = ctest::list_tests(directory, config)?;
    let by_name: HashMap<&Text, &RegisteredTest> =
        tests.iter().map(|test| (&test.name, test)).collect();
    let fixtures: HashSet<&Text> = tests
        .iter()
        .flat_map(|test| [test.list("FIXTURES_SETUP"), test.list("FIXTURES_CLEANUP")])
        .flatten()
        .collect();
    let mut writers: HashMap<PathBuf, &RegisteredTest> = HashMap::new();

    let mut by_file: BTreeMap<&Path, Vec<(usize, Remark)>> = BTreeMap::new();
    for test in tests.iter().filter(|test| !test.is_disabled()) {
        let Some((file, line)) = &test.origin else { continue };
        let mut remarks = [ordering(test, &by_name, &fixtures), labels_and_timeout(test)].concat();
        for output in outputs(test) {
            if let Some(other) = writers
                .insert(output.clone(), test)
                .filter(|other| may_overlap(test, other, &by_name))
            {
                let message = format!(
                    "{} and {} may both write {} at once",
                    other.name,
                    test.name,
                    output.display()
                );
                remarks.push((
                    "shared-output",
                    message,
                    "give each its own file, as <OUTPUT_DIR> does, or one RESOURCE_LOCK",
                ));
            }
        }
        by_file.entry(file).or_default().extend(remarks.into_iter().map(|remark| (*line, remark)));
    }

    let mut findings = Vec::new();
    for (file, remarks) in by_file.into_iter().filter(|(_, remarks)| !remarks.is_empty()) {
        let source = listfile::read(file)?;
        let document = listfile::parse_file(file, &source)?;
        let starts: Vec<usize> = [0]
            .into_iter()
            .chain(memchr::memchr_iter(b'\n', &source).map(|newline| newline + 1))
            .collect();
        for (line, (rule, message, fix)) in remarks {
            let start = starts.get(line.saturating_sub(1)).copied().unwrap_or(0);
            let call = document
                .commands
                .get(document.commands.partition_point(|call| call.span.start < start));
            let span = call
                .map_or(start..start, |call| call.span.start..call.span.start + call.name.len());
            findings.extend(place(file, &document, fault(rule, &span, message, fix)));
        }
    }
    Ok(findings)
}

fn shares(a: &RegisteredTest, ours: &str, b: &RegisteredTest, theirs: &str) -> bool {
    a.list(ours).iter().any(|name| b.list(theirs).contains(name))
}

fn ordering(
    test: &RegisteredTest,
    by_name: &HashMap<&Text, &RegisteredTest>,
    fixtures: &HashSet<&Text>,
) -> Vec<Remark> {
    let mut remarks = Vec::new();
    // A validate test asks for its namesake under two names, in case it comes later.
    let is_implied = |fixture: &Text| {
        test.call.is_some()
            && (fixture.bytes().starts_with(b"proctor-")
                || test
                    .name
                    .bytes()
                    .strip_prefix(fixture.bytes())
                    .is_some_and(|rest| rest.starts_with(b".")))
    };
    for fixture in test
        .list("FIXTURES_REQUIRED")
        .iter()
        .filter(|fixture| !fixtures.contains(fixture) && !is_implied(fixture))
    {
        remarks.push((
            "fixture-never-set-up",
            format!("{} requires the fixture {fixture}, which no test sets up", test.name),
            "correct the name, or add FIXTURES_SETUP to its producer",
        ));
    }
    // CTest lists the order that fixtures imply under DEPENDS too.
    for other in test
        .list("DEPENDS")
        .iter()
        .filter_map(|name| by_name.get(name))
        .filter(|_| !test.has("FIXTURES_CLEANUP"))
    {
        if !shares(test, "FIXTURES_REQUIRED", other, "FIXTURES_SETUP") {
            let message =
                format!("{} runs even if {} failed or was not selected", test.name, other.name);
            remarks.push((
                "depends-without-fixture",
                message,
                "use FIXTURES_SETUP and FIXTURES_REQUIRED in place of DEPENDS",
            ));
        }
    }
    remarks
}

fn load(test: &RegisteredTest) -> Option<spec::LoadedSpec> {
    let call = test.call.as_ref().filter(|call| !call.stop)?;
    spec::load(&Layout::of(&call.spec), call.config.as_deref()).ok()
}

fn labels_and_timeout(test: &RegisteredTest) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if test.list("LABELS").is_empty() {
        remarks.push((
            "no-labels",
            format!("{} has no label, so every `ctest -L` leaves it out", test.name),
            "add LABELS",
        ));
    }
    let is_limited_by_proctor = || {
        test.call.as_ref().is_some_and(|call| call.stop)
            || load(test).is_some_and(|test| test.spec.timeout_per_case)
    };
    if !test.has("TIMEOUT") && !is_limited_by_proctor() {
        remarks.push((
            "no-timeout",
            format!("{} has no timeout, so a hang holds up the whole run", test.name),
            "add TIMEOUT",
        ));
    }
    remarks
}

/// What a Proctor test declares. For a plain test, what its command plainly says.
fn outputs(test: &RegisteredTest) -> Vec<PathBuf> {
    let directory =
        PathBuf::from(test.list("WORKING_DIRECTORY").first().cloned().unwrap_or_default().0);
    let (directory, paths): (PathBuf, Vec<String>) = match load(test) {
        Some(spec::LoadedSpec { spec, .. }) => {
            let files =
                spec.outputs.iter().chain(given(&spec.stdout_file)).chain(given(&spec.stderr_file));
            (
                given(&spec.working_directory)
                    .map_or(directory.clone(), |own| directory.join(own.path())),
                files.map(ToString::to_string).collect(),
            )
        }
        None => {
            let words: Vec<&str> = test
                .command
                .iter()
                .filter_map(|word| word.0.to_str())
                .flat_map(|word| {
                    if word.contains('>') { word.split_whitespace().collect() } else { vec![word] }
                })
                .collect();
            let flags = ["-o", "--out", "--output", "--output-file", ">"];
            let spaced =
                words.windows(2).filter(|pair| flags.contains(&pair[0])).map(|pair| pair[1]);
            let joined = words.iter().filter_map(|word| {
                word.split_once('=')
                    .filter(|(flag, _)| flags.contains(flag))
                    .map(|(_, path)| path)
                    .or(word.strip_prefix('>'))
            });
            let named = test.list("ENVIRONMENT").iter().filter_map(|entry| {
                entry
                    .0
                    .to_str()?
                    .split_once('=')
                    .filter(|(name, _)| name.ends_with("OUTPUT_FILE"))
                    .map(|(_, path)| path)
            });
            (directory, spaced.chain(joined).chain(named).map(String::from).collect())
        }
    };
    let is_one_file = |path: &PathBuf| {
        !path.starts_with("/dev") && !path.to_string_lossy().contains(['<', '%', '$', '&'])
    };
    paths
        .iter()
        .filter(|path| !path.is_empty() && *path != "-")
        .map(|path| directory.join(path).components().collect())
        .filter(is_one_file)
        .collect()
}

fn may_overlap(
    a: &RegisteredTest,
    b: &RegisteredTest,
    by_name: &HashMap<&Text, &RegisteredTest>,
) -> bool {
    let waits_for = |later: &RegisteredTest, earlier: &RegisteredTest| {
        let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(later.list("DEPENDS")));
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                pending.extend(by_name.get(name).iter().flat_map(|test| test.list("DEPENDS")));
            }
        }
        seen.contains(&earlier.name)
    };
    let kept_apart = a.has("RUN_SERIAL")
        || b.has("RUN_SERIAL")
        || shares(a, "RESOURCE_LOCK", b, "RESOURCE_LOCK");
    a.name != b.name && !kept_apart && !waits_for(a, b) && !waits_for(b, a)
}
