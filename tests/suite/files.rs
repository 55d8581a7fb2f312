//! `<OUTPUT_DIR>`, `OUTPUTS`, `COPY` and the stream files.

use std::os::unix::fs::symlink;

use crate::support::*;

#[test]
fn last_runs_file_does_not_count() {
    let project = Project::new(
        "add_test(NAME plain COMMAND true)
        proctor_add_execute_test(t COMMAND true OUTPUTS old.txt <OUTPUT_DIR>/old.txt <OUTPUT_DIR>/*.txt)",
    )
    .built();
    let stale =
        [project.write("build/old.txt", ""), project.write("build/proctor/t/out/old.txt", "")];
    project
        .ctest(&[])
        .shows("plain", "Passed")
        .shows("t", "Failed")
        .says("build/old.txt")
        .says("out/old.txt")
        .says("out/*.txt");
    assert!(!stale.iter().any(|path| path.exists()));
}

#[test]
fn outputs_are_relative_to_the_working_directory_and_may_be_globs() {
    let project = Project::new(
        r#"proctor_add_execute_test(t COMMAND sh -c "mkdir d && touch d/12.json 'a[1]'" WORKING_DIRECTORY <OUTPUT_DIR> OUTPUTS d d/*.json "a[1]")"#,
    )
    .built();
    project.ctest(&["--repeat", "until-fail:2"]).all_pass(2);
    assert_eq!(project.record("t")["outputs"].as_array().unwrap().len(), 2);
}

#[test]
fn nothing_is_deleted_outside_the_build_tree() {
    let project = Project::new(
        "proctor_add_execute_test(through COMMAND true OUTPUTS link/precious)
        proctor_add_execute_test(generated COMMAND true OUTPUTS $<1:../outside/precious>)
        proctor_add_execute_test(climbing COMMAND true OUTPUTS <OUTPUT_DIR>/../../../../outside/precious)
        proctor_add_execute_test(stream COMMAND true STDOUT_FILE link/precious)
        proctor_add_execute_test(direct COMMAND true STDERR_FILE $<1:../outside/precious>)
        proctor_add_execute_test(spec COMMAND true STDOUT_FILE proctor/spec/proctor-spec.json)
        proctor_add_execute_test(final COMMAND touch final OUTPUTS final)
        proctor_add_execute_test(out COMMAND true)
        proctor_add_execute_test(within COMMAND true)
        proctor_add_execute_test(directory COMMAND true OUTPUTS CMakeFiles)
        proctor_add_execute_test(input COMMAND cat STDIN_FILE CMakeCache.txt OUTPUTS CMakeCache.txt)",
    )
    .built();
    let precious = project.write("outside/precious", "keep");
    project.write("build/proctor/within/out/file", "");
    for link in ["link", "proctor/out/out", "proctor/within/out/link"] {
        symlink(project.path("outside"), project.path("build").join(link)).unwrap();
    }
    symlink(&precious, project.path("build/final")).unwrap();

    let ran = project
        .ctest(&[])
        .says("leads outside the build tree")
        .says("is a directory")
        .says("an input of this test");
    let ran = ["final", "out", "within"].iter().fold(ran, |ran, test| ran.shows(test, "Passed"));
    ["through", "generated", "climbing", "stream", "direct", "spec", "directory", "input"]
        .iter()
        .fold(ran, |ran, test| ran.shows(test, "Failed"));
    assert_eq!(project.read("outside/precious"), "keep");
    assert!(
        project.path("build/CMakeFiles").is_dir() && project.path("build/CMakeCache.txt").exists()
    );
}

#[test]
fn a_copy_follows_its_source_without_a_build() {
    let project = Project::new(
        "proctor_add_execute_test(t COMMAND show.sh data/in.txt COPY show.sh data/in.txt)",
    )
    .with("data/in.txt", "one");
    project.script("source/show.sh", "cat $1");
    let project = project.built();
    assert_eq!(project.read("build/data/in.txt"), "one");
    project.write("source/data/in.txt", "two");
    project.ctest(&[]).all_pass(1);
    assert_eq!(project.log("t"), "two");
}

#[test]
fn stream_files_are_binary_safe_and_still_matched() {
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let project = Project::new(
        r#"proctor_add_execute_test(t COMMAND sh -c "cat; echo oops >&2" COPY in.bin
          STDIN_FILE in.bin STDOUT_FILE out/out.bin STDERR_FILE err.txt REQUIRE_REGULAR_EXPRESSION ABC FAIL_REGULAR_EXPRESSION oops)
        proctor_add_execute_test(same COMMAND sh -c "echo 1; echo 2 >&2; echo 3" STDOUT_FILE both.txt STDERR_FILE ./both.txt)
        proctor_add_execute_test(default COMMAND readlink /proc/self/fd/0 PASS_REGULAR_EXPRESSION "^/dev/null")"#,
    )
    .with("in.bin", &bytes)
    .built();
    project.ctest(&[]).shows("t", "Failed").shows("same", "Passed").shows("default", "Passed");
    assert_eq!(project.record("t")["reasons"], json!(["fail pattern \"oops\" matched: oops"]));
    assert_eq!(std::fs::read(project.path("build/out/out.bin")).unwrap(), bytes);
    assert_eq!(
        (project.read("build/err.txt"), project.read("build/both.txt")),
        ("oops\n".into(), "1\n2\n3\n".into())
    );
}
