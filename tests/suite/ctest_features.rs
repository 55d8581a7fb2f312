//! Wrapping costs the user no CTest feature.

use crate::support::*;

#[test]
fn memcheck_counts_the_same_defects_as_under_add_test() {
    if !have(&["valgrind"]) {
        return;
    }
    let project = Project::new(
        "include(CTest)
        foreach(fault overrun leak nothing)
          add_test(NAME plain-${fault} COMMAND ./faulty ${fault})
          proctor_add_execute_test(ours-${fault} COMMAND faulty ${fault})
        endforeach()",
    );
    project.compile("faulty.c", "build/faulty", &["-pthread"]);
    let defects = regex::Regex::new(r"MemCheck: #\d+: (\S+) \.+ +Defects: (\d+)").unwrap();
    for options in ["", "--leak-check=full --show-reachable=yes --trace-children=yes"] {
        project.configure(&[&format!("-DMEMORYCHECK_COMMAND_OPTIONS={options}")]).ok();
        let ran = project.ctest(&["-T", "memcheck", "-j2"]).all_pass(6);
        let counts = |side: &str| -> Vec<String> {
            let found = defects.captures_iter(&ran.text);
            let mut counts: Vec<_> = found
                .filter_map(|c| Some(format!("{} {}", c[1].strip_prefix(side)?, &c[2])))
                .collect();
            counts.sort();
            counts
        };
        assert_eq!(counts("plain-").len(), 2, "{}", ran.text);
        assert_eq!(counts("ours-"), counts("plain-"), "{}", ran.text);
    }
}

#[test]
fn a_target_keeps_its_emulator_and_test_launcher() {
    let project = Project::new(
        r#"add_test(NAME plain COMMAND program x)
        proctor_add_execute_test(ours COMMAND program x)
        add_executable(program IMPORTED GLOBAL)
        set_target_properties(program PROPERTIES IMPORTED_LOCATION /bin/true
          CROSSCOMPILING_EMULATOR "echo;emulator" TEST_LAUNCHER "echo;launcher")"#,
    );
    let mut seen = std::collections::BTreeSet::new();
    let policy = "-DCMAKE_POLICY_DEFAULT_CMP0158=NEW";
    for options in [&[][..], &[policy], &[policy, "-DCMAKE_SYSTEM_NAME=Linux"]] {
        _ = std::fs::remove_dir_all(project.path("build"));
        project.configure(options).ok();
        let ran = project.ctest(&["-V"]).all_pass(2);
        let words = |line: &str| line.replace("/usr/bin/", "").trim().to_owned();
        let plain =
            ran.text.lines().filter_map(|line| line.strip_prefix("1: ")).next_back().unwrap();
        assert_eq!(words(&project.log("ours")), words(plain));
        seen.insert(words(plain));
    }
    assert!(seen.iter().any(|line| line.contains("emulator")));
    assert_eq!(seen.iter().any(|line| line.contains("launcher")), cmake_is_at_least(3, 29));
}

#[test]
fn repeat_rerun_failed_and_junit_work() {
    let project = Project::new(
        r#"proctor_add_execute_test(p COMMAND touch <OUTPUT_DIR>/f)
        proctor_add_validate_test(p COMMAND sh -c [[test -f "$0" && test -f fixed]] <OUTPUT_DIR>/f)
        proctor_add_execute_test(flaky COMMAND sh -c "test -f tried || ! touch tried")
        proctor_add_execute_test(skips COMMAND true SKIP_UNLESS_EXISTS /no/gpu)"#,
    )
    .built();
    project
        .ctest(&["--repeat", "until-pass:2", "--output-junit", "junit.xml"])
        .shows("flaky", "Passed")
        .shows("p.validate", "Failed");
    let junit = project.read("build/junit.xml");
    for part in ["failures=\"1\"", "skipped=\"1\"", "p.validate FAILED", "/no/gpu does not exist"] {
        assert!(junit.contains(part), "{part} in {junit}");
    }
    project.write("build/fixed", "");
    project
        .ctest(&["--rerun-failed"])
        .shows("p", "Passed")
        .shows("p.validate", "Passed")
        .lacks("flaky");
    project.ctest(&["-R", "^p", "--repeat", "until-fail:3"]).all_pass(6);
}

#[test]
fn resource_groups_reach_even_a_hermetic_test() {
    let project = Project::new("proctor_add_execute_test(t COMMAND printenv CTEST_RESOURCE_GROUP_0_GPUS HERMETIC PROPERTIES RESOURCE_GROUPS gpus:1)").built();
    let resources = project.write(
        "gpus.json",
        json!({ "version": { "major": 1, "minor": 0 }, "local": [{ "gpus": [{ "id": "7" }] }] })
            .to_string(),
    );
    project.ctest(&["--resource-spec-file", resources.to_str().unwrap()]).all_pass(1);
    assert_eq!(project.log("t"), "id:7,slots:1\n");
}

#[test]
fn a_measurement_in_the_middle_of_long_output_reaches_the_dashboard() {
    let project = Project::new(
        r#"include(CTest)
        proctor_add_execute_test(t COMMAND sh -c [[seq 200000; echo "$0"; seq 200000]]
          [[<DartMeasurement name="laps" type="numeric/integer">42</DartMeasurement>]])"#,
    )
    .built();
    let ran = project
        .ctest(&["-T", "test", "-V"])
        .all_pass(1)
        .says("bytes left out here")
        .says("1: 200000");
    assert!(!ran.text.contains("1: 100000\n"));
    let xml = project.read(&format!(
        "build/Testing/{}/Test.xml",
        project.read("build/Testing/TAG").lines().next().unwrap()
    ));
    assert!(regex::Regex::new(r#"name="laps"[^>]*>\s*<Value>42<"#).unwrap().is_match(&xml));
    project.test("t", &[("PROCTOR_ECHO", "full")]).says("1: 100000\n");
}

#[test]
fn the_wrapper_goes_between_the_launcher_and_the_program() {
    let project =
        Project::new("proctor_add_execute_test(t LAUNCHER nice COMMAND true x HERMETIC)").built();
    project.test("t", &[("PROCTOR_WRAPPER", "echo 'two words'")]).all_pass(1);
    assert_eq!(project.record("t")["command"], json!(["nice", "echo", "two words", "true", "x"]));
    if have(&["strace"]) {
        project
            .test("t", &[("PROCTOR_WRAPPER", "strace -f -e execve")])
            .all_pass(1)
            .says(r#"["true", "x"]"#);
    }
}

#[test]
fn two_runs_in_one_build_tree_take_turns() {
    let project = Project::new(
        r#"proctor_add_execute_test(p COMMAND sh -c [[mkdir busy && seq 100000 >"$0" && rmdir busy]] <OUTPUT_DIR>/n)
        proctor_add_validate_test(p COMMAND sh -c [[seq 100000 | cmp - "$0"]] <OUTPUT_DIR>/n)"#,
    )
    .built();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| project.ctest(&["--repeat", "until-fail:10"]).all_pass(20));
        }
    });
}
