//! The chain: its order, who gets it, and what the loader would pass over.

use crate::support::*;

const SHARED: [&str; 2] = ["-shared", "-fPIC"];

fn library(project: &Project, output: &str, name: &str) -> String {
    project
        .compile("announce.c", output, &[SHARED[0], SHARED[1], &format!("-DNAME={name}")])
        .display()
        .to_string()
}

fn chain(project: &Project, test: &str) -> Vec<String> {
    let link = |link: &Value| {
        format!(
            "{} {}",
            link["origin"].as_str().unwrap(),
            link["path"].as_str().unwrap().rsplit('/').next().unwrap()
        )
    };
    project.record(test)["preload"].as_array().unwrap().iter().map(link).collect()
}

#[test]
fn the_chain_is_presets_then_test_then_shell_without_duplicates() {
    let project = Project::new(
        r#"proctor_add_environment(p PRELOAD ./liba.so)
        proctor_add_execute_test(t COMMAND printenv LD_PRELOAD PRESETS p PRELOAD "libb.so:${CMAKE_BINARY_DIR}/liba.so"
          ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_BINARY_DIR}/lib)"#,
    );
    library(&project, "build/liba.so", "a");
    library(&project, "build/lib/libb.so", "b");
    let project = project.built();
    project
        .test("t", &[("LD_PRELOAD", "libm.so.6")])
        .all_pass(1)
        .says("a in printenv")
        .says("b in printenv");
    assert_eq!(chain(&project, "t"), ["base liba.so", "test libb.so", "user libm.so.6"]);
    let log = project.log("t");
    let names: Vec<_> = log
        .lines()
        .last()
        .unwrap()
        .split(':')
        .map(|path| path.rsplit('/').next().unwrap())
        .collect();
    assert_eq!(names, ["liba.so", "libb.so", "libm.so.6"]);
}

#[test]
fn only_the_command_gets_the_chain() {
    let project = Project::new(
        r#"proctor_add_execute_test(t LAUNCHER timeout 50 COMMAND true PRELOAD ./liba.so)
        proctor_add_execute_test(bare LAUNCHER echo launching COMMAND true x)
        proctor_add_execute_test(named COMMAND printenv TOOL_PRELOAD PRELOAD ./liba.so PRELOAD_VARIABLE TOOL_PRELOAD)"#,
    );
    library(&project, "build/liba.so", "a");
    let project = project.built();
    project.ctest(&[]).all_pass(3);
    assert_eq!(project.log("t"), "a in true\n");
    assert_eq!(project.log("bare"), "launching true x\n");
    let named = project.log("named");
    assert!(named.ends_with("/liba.so\n") && named.lines().count() == 1, "{named}");
}

#[test]
fn a_library_in_a_path_with_spaces_loads_and_finds_its_neighbours() {
    let project = Project::new(
        r#"proctor_add_execute_test(t COMMAND true PRELOAD "./a dir/libtop.so" "./odd:dir/lib b.so")"#,
    );
    library(&project, "build/a dir/libneighbour.so", "neighbour");
    library(&project, "build/odd:dir/lib b.so", "b");
    let search = format!("-L{}", project.path("build/a dir").display());
    let flags = [SHARED[0], SHARED[1], &search, "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lneighbour"];
    project.compile("announce.c", "build/a dir/libtop.so", &flags);
    project
        .built()
        .test("t", &[])
        .all_pass(1)
        .says("neighbour in true")
        .says("library in true")
        .says("b in true");
}

#[test]
fn a_preload_that_the_loader_would_pass_over_fails_the_test() {
    let cases = [
        ("absent.so", "absent.so does not exist"),
        ("text.so", "text.so is not a shared object"),
        ("program.so", "program.so is not a shared object"),
        ("foreign.so", "foreign.so is for another architecture"),
        ("other-abi.so", "the loader ignored a preload"),
    ];
    let both = |(name, _): &(&str, &str)| {
        format!(
            "add_test(NAME plain-{name} COMMAND true)\nset_tests_properties(plain-{name} PROPERTIES ENVIRONMENT LD_PRELOAD=./{name})\n\
             proctor_add_execute_test({name} COMMAND true PRELOAD ./{name})\n"
        )
    };
    let project = Project::new(
        cases.iter().map(both).collect::<String>()
            + "proctor_add_execute_test(soname COMMAND true PRELOAD libabsent.so.1)",
    );
    project.write("build/text.so", "INPUT(libc.so.6)");
    project.compile("hello.c", "build/program.so", &["-pie", "-fPIE"]);
    let sound = std::fs::read(library(&project, "build/sound.so", "a")).unwrap();
    // Byte 18 of the header is the machine, and byte 7 the operating system's ABI.
    for (name, offset, value) in [("foreign.so", 18, 22), ("other-abi.so", 7, 9)] {
        let mut patched = sound.clone();
        patched[offset] = value;
        project.write(&format!("build/{name}"), patched);
    }
    let ran = project
        .built()
        .ctest(&[])
        .shows("soname", "Failed")
        .says("libabsent.so.1 is not on the loader's search path");
    cases.iter().fold(ran, |ran, (name, why)| {
        ran.shows(&format!("plain-{name}"), "Passed").shows(name, "Failed").says(why)
    });
}

#[test]
fn a_static_program_cannot_be_preloaded() {
    let project = Project::new(
        "add_test(NAME plain COMMAND ./static)\nset_tests_properties(plain PROPERTIES ENVIRONMENT LD_PRELOAD=libm.so.6)
        proctor_add_execute_test(t COMMAND ./static PRELOAD libm.so.6)",
    );
    project.compile("hello.c", "build/static", &["-static"]);
    project
        .built()
        .ctest(&[])
        .shows("plain", "Passed")
        .shows("t", "Failed")
        .says("is statically linked");
}

#[test]
fn the_sanitizer_runtime_goes_first() {
    let project = Project::new(
        r#"add_test(NAME plain COMMAND ./asan)
        set_tests_properties(plain PROPERTIES ENVIRONMENT LD_PRELOAD=./liba.so)
        proctor_add_execute_test(program COMMAND ./asan PRELOAD ./liba.so)
        proctor_add_execute_test(library COMMAND ./hello PRELOAD ./libsanitized.so)
        proctor_add_execute_test(no-chain COMMAND ./asan)
        proctor_add_execute_test(declined COMMAND ./asan PRELOAD ./liba.so NO_SANITIZER_PRELOAD)
        proctor_add_execute_test(conflict COMMAND ./asan PRELOAD ./libthreads.so)
        execute_process(COMMAND cc -print-file-name=libasan.so OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
        proctor_add_execute_test(listed-late COMMAND ./asan PRELOAD ./liba.so ${runtime})
        set(PROCTOR_SANITIZER_PRELOAD ${runtime})
        proctor_add_execute_test(script COMMAND sh -c "exec ./asan" PRELOAD ./liba.so)"#,
    );
    library(&project, "build/liba.so", "a");
    project.compile("hello.c", "build/hello", &[]);
    project.compile("hello.c", "build/asan", &["-fsanitize=address"]);
    project.compile(
        "announce.c",
        "build/libsanitized.so",
        &[SHARED[0], SHARED[1], "-fsanitize=address"],
    );
    project.compile(
        "announce.c",
        "build/libthreads.so",
        &[SHARED[0], SHARED[1], "-fsanitize=thread"],
    );
    let project = project.built();
    let ran = project.ctest(&[]).shows("plain", "Failed").shows("declined", "Failed");
    let ran = ran
        .shows("conflict", "Failed")
        .says("two sanitizer runtimes conflict")
        .shows("no-chain", "Passed");
    assert!(chain(&project, "no-chain").is_empty());
    ["program", "library", "listed-late", "script"].iter().fold(ran, |ran, test| {
        let chain = chain(&project, test);
        assert!(
            chain.len() == 2 && chain[0].starts_with("sanitizer libasan.so"),
            "{test}: {chain:?}"
        );
        ran.shows(test, "Passed")
    });
}
