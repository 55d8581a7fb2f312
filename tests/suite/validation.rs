//! Validate tests: pytest, other checkers, and what they refuse to look at.

use crate::support::*;

const PAIR: &str = r#"
    proctor_add_execute_test(p COMMAND ./producer.sh PRELOAD ./liba.so ENVIRONMENT STATUS=0 SKIP_RETURN_CODE 4)
    proctor_add_validate_test(p COMMAND cat <OUTPUT_DIR>/data <LOG>)"#;

fn pair() -> Project {
    let project = Project::new(PAIR);
    project.script(
        "build/producer.sh",
        "#!/bin/sh\necho data >\"$PROCTOR_OUTPUT_DIR/data\"; exit $STATUS\n",
    );
    project.compile("announce.c", "build/liba.so", &["-shared", "-fPIC"]);
    project.built()
}

fn pytest(cases: &[(&str, &str)]) -> (Project, Ran) {
    let call = |(name, _): &(&str, &str)| {
        format!("proctor_add_validate_test({name} TEST_PATHS {name}.py FIXTURES_REQUIRED p)\n")
    };
    let project = Project::new(
        "proctor_add_execute_test(p COMMAND true)\n".to_owned()
            + &cases.iter().map(call).collect::<String>(),
    );
    let write = |project: Project, (name, code): &(&str, &str)| {
        project.with(&format!("{name}.py"), format!("import os, pytest\n{code}\n"))
    };
    let project = cases.iter().fold(project, write).built();
    let ran = project.ctest(&["-V", "-j2"]);
    (project, ran)
}

#[test]
fn selecting_the_validate_test_pulls_its_producer_in() {
    pair().test("p.validate", &[]).all_pass(2).says("data");
}

#[test]
fn pytest_gets_arguments_and_paths_and_leaves_the_source_tree_alone() {
    let project = Project::new(
        "proctor_add_execute_test(t COMMAND echo 42 STDOUT_FILE <OUTPUT_DIR>/n)
        proctor_add_validate_test(t TEST_PATHS checks/cases.py ARGS --input <OUTPUT_DIR>/n PYTHON_PATH lib)",
    )
    .with("lib/helper.py", "EXPECTED = 42")
    .with("checks/pytest.ini", "[pytest]\npython_functions = check_*")
    .with("checks/conftest.py", "def pytest_addoption(parser): parser.addoption('--input')")
    .with("checks/cases.py", "import helper\ndef check_it(request): assert int(open(request.config.getoption('--input')).read()) == helper.EXPECTED")
    .built();
    let listing = || run(command("find").arg(project.path("source"))).text;
    let before = listing();
    project.ctest(&[]).all_pass(2);
    assert_eq!(listing(), before);
}

#[test]
fn pytests_verdict_comes_from_its_results() {
    let (_, ran) = pytest(&[
        (
            "words",
            "def test_a(): print('FAILED 1 failed, skipped')\n@pytest.mark.skip\ndef test_b(): pass",
        ),
        ("failing", "def test_a(): pass\ndef test_b(): assert 1 == 2"),
        ("empty", ""),
        ("skipped", "@pytest.mark.skip(reason='no GPU')\ndef test_a(): pass"),
        ("unimportable", "pytest.importorskip('no_such_module')"),
        ("broken", "import no_such_module"),
        (
            "teardown",
            "@pytest.fixture\ndef f():\n  yield\n  raise OSError('late')\ndef test_a(f): pass",
        ),
        ("dies", "def test_a(): pass\ndef test_b(): os._exit(0)"),
        ("quits", "def test_a(): pass\ndef test_b(): pytest.exit('bye', returncode=0)"),
    ]);
    let ran = ran
        .shows("words.validate", "Passed")
        .shows("skipped.validate", "Skipped")
        .shows("unimportable.validate", "Skipped");
    let failures = [
        ("failing", "failing.py::test_b failed: assert 1 == 2"),
        ("empty", "pytest collected no case"),
        ("broken", "broken.py could not be collected: ModuleNotFoundError"),
        ("teardown", "teardown.py::test_a failed: in teardown: OSError: late"),
        ("dies", "dies.py::test_b has no result"),
        ("quits", "quits.py::test_b has no result"),
    ];
    failures.iter().fold(ran.says("no GPU"), |ran, (name, why)| {
        ran.shows(&format!("{name}.validate"), "Failed").says(why)
    });
}

#[test]
fn a_shell_that_keeps_pytest_from_running_cases_does_not_pass() {
    let (project, _) = pytest(&[("t", "def test_a(): assert False")]);
    for options in ["--collect-only", "--version", "--setup-only"] {
        project.test("t.validate", &[("PYTEST_ADDOPTS", options)]).shows("t.validate", "Failed");
    }
}

#[test]
fn a_missing_pytest_says_how_to_get_it() {
    let project = Project::new(
        "proctor_add_execute_test(t COMMAND true)\nproctor_add_validate_test(t TEST_PATHS t.py)",
    )
    .with("t.py", "");
    run(command("python3").args(["-m", "venv", "--without-pip"]).arg(project.path("bare"))).ok();
    project
        .configure(&[&format!(
            "-DPython3_EXECUTABLE={}",
            project.path("bare/bin/python").display()
        )])
        .ok();
    project.ctest(&[]).shows("t.validate", "Failed").says("bare/bin/python -m pip install pytest");
}

#[test]
fn several_producers_are_named_and_a_default_preload_stays_out_of_the_checker() {
    let project = Project::new(
        "proctor_add_environment(tracing PRELOAD libm.so.6 ENVIRONMENT A=1)
        set(PROCTOR_DEFAULT_PRESETS tracing)
        proctor_add_validate_test(both COMMAND cmp <LOG:a> <OUTPUT_DIR:b>/f FIXTURES_REQUIRED a group)
        proctor_add_validate_test(vague COMMAND cat <LOG> FIXTURES_REQUIRED a group)
        proctor_add_execute_test(a COMMAND echo same)
        proctor_add_execute_test(b COMMAND echo same STDOUT_FILE <OUTPUT_DIR>/f FIXTURES_SETUP group)",
    )
    .built();
    project
        .ctest(&[])
        .shows("both.validate", "Passed")
        .shows("vague.validate", "Failed")
        .says("there are several producers");
    let record = project.record("both.validate");
    assert_eq!(
        (&record["preload"], &record["environment"]["A"]["value"]),
        (&json!([]), &json!("1"))
    );
}

#[test]
fn a_test_that_requires_a_fixture_of_its_own_name_is_no_cycle() {
    let project = Project::new(
        "proctor_add_execute_test(setup COMMAND true FIXTURES_SETUP t)
        proctor_add_execute_test(t COMMAND echo mine FIXTURES_REQUIRED t)
        proctor_add_validate_test(t COMMAND grep mine <LOG>)",
    );
    project.built().test("t.validate", &[]).all_pass(3);
}

#[test]
fn a_test_follows_a_producer_that_is_skipped_or_disabled() {
    let project = Project::new(
        r#"add_test(NAME plain-off COMMAND true)
        add_test(NAME plain-skip COMMAND false)
        add_test(NAME plain COMMAND true)
        set_tests_properties(plain-off PROPERTIES DISABLED ON FIXTURES_SETUP plain-off)
        set_tests_properties(plain-skip PROPERTIES SKIP_RETURN_CODE 1 FIXTURES_SETUP "plain-skip;mixed")
        set_tests_properties(plain PROPERTIES FIXTURES_REQUIRED "plain-off;plain-skip")
        add_subdirectory(sub)
        proctor_add_execute_test(skip COMMAND true SKIP_UNLESS_EXISTS /no/gpu)
        proctor_add_execute_test(skip-2 COMMAND <OUTPUT_DIR:skip>/program FIXTURES_REQUIRED skip)
        proctor_add_execute_test(off COMMAND true DISABLED $<NOT:$<TARGET_EXISTS:absent>> FIXTURES_SETUP some mixed)
        proctor_add_execute_test(off-2 COMMAND true FIXTURES_REQUIRED off)
        proctor_add_execute_test(late COMMAND true)
        set_tests_properties(late PROPERTIES DISABLED ON)
        proctor_add_execute_test(on COMMAND true FIXTURES_SETUP some)"#,
    )
    .with(
        "sub/CMakeLists.txt",
        "proctor_add_validate_test(skip-2 COMMAND true)
        proctor_add_validate_test(off-2 COMMAND true)
        proctor_add_validate_test(late COMMAND true)
        proctor_add_validate_test(plain-off COMMAND true FIXTURES_REQUIRED plain-off)
        proctor_add_validate_test(generated COMMAND true FIXTURES_REQUIRED $<1:off>)
        proctor_add_validate_test(named COMMAND ls <OUTPUT_DIR:off> FIXTURES_REQUIRED some)
        proctor_add_validate_test(some COMMAND ls <OUTPUT_DIR> FIXTURES_REQUIRED some)
        proctor_add_validate_test(mixed COMMAND true FIXTURES_REQUIRED mixed)",
    )
    .built();
    let ran = project
        .ctest(&["-V"])
        .shows("plain", "Passed")
        .says("its producer skip was skipped: /no/gpu does not exist");
    let ran = ["off-2", "off-2.validate", "late.validate", "plain-off.validate"]
        .iter()
        .fold(ran, |ran, test| ran.shows(test, "Disabled"));
    let ran = ["skip-2", "skip-2.validate", "generated.validate", "named.validate"]
        .iter()
        .fold(ran, |ran, test| ran.shows(test, "Skipped"));
    ran.shows("some.validate", "Passed").shows("mixed.validate", "Passed");
}

#[test]
fn the_last_run_is_checked_again_only_while_it_is_good_and_current() {
    let project = pair();
    let again = || project.ctest(&["-R", "p.validate", "-FS", "p"]);
    again().shows("p.validate", "Failed").says("its producer p has not run");
    let append = |file: &str| {
        drop(run(command("sh").args(["-c", "echo >>\"$0\""]).arg(project.path(file))).ok())
    };
    let changes: [(&dyn Fn(), &str); 7] = [
        (&|| append("build/proctor/p/out/data"), "data, which has changed since"),
        (&|| append("build/proctor/p/output.log"), "the log of p has changed"),
        (&|| append("build/producer.sh"), "last ran with another"),
        (&|| append("build/liba.so"), "last ran with another"),
        (&|| drop(project.test("p", &[("STATUS", "3")])), "did not pass (exited with 3"),
        (&|| drop(project.test("p", &[("PROCTOR_LOG_LIMIT", "4")])), "the log of p is not whole"),
        (
            &|| {
                project.rewrite(PAIR.replace("STATUS=0", "STATUS=0 NEW=1"));
                project.configure(&[]).ok();
            },
            "last ran with another spec",
        ),
    ];
    for (change, why) in changes {
        project.ctest(&[]).all_pass(2);
        again().all_pass(1);
        change();
        again().shows("p.validate", "Failed").says(why);
    }
}

#[test]
fn a_failed_case_is_excused_only_where_failure_is_demanded() {
    let project = Project::new(
        "proctor_add_execute_test(p COMMAND true)
        proctor_add_validate_test(any TEST_PATHS t.py EXIT_CODE any FIXTURES_REQUIRED p)
        proctor_add_validate_test(demanded TEST_PATHS t.py WILL_FAIL FIXTURES_REQUIRED p)",
    );
    let project = project.with("t.py", "def test_a(): pass\ndef test_b(): assert False").built();
    project.ctest(&[]).shows("any.validate", "Failed").shows("demanded.validate", "Passed");
    project
        .test("any.validate", &[("PYTEST_ADDOPTS", "-k test_a")])
        .says("proctor: PYTEST_ADDOPTS=-k test_a");
}

#[test]
fn an_edited_copy_makes_its_producer_stale() {
    let project = Project::new(
        "proctor_add_execute_test(p COMMAND sh run.sh COPY run.sh)\nproctor_add_validate_test(p COMMAND true)",
    );
    let project = project.with("run.sh", "true").built();
    project.ctest(&[]).all_pass(2);
    project.write("source/run.sh", "false");
    project
        .ctest(&["-R", "validate", "-FS", "p"])
        .shows("p.validate", "Failed")
        .says("source/run.sh");
}
