//! What a release took and wrote is in `tests/formats/<version>/`, and has to work for ever.

use std::fs;
use std::path::{Path, PathBuf};

use proctor::record::Record;

use crate::support::mpi::{Mpi, confine};
use crate::support::*;

/// Where the stored files say that they are.
const THEN: &str = "/stored";

fn stored(part: &str) -> Vec<PathBuf> {
    let root = repository().join("tests/formats/1").join(part);
    let files = walkdir::WalkDir::new(root).into_iter().flatten();
    files.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

fn restore(scratch: &Scratch, part: &str, to: &str) {
    let (root, now) = (repository().join("tests/formats/1").join(part), scratch.path("x"));
    for file in stored(part) {
        let text = fs::read_to_string(&file)
            .unwrap()
            .replace(THEN, now.parent().unwrap().to_str().unwrap());
        let relative = Path::new(to).join(file.strip_prefix(&root).unwrap());
        scratch.write(relative.to_str().unwrap(), text);
    }
}

/// Without MPICH, the test `ranks` is listed but not run, and that part is named as skipped.
#[track_caller]
fn has_the_released_verdicts(ctest: impl Fn(&[&str]) -> Ran) {
    ctest(&["--show-only"]).ok().says(": ranks\n").says("Total Tests: 15\n");
    let passing = "client echo.n-1 echo.n-1.pytest echo.n-1.validate.test_number echo.n-2 \
        echo.n-2.pytest echo.n-2.validate.test_number server.start server.stop sort sort.validate";
    let ran = ctest(&["-E", "^ranks$"]);
    assert_eq!(ran.results().len(), 14, "{}", ran.text);
    let ran = passing.split(' ').fold(ran, |ran, test| ran.shows(test, "Passed"));
    ran.shows("fails", "Failed").shows("skips", "Skipped").shows("disabled", "Disabled");

    let launcher = Mpi::Mpich.launcher();
    if possible(is_installed(&launcher), &format!("{launcher}, only to run the test `ranks`")) {
        ctest(&["-R", "^ranks$"]).all_pass(1);
    }
}

#[test]
fn a_released_project_has_the_same_tests_and_verdicts() {
    let project = Project::new("");
    restore(&project, "project", "source");
    // Configuring needs only the launcher's name.
    run(project.cmake().args(Mpi::Mpich.options())).ok().lacks("Warning");
    has_the_released_verdicts(|arguments| project.mpi_ctest(arguments));
}

#[test]
fn released_installed_tests_run() {
    let scratch = Scratch::new();
    restore(&scratch, "installed", "");
    has_the_released_verdicts(|arguments| {
        let mut ctest = command("sh");
        ctest.args(["-c", r#"PATH=${0%/*}:$PATH exec ctest --output-on-failure "$@""#, PROCTOR]);
        run(confine(ctest.args(arguments).current_dir(scratch.path(""))))
    });
}

#[test]
fn released_specs_open_and_run() {
    let scratch = Scratch::new();
    restore(&scratch, "project", "source");
    restore(&scratch, "specs", "build/proctor");
    let spec = |test: &str| scratch.path(format!("build/proctor/{test}/proctor-spec.json"));
    let tests = ["sort", "sort.validate", "echo.n-1", "echo.n-1.pytest"];
    tests.iter().for_each(|test| drop(run(command(PROCTOR).arg("run").arg(spec(test))).ok()));
    assert_eq!(scratch.read("build/proctor/sort/steps/1-mode.log"), "faster\n");
    for test in ["server.start", "client", "ranks"] {
        proctor::spec::load(&proctor::spec::Layout::of(&spec(test)), None).unwrap();
    }
}

#[test]
fn released_records_open_whole() {
    let files = stored("records");
    assert!(files.len() > 5);
    for file in files {
        let then: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let now = json!(Record::read(&file).unwrap().unwrap());
        for (field, value) in then.as_object().unwrap() {
            assert_eq!(&now[field], value, "{field} of {}", file.display());
        }
    }
}

#[test]
fn stored_tests_with_figures_and_tables_run_and_their_history_opens() {
    let scratch = Scratch::new();
    restore(&scratch, "installed-figures", "");
    let mut ctest = command("sh");
    ctest.args(["-c", "PATH=${0%/*}:$PATH exec ctest --output-on-failure", PROCTOR]);
    run(ctest.current_dir(scratch.path(""))).all_pass(2);
    let history = repository().join("tests/formats/1/histories/figures.jsonl");
    let runs = proctor::record::history::read(&history).unwrap();
    assert_eq!(runs[0].measurements[0].line().unwrap(), "rate is 95.5 MB/s");
}
