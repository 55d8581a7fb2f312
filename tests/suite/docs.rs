//! The manual's examples run, and its reference is whole.

use std::fs;

use regex::Regex;

use crate::support::*;

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let fence = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    fence.captures_iter(page).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_examples_pass_and_their_files_fit_the_schemas() {
    let pages = [
        "tests",
        "environment",
        "preload",
        "verdicts",
        "processes",
        "validation",
        "compare",
        "rocprofiler",
        "steps",
        "services",
        "matrices",
    ];
    let examples = pages.map(|name| blocks(&page(&format!("docs/{name}.md")), "cmake").remove(0));
    let project = Project::new(examples.concat())
        .with("words.txt", "b\na\n")
        .with("third.txt", "0.33333333")
        .built();
    project.ctest(&[]).all_pass(20);
    project.run(serde_json::from_str(&blocks(&page("docs/formats.md"), "json")[0]).unwrap()).ok();

    let check = "import json, jsonschema, pathlib, sys
for schema, files in (('spec', 'proctor-spec.json'), ('spec', 'test.json'), ('result', 'result.json')):
    for file in pathlib.Path().rglob(files):
        jsonschema.validate(json.load(file.open()), json.load(open(f'{sys.argv[1]}/{schema}.schema.json')))
        print(file)";
    let ran = run(command("python3")
        .args(["-c", check])
        .arg(repository().join("docs/schema"))
        .current_dir(project.path("")))
    .ok();
    // With the one typed by hand. A service's two tests share a spec, and have a record each.
    let (specs, records) = (20, 21);
    assert_eq!(ran.text.lines().count(), specs + records);
}

#[test]
fn the_readme_shows_the_tracer_example() {
    let example = page("examples/tracer/CMakeLists.txt");
    for paragraph in blocks(&page("README.md"), "cmake")[0].split("\n\n") {
        assert!(example.contains(paragraph), "{paragraph}");
    }
}

#[test]
fn the_reference_names_every_keyword_and_setting() {
    let reference = page("docs/reference.md");
    let words = |text: &str, pattern: &str| -> Vec<String> {
        Regex::new(pattern).unwrap().find_iter(text).map(|word| word.as_str().to_owned()).collect()
    };
    let table = page("cmake/private/Keywords.cmake");
    let table =
        &table[table.find("for:execute").unwrap()..table.find("# CTest's properties").unwrap()];
    let settings = page("src/plan/settings.rs") + &page("cmake/private/Register.cmake");
    let names = [words(table, r"\b[A-Z_]{4,}\b"), words(&settings, r"\bPROCTOR_[A-Z_]+")].concat();
    let documented = words(&reference, r"\b[A-Z_]{4,}\b");
    assert!(names.len() > 50);
    assert_eq!(
        names.iter().filter(|name| !documented.contains(name)).collect::<Vec<_>>(),
        [] as [&String; 0]
    );
}
