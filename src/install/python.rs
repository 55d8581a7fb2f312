//! What Python and pytest read without being told to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::relocate::Role;
use super::shipment::{Shipment, entries};
use crate::files;
use crate::text::without_bom;

const PYTEST_SETTINGS: [&str; 7] = [
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

impl Shipment<'_> {
    /// The settings above a test, and each `conftest.py` there. A test that has a directory to
    /// itself takes all of it, since a case may be any file there.
    pub fn add_pytest_surroundings(&mut self, test: &Path) -> Result<()> {
        let (places, test) = (self.places, files::normalize(test));
        let is_near = |above: &&Path| {
            places.tree_of(above).is_some_and(|tree| places.tree_of(&test) == Some(tree))
        };
        let is_own = |directory: &&Path| {
            places.tree_of(directory).is_some_and(|tree| !tree.is_build && tree.root != *directory)
        };
        if let Some(directory) = test.parent().filter(|_| !test.is_dir()).filter(is_own) {
            self.add_whole(directory)?;
        }
        for above in test.ancestors().take_while(is_near) {
            for file in ["conftest.py", "__init__.py"].map(|name| above.join(name)) {
                self.add_imports(&file)?;
            }
            for file in PYTEST_SETTINGS.map(|name| above.join(name)) {
                self.add_file(&file)?;
                for directory in python_path(&text(&file)) {
                    let directory = files::normalize(&above.join(directory));
                    self.add(&directory, Role::Modules)?;
                }
            }
        }
        Ok(())
    }

    /// For a Python file: the modules beside it, and whatever else there it spells out. A missing
    /// directory of cases would be no error, only fewer cases.
    pub(super) fn add_imports(&mut self, script: &Path) -> Result<()> {
        let Some(directory) = script.parent().filter(|_| is_python(script) && script.is_file())
        else {
            return Ok(());
        };
        if !self.is_new(script, Role::Modules) {
            return Ok(());
        }
        self.add_modules(directory)?;
        for name in spelt_out(&text(script)) {
            self.add_matches(&directory.join(""), name, Role::Input)?;
        }
        Ok(())
    }

    /// What can be imported from a directory.
    pub(super) fn add_modules(&mut self, directory: &Path) -> Result<()> {
        if !self.is_new(directory, Role::Modules) {
            return Ok(());
        }
        let is_module = |entry: &&PathBuf| {
            is_python(entry)
                || entry.extension().is_some_and(|ending| ending == "so")
                || entry.join("__init__.py").exists()
        };
        entries(directory).iter().filter(is_module).try_for_each(|entry| self.add_whole(entry))
    }
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "py")
}

fn text(file: &Path) -> String {
    let bytes = fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(without_bom(&bytes)).replace("\r\n", "\n").replace('\r', "\n")
}

/// The first name of each import, and the strings that could be relative paths.
fn spelt_out(script: &str) -> impl Iterator<Item = &str> {
    let imported = script.lines().filter_map(|line| {
        match line.split_whitespace().take(2).collect::<Vec<_>>()[..] {
            ["import" | "from", module] => module.split('.').next(),
            _ => None,
        }
    });
    let strings = script.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let names = strings.flat_map(|string| [string, string.split('.').next().unwrap_or_default()]);
    let could_be_path =
        |name: &&str| !name.starts_with('/') && name.contains(char::is_alphanumeric);
    imported.chain(names).filter(could_be_path)
}

/// The values of pytest's `pythonpath`, in an INI or a TOML file.
fn python_path(settings: &str) -> Vec<&str> {
    let mut lines = settings.lines().skip_while(|line| !line.starts_with("pythonpath"));
    let first = lines.next().and_then(|line| line.split_once('=')).map(|(_, values)| values);
    let values = first.into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    let words = values.flat_map(|line| line.split([',', '"', '\'', '[', ']']));
    let words = words.flat_map(str::split_whitespace);
    words.collect()
}
