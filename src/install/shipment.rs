//! The files that go with the tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::places::{Places, Tree};
use super::products::Products;
use super::relocate::Role;
use crate::files;
use crate::listfile::is_binary_dir;
use crate::preload::elf::Elf;
use crate::spec::Loaded;
use crate::text::Text;

/// What CMake, CTest, the build tool, Proctor, git and Python keep for themselves.
const HOUSEKEEPING: [&str; 4] = ["CMakeFiles", ".git", "__pycache__", ".pytest_cache"];
/// The same in a binary directory, by how the names start.
const BUILD_HOUSEKEEPING: &str = "CMakeCache.txt CPack CTestTestfile.cmake DartConfiguration.tcl \
    Makefile .ninja_ build.ninja cmake_install.cmake compile_commands.json install_manifest";

const NEVER_INSTALLED: &str = "which is CMake's, git's or Python's own and is never installed";

pub enum Item {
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
    pub items: BTreeMap<PathBuf, Item>,
    /// The directories whose content has been added, and what for.
    listed: BTreeSet<(PathBuf, Role)>,
    pub warnings: BTreeSet<String>,
}

impl<'p> Shipment<'p> {
    /// `files` are added whole, but for what tests wrote.
    pub fn new(places: &'p Places, tests: &[Loaded], files: &[Text]) -> Result<Self> {
        let (items, listed, warnings) = Default::default();
        let mut shipment = Self { places, products: Products::of(tests), items, listed, warnings };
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
            _ if is_housekeeping(tree, path) => match self.is_a_tools_own(path) {
                true => bail!(
                    "it names {}, {NEVER_INSTALLED}; copy what it needs to a file of its own",
                    path.display()
                ),
                false => Ok(()),
            },
            _ if path.is_file() => self.add_file(path).and_then(|()| self.add_imports(path)),
            // It may be the stem of several, as `case` is of `case.in`.
            _ if !path.exists() => {
                let stem = Text::new(path);
                let neighbours = path.parent().map(entries).unwrap_or_default();
                let alike = |other: &&PathBuf| {
                    Text::new(other).bytes().starts_with(stem.bytes())
                        && !is_housekeeping(tree, other)
                };
                neighbours.iter().filter(alike).try_for_each(|other| self.add(other, role))
            }
            Role::Modules if path == tree.root || is_binary_dir(path) => self.add_modules(path),
            _ if is_binary_dir(path) => {
                let built = entries(path).into_iter().filter(|file| Elf::read(file).is_some());
                built.into_iter().try_for_each(|file| self.add_file(&file))
            }
            _ => {
                ensure!(
                    !self.places.is_source_tree(path)
                        || self.listed.contains(&(path.into(), Role::Input)),
                    "it names the whole source tree, {}; name the files that it needs, or add the tree to FILES",
                    path.display()
                );
                self.add_whole(path)
            }
        }
    }

    /// For a word that would be this path if it were one, and may as well be no path at all.
    pub fn add_if_meant(&mut self, path: &Path, role: Role) -> Result<()> {
        if role != Role::Place && self.is_a_tools_own(path) {
            self.warnings.insert(format!("a test may need {}, {NEVER_INSTALLED}", path.display()));
            return Ok(());
        }
        let is_meant = path.exists() && !is_binary_dir(path) && !self.places.is_source_tree(path);
        self.add(path, if is_meant { role } else { Role::Place })
    }

    /// For a shell's pattern, from `start`.
    pub fn add_matches(&mut self, start: &Path, pattern: &str, role: Role) -> Result<()> {
        let whole = format!("{}{pattern}", glob::Pattern::escape(&start.to_string_lossy()));
        let matches = glob::glob(&whole).into_iter().flatten().flatten();
        let wanted: Vec<PathBuf> = matches
            .map(|path| files::normalize(&path))
            .filter(|path| !self.is_a_tools_own(path))
            .collect();
        wanted.iter().try_for_each(|path| self.add_if_meant(path, role))
    }

    /// Proctor's directories are left out too, but the installed tests make them again.
    fn is_a_tools_own(&self, path: &Path) -> bool {
        let is_proctors =
            |above: &Path| above.ends_with("proctor") && above.parent().is_some_and(is_binary_dir);
        self.places.tree_of(path).is_some_and(|tree| is_housekeeping(tree, path))
            && path.exists()
            && !path.ancestors().any(is_proctors)
    }

    /// Whether this is the first time that a directory is looked through for this purpose.
    pub(super) fn is_new(&mut self, directory: &Path, role: Role) -> bool {
        self.listed.insert((directory.into(), role))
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

    pub(super) fn add_whole(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            return self.add_file(path);
        }
        let real = files::resolve(path);
        let is_loop = path.ancestors().skip(1).any(|above| files::resolve(above) == real);
        if is_loop || !self.is_new(path, Role::Input) {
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

    pub(super) fn add_file(&mut self, path: &Path) -> Result<()> {
        let (Some(tree), Some(installed)) =
            (self.places.tree_of(path), self.places.installed(path))
        else {
            return Ok(());
        };
        if !path.is_file() || self.products.is_declared(path) || self.items.contains_key(&installed)
        {
            return Ok(());
        }
        if self.products.is_suspect(path) {
            self.warnings.insert(format!(
                "{} was written while a test ran, and is not installed; if it is an input, install before testing",
                path.display()
            ));
            return Ok(());
        }
        if let Some(neighbour) = fs::read_link(path).ok().filter(|to| to.iter().count() == 1) {
            self.items.insert(installed, Item::Link(neighbour.clone()));
            return self.add_file(&path.with_file_name(neighbour));
        }
        self.items.insert(installed, Item::Copy(path.into()));
        match Elf::read(path) {
            Some(elf) => {
                for library in elf.needed.iter().filter_map(|name| elf.find_on_run_path(name)) {
                    let library = files::normalize(&library);
                    if self.places.tree_of(&library).is_none()
                        && !self.places.is_everywhere(&library)
                    {
                        self.warnings.insert(format!(
                            "{} links {}, which is not installed; if the test machine has it, add it to EXTERNAL_PATHS",
                            path.display(),
                            library.display()
                        ));
                    }
                    self.add_file(&library)?;
                }
                Ok(())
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
}

pub(super) fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn is_housekeeping(tree: &Tree, path: &Path) -> bool {
    let mut within = path.ancestors().take_while(|above| *above != tree.root);
    within.any(|entry| {
        let is_named = |names: &[&str]| names.iter().any(|name| entry.ends_with(name));
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let is_generated = is_named(&["Testing", "proctor"])
            || BUILD_HOUSEKEEPING.split(' ').any(|start| name.starts_with(start));
        is_named(&HOUSEKEEPING) || is_generated && entry.parent().is_some_and(is_binary_dir)
    })
}
