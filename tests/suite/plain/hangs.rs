//! A supervised hang explains itself, and time limits stretch together.

use crate::support::*;

#[test]
fn a_hang_shows_its_stacks_and_its_whole_tree_is_ended() {
    if !have(&["eu-stack"]) {
        return;
    }
    let project = Project::plain(
        r#"foreach(name own default)
          add_test(NAME ${name} COMMAND sh -c "(setsid sleep 300 >/dev/null 2>&1 & echo $! >${name}); ./deadlock")
        endforeach()
        set_tests_properties(own PROPERTIES TIMEOUT 1)
        add_test(NAME off COMMAND sleep 300)
        set_tests_properties(off PROPERTIES PROCTOR_SUPERVISE OFF)"#,
    );
    project.compile("deadlock.c", "build/deadlock", &["-pthread"]);
    let project = project.built();
    let ran = project.supervised(&["-j3", "--timeout", "2"]).shows("off", "Timeout");
    let ran = ran.shows("own", "Timeout").shows("default", "Timeout").says("2 timed out");
    let summary = ran.section("Timed out").join("\n");
    assert!(
        summary.contains("wait_for_the_worker") && summary.contains("within 2 s"),
        "{}",
        ran.text
    );
    for test in ["own", "default"] {
        assert!(project.log(test).contains("wait_for_the_lock"));
        assert_eq!(project.record(test)["verdict"], "timeout");
        assert!(!is_alive(project.read(&format!("build/{test}")).trim()));
    }
}

#[test]
fn the_scale_stretches_proctors_limit_and_ctests_together() {
    let project = Project::new(
        r#"proctor_add_execute_test(native COMMAND sleep 10 TIMEOUT 1 GRACE_PERIOD 0.1)
        add_test(NAME plain COMMAND sleep 2)
        set_tests_properties(plain PROPERTIES TIMEOUT 1)
        add_test(NAME default COMMAND sleep 2)
        add_subdirectory(below)"#,
    )
    .with(
        "below/CMakeLists.txt",
        "proctor_add_execute_test(below COMMAND sleep 10 TIMEOUT 1 GRACE_PERIOD 0.1)",
    )
    .built();
    let in_shell = |directory: &str, arguments: &[&str]| {
        let mut ctest = project.ctest_command(arguments);
        run(ctest.current_dir(project.path(directory)).env("PROCTOR_TIMEOUT_SCALE", "100"))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| in_shell("build/below", &[]).all_pass(1));
        in_shell("build", &["-R", "native"]).all_pass(1);
    });
    project.supervised(&["-j4", "--timeout", "1", "--timeout-scale", "100"]).all_pass(4);
    let ran = project.supervised(&["--timeout-scale=0.5", "-R", "plain"]);
    ran.shows("plain", "Timeout").says("did not end within 0.5 s");
    project.supervised(&["--timeout-scale", "0"]).exits(2).says("a number above 0");
    let ran = run(project.ctest_command(&[]).env("PROCTOR_TIMEOUT_SCALE", "slow"));
    assert!(!ran.says("PROCTOR_TIMEOUT_SCALE").status.success());
}

#[test]
fn a_test_that_ctest_killed_is_reported_as_timed_out() {
    let project =
        Project::new("proctor_add_execute_test(native COMMAND sh -c [[touch started; sleep 300]])")
            .built();
    let file = project.read("build/CTestTestfile.cmake");
    // Proctor dies of this signal, and an older ctest sends KILL.
    let cut = "set_tests_properties(native PROPERTIES TIMEOUT 2 TIMEOUT_SIGNAL_NAME SIGUSR1 TIMEOUT_SIGNAL_GRACE_PERIOD 0.1)";
    project.write("build/CTestTestfile.cmake", file + cut);
    project.tool(&["list"]).says("not run");
    project.ctest(&[]).shows("native", "Timeout");
    project.tool(&["report"]).says("timeout     native").says("was killed").says("1 timeout");
}
