//! `proctor lint`.

use crate::support::*;

/// Each finding as `line rule`.
fn findings(ran: Ran) -> Vec<String> {
    let all: Vec<Value> =
        serde_json::from_str(&ran.text).unwrap_or_else(|_| panic!("{}", ran.text));
    ran.exits((!all.is_empty()).into());
    all.iter()
        .map(|finding| format!("{} {}", finding["line"], finding["rule"].as_str().unwrap()))
        .collect()
}

fn lint(source: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    let scratch = Scratch::new();
    scratch.write("CMakeLists.txt", source);
    run(command(PROCTOR).args(["lint", "."]).args(options).current_dir(scratch.path("")))
}

const FAULTY: &str = r#"add_test(NAME a COMMAND mpiexec -n 2 app)
set_tests_properties(a PROPERTIES FAIL_REGULAR_EXPRESSION "error(s")
set_tests_properties(a PROPERTIES SKIP_REGULAR_EXPRESSION "\\d+" )
set_tests_properties(a PROPERTIES ENVIRONMENT "A=1;LD_PRELOAD=${tool}")
set_tests_properties(a PROPERTIES TIMEOT 5 LABELS x)
set_property(TEST a PROPERTY LABELS y)
set_property(TEST a PROPERTY WILL_FAIL ON)
add_test(b app)
set_tests_properties(b PROPERTIES PASS_REGULAR_EXPRESSION [[done; ok]])
proctor_add_execute_test(c COMMAND srun app PRELOAD tool
  FAIL_REGULAR_EXPRESION x PASS_REGULAR_EXPRESSION a{2}
  EXIT_CODE any)
"#;

#[test]
fn each_rule_finds_its_mistake_however_the_file_is_saved() {
    let expected = [
        "2 invalid-pattern",
        "3 perl-habit",
        "4 preload-on-launcher",
        "5 misspelt-name",
        "6 property-set-twice",
        "7 will-fail-with-patterns",
        "9 pass-hides-exit-code",
        "9 split-pattern",
        "10 preload-on-launcher",
        "11 misspelt-name",
        "11 pass-hides-exit-code",
        "11 perl-habit",
    ];
    let saved = format!(
        "\u{feff}{}",
        FAULTY
            .trim_end()
            .replace('\n', "\r\n")
            .replace("set_tests_properties", "SET_TESTS_PROPERTIES")
            .replace("add_test", "Add_Test ")
    );
    for source in [FAULTY, &saved] {
        assert_eq!(findings(lint(source, &["--json"])), expected);
    }
    lint(FAULTY, &[])
        .says("warning[misspelt-name]")
        .says("CMakeLists.txt:5:35")
        .says("^^^^^^")
        .says("help: write TIMEOUT");
}

#[test]
fn sound_calls_and_variables_draw_no_finding() {
    let source = r#"add_test(NAME a COMMAND app)
        set_tests_properties(a PROPERTIES FAIL_REGULAR_EXPRESSION "(${open};ERROR" SKIP_REGULAR_EXPRESSION "a;b[;] c" ENVIRONMENT LD_PRELOAD=x MY_OWN 1)
        set_property(TEST a APPEND PROPERTY ENVIRONMENT B=2)
        set_tests_properties(a PROPERTIES ENVIRONMENT "${old};C=3")
        if(X AND (Y OR Z))
          set_tests_properties(a PROPERTIES TIMEOUT 1 WILL_FAIL ${maybe})
        else()
          set_tests_properties(a PROPERTIES TIMEOUT 2)
        endif()
        proctor_add_execute_test(b COMMAND app DEBUG RANKS 2 PRELOAD x REGEX_SYNTAX rust PASS_REGULAR_EXPRESSION [[\d{2}]] LABELS a LABELS b)"#;
    assert_eq!(findings(lint(source, &["--json"])), [""; 0]);
}

#[test]
fn a_finding_can_be_silenced() {
    let bad = "set_tests_properties(a PROPERTIES TIMEOT 5)";
    let source = format!(
        "# proctor-lint: allow misspelt-name\n{bad}\n\n{} # proctor-lint: allow no-labels, misspelt-name\n{}",
        bad.replace("(a", "(b"),
        bad.replace("(a", "(c")
    );
    assert_eq!(findings(lint(&source, &["--json"])), ["5 misspelt-name"]);
    lint(&source, &["--allow", "misspelt-name"]).ok();
    lint(source + "\n# proctor-lint: allow-file misspelt-name", &[]).ok();
}

#[test]
fn a_syntax_error_or_a_limit_is_reported_with_its_position() {
    for (source, message) in [
        ("a()\nb(\"x)", "2:3: syntax error: a quotation mark"),
        ("a(x", "1:1: syntax error: this command has no closing )"),
        ("a() #[[", "1:6: syntax error: a bracket"),
        ("a b()", "1:3: syntax error: expected ("),
        (&format!("a({}", "(".repeat(300)), "limit of 256"),
        (&" ".repeat((64 << 20) + 1), "limit of 64 MiB"),
    ] {
        lint(source, &[]).exits(2).says(message);
    }
}

#[test]
fn all_of_cmakes_own_modules_are_read_whole() {
    let scratch = Scratch::new();
    let root =
        run(command("cmake").arg("-P").arg(scratch.write("root.cmake", "message(${CMAKE_ROOT})")))
            .text;
    let files =
        proctor::listfile::find(&std::path::Path::new(root.trim()).join("Modules")).unwrap();
    assert!(files.len() > 900);
    for file in files {
        let mut rest = std::fs::read(&file).unwrap();
        let source = rest.clone();
        let document = proctor::listfile::parse_file(&file, &source).unwrap();
        document
            .commands
            .iter()
            .map(|call| &call.span)
            .chain(&document.comments)
            .for_each(|span| rest[span.clone()].fill(b' '));
        assert!(rest.trim_ascii().is_empty(), "{}", file.display());
    }
}

#[test]
fn a_build_tree_shows_what_no_single_file_does() {
    let project = Project::new(
        r#"add_test(NAME bare COMMAND true)
        add_test(NAME a COMMAND sort -o same.txt)
        set_tests_properties(a PROPERTIES LABELS x TIMEOUT 1 FIXTURES_REQUIRED nobody DEPENDS bare)
        proctor_add_execute_test(b COMMAND true OUTPUTS same.txt)
        proctor_add_validate_test(b COMMAND true OUTPUTS same.txt)
        proctor_add_execute_test(c COMMAND true TIMEOUT 0 NO_DEFAULT_LABELS) # proctor-lint: allow no-labels"#,
    )
    .built();
    let expected = [
        "6 no-labels",
        "6 no-timeout",
        "7 fixture-never-set-up",
        "7 depends-without-fixture",
        "9 shared-output",
        "11 no-timeout",
    ];
    assert_eq!(findings(project.tool(&["lint", ".", "--json"])), expected);
}

#[test]
fn long_work_draws_a_bar_only_at_a_terminal() {
    let scratch = Scratch::new();
    (0..500).for_each(|number| drop(scratch.write(&format!("{number}.cmake"), "")));
    // `pty.spawn` returns a wait status, and exiting with that would turn 1 (256) into 0.
    let script =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let on_terminal =
        || run(command("python3").args(["-c", script, PROCTOR, "lint"]).arg(scratch.path("")));
    let half_way = "\r[####################                    ]";
    on_terminal().ok().says(half_way);
    run(command(PROCTOR).arg("lint").arg(scratch.path(""))).ok().lacks("\r");

    scratch.write("0.cmake", "set_tests_properties(a PROPERTIES TIMEOT 5)");
    on_terminal().exits(1).says(half_way).says("misspelt-name");
}
