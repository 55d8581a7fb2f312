//! A word that is new in a release counts only where the project asked for that release.

use proctor::keywords::{self, Function, Keyword, Meaning, PLACEHOLDERS, Version};

use crate::support::*;

/// Each keyword with each function that takes it, and the version from which it does.
fn uses() -> impl Iterator<Item = (&'static Keyword, Function, Version)> {
    let each =
        |keyword: &'static Keyword| Function::ALL.map(|it| Some((keyword, it, keyword.since(it)?)));
    Keyword::all().flat_map(each).flatten()
}

fn before(Version(major, minor): Version) -> Version {
    Version(major, minor - 1)
}

#[test]
fn no_keyword_counts_before_its_version_and_its_near_spellings_stay_legal() {
    for (keyword, function, since) in uses() {
        let meaning = |word: &str, version| {
            keywords::meaning(Keyword::all(), word.as_bytes(), function, version)
        };
        let (name, older) = (keyword.name, before(since));
        assert!(matches!(meaning(name, since), Meaning::Keyword(found) if found.name == name));
        match meaning(name, older) {
            Meaning::Newer(version) => assert_eq!(version, since),
            // That release refused it here already.
            Meaning::Foreign(version) => {
                assert!(version == Some(since) && keyword.is_known_to(older))
            }
            other => panic!("{name} in {function:?} is {other:?} under {older}"),
        }
        if !keyword.is_known_to(older) {
            let slip = meaning(&format!("{name}X"), older);
            assert!(matches!(slip, Meaning::Value), "{name}X is {slip:?} under {older}");
        }
    }
}

#[test]
fn no_placeholder_counts_before_its_version() {
    for placeholder in PLACEHOLDERS {
        let text =
            format!("<{}{}>", placeholder.name, if placeholder.stands_alone { "" } else { ":x" });
        let count = |version| keywords::mentions(text.as_bytes(), version).count();
        assert_eq!((count(before(placeholder.since)), count(placeholder.since)), (0, 1), "{text}");
    }
}

/// The release's own table, which no later one may add to.
#[test]
fn the_words_of_0_1_are_those_that_it_was_released_with() {
    let counts = Function::ALL.map(|function| {
        uses().filter(|&(_, it, since)| it == function && since == Version::V0_1).count()
    });
    assert_eq!(counts, [45, 55, 40, 35, 9, 4, 4, 0]);
    assert_eq!(PLACEHOLDERS.iter().filter(|it| it.since == Version::V0_1).count(), 8);
}

#[test]
fn an_old_project_passes_each_newer_word_on_and_is_told_so_once() {
    let is_new = |keyword: &&Keyword| {
        !keyword.is_known_to(Version::V0_1) && keyword.is_known_to(Version::NEWEST)
    };
    let newer = Keyword::all().filter(|it| is_new(it) && it.since(Function::Execute).is_some());
    let mut words: Vec<String> = newer.map(|keyword| keyword.name.into()).collect();
    let placeholders = PLACEHOLDERS.iter().filter(|placeholder| placeholder.since > Version::V0_1);
    words.extend(
        placeholders.map(|it| format!("<{}{}>", it.name, if it.stands_alone { "" } else { ":x" })),
    );
    // A word after them that CMake acts on itself still counts.
    let call = |name| {
        format!(
            "proctor_add_execute_test({name} COMMAND echo start {} LABELS l)\n",
            words.join(" ")
        )
    };
    let project = Project::new(format!(
        "# Differs from 0.1: newer placeholders are escaped.\n{}{}",
        call("a"),
        call("b")
    ));
    let ran = project.configure(&[]).ok();
    assert_eq!(
        ran.text.matches("find_package(Proctor 0.2) would make it").count(),
        words.len(),
        "{}",
        ran.text
    );
    project.ctest(&["-L", "^l$"]).all_pass(2);
    assert_eq!(project.log("a").split_whitespace().skip(1).collect::<Vec<_>>(), words);
}

#[test]
fn the_version_is_the_last_that_was_asked_for_where_the_test_is_added() {
    let test = |name: &str| format!("proctor_add_execute_test({name} COMMAND true)\n");
    let project = Project::new(
        [
            "# Differs from 0.1: it asks for versions.\n",
            &test("none"),
            "find_package(Proctor 0.2 REQUIRED)\n",
            &test("asked"),
            "find_package(Proctor REQUIRED)\nadd_subdirectory(old)\n",
            &test("kept"),
            "find_package(Proctor 0.0.1 REQUIRED)\n",
            &test("lowered"),
            "set(PROCTOR_API_VERSION 0.2.0)\n",
            &test("by-hand"),
        ]
        .concat(),
    )
    .with(
        "old/CMakeLists.txt",
        "find_package(Proctor 0.1 REQUIRED)\n".to_owned() + &test("vendored"),
    )
    .built();
    let specs = [
        "proctor/none",
        "proctor/asked",
        "old/proctor/vendored",
        "proctor/kept",
        "proctor/lowered",
        "proctor/by-hand",
    ];
    let versions = specs.map(|home| {
        project.json(&format!("build/{home}/proctor-spec.json"))["api_version"].clone()
    });
    assert_eq!(json!(versions), json!([null, "0.2", null, "0.2", null, "0.2"]));
    project.ctest(&[]).all_pass(6);

    project.rewrite(format!(
        "# Differs from 0.1: it sets the version.\nset(PROCTOR_API_VERSION 0.20)\n{}",
        test("t")
    ));
    project
        .configure(&[])
        .exits(1)
        .says("PROCTOR_API_VERSION takes a version up to this Proctor's");
    project
        .run(json!({ "command": ["true"], "api_version": "9.9" }))
        .exits(125)
        .says("upgrade proctor");
}
