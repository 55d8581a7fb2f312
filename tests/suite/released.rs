//! The last release's package and this one make the same tests of every project that the suite and
//! the examples configure. `tests/run` builds that release, and runs this after the other tests.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use proctor::spec::{self, Layout};

use crate::support::*;

/// A project that is meant to differ says so, and why, in a comment.
const DIFFERS: &str = "# Differs from 0.1:";
/// The release's refusals that have been lifted.
const LIFTED: &str = "was set on this test afterwards";

/// By a name for each: the tests as ctest lists them, and the specs with their values filled in.
type Outcome = Result<BTreeMap<String, Value>, String>;

fn configure(project: &Path, proctor: &Path, package: &Path) -> Outcome {
    let (build, options) = (project.join("build"), fs::read(project.join("options")).unwrap());
    _ = fs::remove_dir_all(&build);
    let mut cmake = command("cmake");
    cmake
        .arg("-S")
        .arg(project.join("source"))
        .arg("-B")
        .arg(&build)
        .env("CMAKE_GENERATOR", "Ninja");
    cmake.args(options.split(|&byte| byte == 0).filter(|it| !it.is_empty()).map(OsStr::from_bytes));
    let ran = run(cmake.arg(format!("-DProctor_DIR={}", package.display())));
    if !ran.status.success() {
        return Err(ran.text);
    }
    let read = |text: &str| -> Value {
        let text = text.replace(proctor.to_str().unwrap(), "proctor").replace(PROCTOR, "proctor");
        serde_json::from_str(&text).unwrap()
    };
    let config = String::from_utf8_lossy(&options).contains("Multi-Config").then_some("Release");
    let mut outcome = BTreeMap::new();
    let files = walkdir::WalkDir::new(&build).into_iter().flatten();
    for file in files.filter(|file| file.file_name() == "proctor-spec.json") {
        let mut spec = read(&spec::load(&Layout::of(file.path()), config).unwrap().json);
        // Which tests share a file of values, and which time their files, is nobody's concern.
        spec.as_object_mut().unwrap().remove("values");
        spec.as_object_mut().unwrap().remove("writes_compared_file");
        outcome.insert(file.path().display().to_string(), spec);
    }
    let mut ctest = command("ctest");
    ctest
        .current_dir(&build)
        .arg("--show-only=json-v1")
        .args(config.iter().flat_map(|it| ["-C", it]));
    let listing = String::from_utf8_lossy(&output(&mut ctest).stdout).into_owned();
    let listing = listing.find("{\n").map_or(Value::Null, |start| read(&listing[start..]));
    for (number, test) in listing["tests"].as_array().into_iter().flatten().enumerate() {
        outcome.insert(
            format!("test {number}"),
            json!([test["name"], test["command"], test["properties"]]),
        );
    }
    fs::remove_dir_all(&build).unwrap();
    Ok(outcome)
}

/// Has the project ask for the release. False if it is not to be compared.
fn prepare(project: &Path) -> bool {
    let files = walkdir::WalkDir::new(project.join("source")).into_iter().flatten();
    files.filter(|file| file.file_name() == "CMakeLists.txt").all(|file| {
        let text = proctor::text::Text::from_bytes(fs::read(file.path()).unwrap());
        fs::write(
            file.path(),
            text.replace(b"find_package(Proctor 0.2", b"find_package(Proctor 0.1").bytes(),
        )
        .unwrap();
        !text.holds(DIFFERS) && !text.holds(" EXACT")
    })
}

/// How many tests and specs were the same, or else what differs.
fn compare(then: Outcome, now: Outcome) -> Result<usize, String> {
    match (then, now) {
        (Ok(then), Ok(now)) => {
            match then.keys().chain(now.keys()).find(|key| then.get(*key) != now.get(*key)) {
                Some(key) => Err(format!(
                    "{key}\n  was {}\n  is  {}",
                    json!(then.get(key)),
                    json!(now.get(key))
                )),
                None => Ok(then.len()),
            }
        }
        (Ok(_), Err(refusal)) => Err(format!("no longer configures:\n{refusal}")),
        (Err(refusal), Ok(_)) if !refusal.contains(LIFTED) => {
            Err(format!("is no longer refused:\n{refusal}"))
        }
        (Err(_), _) => Ok(0),
    }
}

#[test]
#[ignore = "needs the projects that the other tests leave"]
fn every_project_gets_the_specs_and_tests_that_the_release_gave_it() {
    let release = tools().join("release/debug/proctor");
    if !possible(release.exists(), "the released commit in git's history") {
        return;
    }
    let (corpus, scratch) = (corpus::directory().unwrap(), Scratch::new());
    let sides =
        [(release.as_path(), "then"), (Path::new(PROCTOR), "now")].map(|(proctor, name)| {
            run(command(proctor).arg("install-cmake").arg(scratch.path(name))).ok();
            (proctor.canonicalize().unwrap(), scratch.path(name))
        });
    let examples = fs::read_dir(repository().join("examples")).unwrap().flatten();
    let uses_newer_words = |name: &std::ffi::OsStr| name == "cases" || name == "solver";
    for example in examples.filter(|it| it.path().is_dir() && !uses_newer_words(&it.file_name())) {
        corpus::keep(&Project::example(example.file_name().to_str().unwrap(), "").cmake());
    }

    let projects: Vec<PathBuf> =
        fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path()).collect();
    let (pending, results) =
        (Mutex::new(projects.iter().filter(|it| prepare(it))), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().next();
    let work = || {
        while let Some(project) = next() {
            let [then, now] =
                sides.each_ref().map(|(proctor, package)| configure(project, proctor, package));
            let result =
                compare(then, now).map_err(|what| format!("{}: {what}", project.display()));
            results.lock().unwrap().push(result);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));

    let results = results.into_inner().unwrap();
    let differences: Vec<String> =
        results.iter().filter_map(|result| result.clone().err()).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    let same: usize = results.iter().flatten().sum();
    println!("{} projects, {same} tests and specs", results.len());
    assert!(same > 20);
}
