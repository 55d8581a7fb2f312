//! The calls of a directory share a journal and files of values. No test may be the worse for it.

use crate::support::*;

/// Each differs a little from those around it. The first part runs before the call.
const CALLS: &[(&str, &str)] = &[
    ("", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION a"),
    ("", "COMMAND /bin/echo b PASS_REGULAR_EXPRESSION c"),
    ("", "COMMAND /bin/echo INTERNAL_PATHS PASS_REGULAR_EXPRESSION c"),
    ("", "COMMAND /bin/true b PASS_REGULAR_EXPRESSION c"),
    ("", "COMMAND app b PASS_REGULAR_EXPRESSION c"),
    ("", "COMMAND /bin/echo b FAIL_REGULAR_EXPRESSION c"),
    ("", "COMMAND /bin/echo b FAIL_REGULAR_EXPRESSION d"),
    ("", r#"COMMAND /bin/echo "\t3\t" PASS_REGULAR_EXPRESSION "@a@ \"""#),
    ("", r#"COMMAND /bin/echo "" PASS_REGULAR_EXPRESSION "a;b""#),
    ("", r#"COMMAND /bin/echo "a;PASS_REGULAR_EXPRESSION;b" c"#),
    ("", r#"COMMAND /bin/echo a PASS_REGULAR_EXPRESSION "b;c""#),
    ("", r#"COMMAND /bin/echo "a;b" PASS_REGULAR_EXPRESSION c"#),
    ("", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION b c"),
    ("", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION $<1:b c>"),
    ("", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION $<1:b d>"),
    ("", "COMMAND /bin/echo $<1:a> PASS_REGULAR_EXPRESSION a"),
    ("", "COMMAND /bin/echo $<1:b> PASS_REGULAR_EXPRESSION a"),
    ("", "COMMAND /bin/echo ENVIRONMENT A=1 TIMEOUT 5 LABELS x"),
    ("", "COMMAND /bin/echo ENVIRONMENT B=2 TIMEOUT 5 LABELS y"),
    ("", "COMMAND /bin/echo ENVIRONMENT B=2 TIMEOUT 6 LABELS y"),
    ("set(PROCTOR_TIMEOUT_SCALE 2)", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION a"),
    ("set(PROCTOR_DEFAULT_TIMEOUT 2)", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION a"),
    ("set(PROCTOR_DEFAULT_PRESETS p)", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION a"),
    ("set(PROCTOR_SANITIZER_PRELOAD libm.so.6)", "COMMAND /bin/echo a PASS_REGULAR_EXPRESSION a"),
    ("set(MPIEXEC_EXECUTABLE /one)", "COMMAND /bin/echo RANKS 2"),
    ("set(MPIEXEC_EXECUTABLE /two)", "COMMAND /bin/echo RANKS 2"),
];

fn calls(numbers: impl Iterator<Item = usize>) -> String {
    let call = |number: usize| {
        let (setting, keywords) = CALLS[number];
        format!(
            "function(f)\n{setting}\nproctor_add_execute_test(t{number} {keywords})\nendfunction()\nf()\n"
        )
    };
    "proctor_add_environment(p ENVIRONMENT P=1)\n".to_owned()
        + &numbers.map(call).collect::<String>()
}

#[test]
fn a_test_is_the_same_whatever_came_before_it() {
    let project = Project::new("");
    let configure = |body: String, numbers: &[usize]| -> Vec<_> {
        project.rewrite(body);
        project.configure(&[]).ok();
        let look = |number| {
            let test = format!("t{number}");
            let spec = project.path(format!("build/proctor/{test}/proctor-spec.json"));
            let spec = proctor::spec::load(&proctor::spec::Layout::of(&spec), None).unwrap().json;
            (spec, ["TIMEOUT", "LABELS"].map(|name| project.property(&test, name)))
        };
        numbers.iter().map(look).collect()
    };
    let all = Vec::from_iter(0..CALLS.len());
    let alone: Vec<_> = all.iter().flat_map(|&n| configure(calls(n..=n), &[n])).collect();
    assert_eq!(configure(calls(0..CALLS.len()), &all), alone);
    assert_eq!(configure(calls((0..CALLS.len()).rev()), &all), alone);
}

#[test]
fn a_mistake_is_refused_after_a_sound_call_of_the_same_shape() {
    for (sound, mistaken, message) in [
        ("TIMEOUT 5", "TIMEOUT soon", "TIMEOUT takes seconds"),
        ("ENVIRONMENT A=x.so", "ENVIRONMENT LD_PRELOAD=x.so", "use PRELOAD"),
        ("ENVIRONMENT A=1", "ENVIRONMENT a", "takes NAME=value"),
        ("WILL_PASS", "WILLFAIL", "Did you mean WILL_FAIL?"),
        ("LABELS a", "LABELS <LOG>", "has no value in LABELS"),
        ("PASS_REGULAR_EXPRESSION a", "PASS_REGULAR_EXPRESSION <LOG>", "has no value in PASS"),
    ] {
        Project::new(format!(
            "proctor_add_execute_test(a COMMAND true {sound})
            proctor_add_execute_test(b COMMAND true {mistaken})"
        ))
        .configure(&[])
        .exits(1)
        .says("proctor_add_execute_test(b): ")
        .says(message);
    }
}

#[test]
fn an_argument_that_holds_the_separator_is_refused() {
    let body = r#"# Differs from 0.1: no text was kept for Proctor.
        proctor_add_execute_test(t COMMAND echo "a\r\t<|>b")"#;
    Project::new(body).configure(&[]).exits(1).says("which Proctor keeps for itself");
}

#[test]
fn a_test_that_is_added_after_the_project_has_ended_gets_its_spec() {
    let late = "cmake_language DEFER CALL ".repeat(8);
    let project = Project::new(format!(
        "proctor_add_execute_test(t COMMAND echo $<1:early>)
        cmake_language(DEFER CALL {late} proctor_add_validate_test t COMMAND grep $<1:early> <LOG>)"
    ));
    project.built().ctest(&[]).all_pass(2);
}
