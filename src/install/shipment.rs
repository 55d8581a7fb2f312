//! The files that go with the tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::places::{Places, Tree};
use super::products::Products;
use super::relocate::Role;
use crate::files;
use crate::preload::elf::Elf;
use crate::spec::Loaded;
use crate::text::Text;

/// CMake's, CTest's, Proctor's, git's and Python's own.
const HOUSEKEEPING: [&str; 4] = ["CMakeFiles", ".git", "__pycache__", ".pytest_cache"];
const BUILD_HOUSEKEEPING: [&str; 2] = ["Testing", "proctor"];
const PYTEST_SETTINGS: [&str; 7] = [
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

enum Item {
    Directory,
    Copy(PathBuf),
    /// To a neighbour, as a library's names are.
    Link(PathBuf),
    Text(Vec<u8>),
}

pub struct Shipment<'p> {
    pub places: &'p Places,
    products: Products,
    /// By their path from the root of the installed tests.
    items: BTreeMap<PathBuf, Item>,
    /// The directories whose content has been added, and what for.
    listed: BTreeSet<(PathBuf, bool)>,
}

impl<'p> Shipment<'p> {
    /// `files` are added whole, whatever they are.
    pub fn new(places: &'p Places, tests: &[Loaded], files: &[Text]) -> Result<Self> {
        let products = Products::of(tests);
        let mut shipment =
            Self { places, products, items: BTreeMap::new(), listed: BTreeSet::new() };
        for path in files.iter().map(Text::path) {
            shipment.add_whole(path).context("cannot install FILES")?;
        }
        Ok(shipment)
    }

    /// For a path in the trees that a test names.
    pub fn add(&mut self, path: &Path, role: Role) -> Result<()> {
        let Some(tree) = self.places.tree_of(path) else { return Ok(()) };
        self.add_place(path);
        match role {
            Role::Place => Ok(()),
            _ if is_housekeeping(tree, path) => Ok(()),
            _ if path.is_file() => {
                let scripts = path.parent().filter(|_| is_python(path));
                scripts.map_or(Ok(()), |directory| self.add_modules(directory))?;
                self.add_file(path)
            }
            // It may be the stem of several, as `case` is of `case.in`, or be cut at a `<RANK>`.
            _ if !path.exists() => {
                let stem = Text::new(path);
                let neighbours = path.parent().map(entries).unwrap_or_default();
                let alike = |other: &&PathBuf| Text::new(other).bytes().starts_with(stem.bytes());
                neighbours.iter().filter(alike).try_for_each(|other| self.add(other, role))
            }
            Role::Modules if path == tree.root || is_binary_dir(path) => self.add_modules(path),
            _ if is_binary_dir(path) => {
                let built = entries(path).into_iter().filter(|file| Elf::read(file).is_some());
                built.into_iter().try_for_each(|file| self.add_file(&file))
            }
            _ => {
                ensure!(
                    !self.places.is_source_tree(path) || self.listed.contains(&(path.into(), true)),
                    "it names the whole source tree, {}; name the files that it needs, or add the tree to FILES",
                    path.display()
                );
                self.add_whole(path)
            }
        }
    }

    /// For a word that would be this path if it were one, and may as well be no path at all.
    pub fn add_if_meant(&mut self, path: &Path, role: Role) -> Result<()> {
        let is_meant = path.exists() && !is_binary_dir(path) && !self.places.is_source_tree(path);
        self.add(path, if is_meant { role } else { Role::Place })
    }

    /// What pytest reads unasked: settings, and each `conftest.py` above the test with its imports.
    pub fn add_pytest_surroundings(&mut self, test: &Path) -> Result<()> {
        let (places, test) = (self.places, files::normalize(test));
        let is_near = |above: &&Path| {
            places.tree_of(above).is_some_and(|tree| places.tree_of(&test) == Some(tree))
        };
        for above in test.ancestors().take_while(is_near) {
            if ["conftest.py", "__init__.py"].iter().any(|name| above.join(name).exists()) {
                self.add_modules(above)?;
            }
            PYTEST_SETTINGS.iter().try_for_each(|name| self.add_file(&above.join(name)))?;
        }
        Ok(())
    }

    /// `original` is where the build tree has it.
    pub fn add_text(&mut self, original: &Path, text: impl Into<Vec<u8>>) -> Result<()> {
        let installed = self.places.installed(original);
        let installed = installed
            .with_context(|| format!("{} lies outside the build tree", original.display()))?;
        self.items.insert(installed, Item::Text(text.into()));
        Ok(())
    }

    /// The directory that `path` is, or else the nearest above it that exists.
    fn add_place(&mut self, path: &Path) {
        let is_kept = |path: &&Path| {
            path.is_dir()
                && self.places.tree_of(path).is_some_and(|tree| !is_housekeeping(tree, path))
        };
        if let Some(installed) =
            path.ancestors().find(is_kept).and_then(|kept| self.places.installed(kept))
        {
            self.items.insert(installed, Item::Directory);
        }
    }

    fn add_whole(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            return self.add_file(path);
        }
        let real = files::resolve(path);
        let is_loop = path.ancestors().skip(1).any(|above| files::resolve(above) == real);
        if is_loop || !self.listed.insert((path.into(), true)) {
            return Ok(());
        }
        self.add_place(path);
        let places = self.places;
        let is_content = |entry: &PathBuf| {
            !is_binary_dir(entry)
                && places.tree_of(entry).is_some_and(|tree| !is_housekeeping(tree, entry))
        };
        entries(path)
            .iter()
            .filter(|entry| is_content(entry))
            .try_for_each(|entry| self.add_whole(entry))
    }

    /// What Python can import from a directory.
    fn add_modules(&mut self, directory: &Path) -> Result<()> {
        if !self.listed.insert((directory.into(), false)) {
            return Ok(());
        }
        let is_module = |entry: &&PathBuf| {
            is_python(entry)
                || entry.extension().is_some_and(|ending| ending == "so")
                || entry.join("__init__.py").exists()
        };
        entries(directory).iter().filter(is_module).try_for_each(|entry| self.add_whole(entry))
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let (Some(tree), Some(installed)) =
            (self.places.tree_of(path), self.places.installed(path))
        else {
            return Ok(());
        };
        let is_product = tree.is_build && self.products.has(path);
        if !path.is_file() || is_product || self.items.contains_key(&installed) {
            return Ok(());
        }
        if let Some(neighbour) = fs::read_link(path).ok().filter(|to| to.iter().count() == 1) {
            self.items.insert(installed, Item::Link(neighbour.clone()));
            return self.add_file(&path.with_file_name(neighbour));
        }
        self.items.insert(installed, Item::Copy(path.into()));
        match Elf::read(path) {
            Some(elf) => {
                let libraries = elf.needed.iter().filter_map(|name| elf.find_on_run_path(name));
                libraries
                    .into_iter()
                    .try_for_each(|library| self.add_file(&files::normalize(&library)))
            }
            None if tree.is_build => match self.places.held_by(path, |_| true)? {
                Some(held) => bail!(
                    "it needs {}, which holds the path {}; pass that in an argument or a variable, or remove the file if it is out of date",
                    path.display(),
                    held.display()
                ),
                None => Ok(()),
            },
            None => Ok(()),
        }
    }

    /// Writes it all into `stage`. Returns warnings.
    pub fn deliver(&self, stage: &Path, strip: &Path) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (installed, item) in &self.items {
            let path = stage.join(installed);
            let put = || {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                match item {
                    Item::Directory => fs::create_dir_all(&path),
                    Item::Copy(original) => fs::copy(original, &path).map(drop),
                    Item::Link(neighbour) => symlink(neighbour, &path),
                    Item::Text(text) => fs::write(&path, text),
                }
            };
            put().with_context(|| format!("cannot write {}", path.display()))?;
            if let Item::Copy(original) = item {
                warnings.extend(self.cleanse(original, &path, stage, strip)?);
            }
        }
        Ok(warnings)
    }

    /// Rids a copy of the trees' paths where that can be done, and says if it still holds one.
    fn cleanse(
        &self,
        original: &Path,
        copy: &Path,
        stage: &Path,
        strip: &Path,
    ) -> Result<Option<String>> {
        let (elf, shown) = (Elf::read(copy), original.display());
        let counts = |tree: &Tree| tree.is_build || elf.is_some();
        if let Some(elf) = &elf {
            let stage = files::resolve(stage);
            let is_lost = |directory: &&PathBuf| {
                !directory.starts_with(&stage) && self.places.tree_of(directory).is_some()
            };
            if let Some(directory) = elf.run_path().iter().find(is_lost) {
                bail!(
                    "{shown} cannot be moved: it looks for libraries in {}; give its run path from $ORIGIN",
                    directory.display()
                );
            }
            if self.places.held_by(copy, counts)?.is_some() {
                // Without a `strip` that works, the warning below says what is left.
                _ = Command::new(strip).arg("--strip-debug").arg(copy).output();
            }
        }
        let held = self.places.held_by(copy, counts)?;
        Ok(held.map(|tree| {
            format!("{shown} holds the path {}, and is installed with it", tree.display())
        }))
    }
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "py")
}

fn is_binary_dir(path: &Path) -> bool {
    path.join("CMakeFiles").is_dir()
}

fn is_housekeeping(tree: &Tree, path: &Path) -> bool {
    let within = path.ancestors().take_while(|above| *above != tree.root);
    within.into_iter().any(|entry| {
        let is_named = |names: &[&str]| names.iter().any(|name| entry.ends_with(name));
        is_named(&HOUSEKEEPING)
            || is_named(&BUILD_HOUSEKEEPING) && entry.parent().is_some_and(is_binary_dir)
    })
}
