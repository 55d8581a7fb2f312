//! `proctor migrate`.

use crate::support::*;

const SUITE: &str = r#"
add_test(NAME passes COMMAND echo TIMEOUT <LOG> OUTPUT "a;b" "")
add_test(old-form sh -c "exit 3")
add_test(NAME hidden COMMAND sh -c "echo ok && exit 1")
add_test(NAME unmatched COMMAND true)
set_tests_properties(hidden unmatched PROPERTIES PASS_REGULAR_EXPRESSION "ok;fine" LABELS "a;b")
set_property(TEST hidden APPEND PROPERTY LABELS c DISABLED)
add_test(NAME inverted COMMAND sh -c "exit 127")
add_test(NAME not-inverted COMMAND true)
set_tests_properties(inverted not-inverted PROPERTIES WILL_FAIL TRUE RUN_SERIAL ON)
add_test(NAME owned COMMAND sh -c "echo $A a.c:1:1: runtime error: x && pwd" WORKING_DIRECTORY /tmp)
set_tests_properties(owned PROPERTIES ENVIRONMENT "A=test" FAIL_REGULAR_EXPRESSION "shell|build" FIXTURES_SETUP f)
add_test(NAME consumer COMMAND true)
set_tests_properties(consumer PROPERTIES FIXTURES_REQUIRED f)
add_test(NAME hangs COMMAND sleep 300)
set_tests_properties(hangs PROPERTIES TIMEOUT 9)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.5)
foreach(code 0 4)
  add_test(NAME loop-${code} COMMAND sh -c "exit ${code}")
  set_tests_properties(loop-${code} PROPERTIES SKIP_RETURN_CODE 4 DISABLED "${unset}")
endforeach()
"#;

#[test]
fn names_labels_and_verdicts_are_the_same_before_and_after() {
    let project = Project::new(SUITE);
    let observe = || {
        project.configure(&[]).ok().lacks("Warning");
        let ran = run(project.ctest_command(&["-V"]).env("A", "shell"))
            .says("1: TIMEOUT <LOG> OUTPUT a;b \n");
        let labels: Vec<Value> =
            project.test_names().iter().map(|name| project.property(name, "LABELS")).collect();
        (ran.results(), labels)
    };
    let (before, text) = (observe(), project.read("source/CMakeLists.txt"));
    project
        .tool(&["migrate", "../source"])
        .ok()
        .says("+proctor_add_execute_test(passes")
        .says("These keep CTest's behaviour:\n  EXIT_CODE any: remove it to check the exit status")
        .lacks("left alone");
    assert_eq!(project.read("source/CMakeLists.txt"), text);

    project.tool(&["migrate", "../source", "--write"]).ok();
    let text = project.read("source/CMakeLists.txt");
    assert!(!text.contains("add_test(") && !text.contains("set_tests_properties"), "{text}");
    assert_eq!(observe(), before);
    assert_eq!(before.0.len(), 11);
    assert_eq!(project.tool(&["migrate", "../source", "--write"]).ok().text, "");
    assert_eq!(project.read("source/CMakeLists.txt"), text);
}

fn migrated(source: &str) -> (String, Ran) {
    let scratch = Scratch::new();
    let ran = run(command(PROCTOR)
        .args(["migrate", "--write"])
        .arg(scratch.write("CMakeLists.txt", source)));
    (scratch.read("CMakeLists.txt"), ran)
}

#[test]
fn comments_layout_and_line_endings_stay() {
    let before = "\u{feff}# top\nif(X)\n\tADD_TEST(NAME a\n\t\tCOMMAND app # why\n\t)\n\tset_tests_properties(a PROPERTIES # slow\n\t\tTIMEOUT ${t})\nendif()";
    let after = "\u{feff}# top\nif(X)\n\tfind_package(Proctor REQUIRED)\n\tproctor_add_execute_test(a\n\t\tCOMMAND app # why\n\t\tTIMEOUT \"${t}\"\n\
                 \t\tALLOW_SANITIZER_REPORTS LEFTOVERS keep NO_DEFAULT_LABELS\n\t)\n\t# slow\nendif()";
    for ending in ["\n", "\r\n"] {
        assert_eq!(migrated(&before.replace('\n', ending)).0, after.replace('\n', ending));
    }
}

#[test]
fn what_cannot_be_converted_safely_is_left_alone_and_listed() {
    let set = |properties: &str| format!("set_tests_properties(a PROPERTIES {properties})");
    for (rest, why) in [
        (set("WILL_FAIL ON FAIL_REGULAR_EXPRESSION x"), "inverts its patterns"),
        (set("PASS_REGULAR_EXPRESSION \"${maybe}\""), "may be empty"),
        (set("FAIL_REGULAR_EXPRESSION \"(\""), "is invalid"),
        (set("ENVIRONMENT LD_PRELOAD=x"), "LD_PRELOAD"),
        (set("TIMEOUT_AFTER_MATCH \"1;x\""), "has no equivalent"),
        (set("FIXTURES_REQUIRED elsewhere"), "may be skipped or disabled"),
        (format!("if(X)\n{}\nendif()", set("TIMEOUT 1")), "another condition"),
        (format!("set(t 2)\n{}", set("TIMEOUT ${t}")), "variables may change"),
        ("set_tests_properties(${all} PROPERTIES TIMEOUT 1)".into(), "may be meant for it"),
        (set("ENVIRONMENT PATH=/other"), "it sets PATH"),
        (set("SKIP_RETURN_CODE 259"), "not an exit code"),
        (
            format!("{}\nset(more x WILL_FAIL TRUE)", set("LABELS ${more}")),
            "would become a keyword",
        ),
        ("get_test_property(a TIMEOUT t)".into(), "read back"),
    ] {
        let source = format!("add_test(NAME a COMMAND app)\n{rest}\n");
        let (after, ran) = migrated(&source);
        ran.ok().says(":1: a: left alone: ").says(why);
        assert_eq!(after, source);
    }
    for source in [
        "add_test(NAME a COMMAND ${ARGN})",
        "set(x DISABLED)\nset(y ${x})\nadd_test(NAME a COMMAND app \"${y}\")",
        "add_test(${form} a app)",
    ] {
        migrated(source).1.says("would become a keyword");
    }
    migrated("set(x -v)\nadd_test(NAME a COMMAND ${CMAKE_COMMAND} ${x} ${dir}/f)")
        .1
        .says("converted");
    migrated("add_test(NAME a COMMAND app CONFIGURATIONS Debug)").1.says("left alone");
    migrated("add_test(a app)\nbroken(").1.exits(2).says(":2:1: syntax error");
}
