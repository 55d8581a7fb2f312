//! The crate keeps the shape that `docs/architecture.md` gives it.

use std::fs;

use regex::Regex;

use crate::support::repository;

#[test]
fn no_module_imports_from_a_row_above_its_own() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows: Vec<&str> = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').nth(1).unwrap())
        .collect();
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&format!("`{module}`")));
    let imports = Regex::new(r"crate::(?:\{([^}]*)\}|(\w+))").unwrap();

    let source = repository().join("src");
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let module = file
            .path()
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let row = row_of(module).unwrap_or_else(|| panic!("{module} is not in the table"));
        for found in imports.captures_iter(&fs::read_to_string(file.path()).unwrap()) {
            for imported in
                found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim)
            {
                // The mechanisms and the helpers may use their neighbours.
                let allowed = imported == module
                    || row_of(imported) > Some(row)
                    || row_of(imported) == Some(row) && row + 2 >= rows.len();
                assert!(allowed, "{} imports {imported}", file.path().display());
            }
        }
    }
}
