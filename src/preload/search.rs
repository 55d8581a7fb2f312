//! Finds a soname where the loader would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::elf::Elf;
use crate::text::Text;

const DEFAULT_DIRECTORIES: [&str; 5] =
    ["/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"];

pub fn find(
    soname: &Text,
    library_path: Option<&Text>,
    working_directory: &Path,
    program: Option<&Elf>,
) -> Option<PathBuf> {
    let listed = library_path.into_iter().flat_map(|list| list.entries(b":;"));
    static CACHED: LazyLock<Vec<PathBuf>> = LazyLock::new(cached_directories);
    let system = std::iter::once_with(|| CACHED.clone()).flatten();
    listed
        .map(|directory| working_directory.join(directory.path()))
        .chain(program.iter().flat_map(|program| program.run_path()).cloned())
        .chain(system.chain(DEFAULT_DIRECTORIES.map(PathBuf::from)))
        .map(|directory| directory.join(soname.path()))
        // The loader passes over another architecture's copy and searches on.
        .find(|path| match Elf::read(path) {
            Some(elf) => program.is_none_or(|program| program.machine == elf.machine),
            None => path.is_file(),
        })
}

/// The directories that `ldconfig` knows. Each version of its cache holds plain C strings.
fn cached_directories() -> Vec<PathBuf> {
    let cache = Text::from_bytes(std::fs::read("/etc/ld.so.cache").unwrap_or_default());
    let mut directories: Vec<PathBuf> = Vec::new();
    for library in cache.entries(b"\0").filter(|entry| entry.path().is_absolute()) {
        let Some(directory) = library.path().parent() else { continue };
        if !directories.iter().any(|known| known == directory) {
            directories.push(directory.to_owned());
        }
    }
    // A copy built for newer processors may not run on this one.
    directories.retain(|directory| !directory.iter().any(|part| part == "glibc-hwcaps"));
    directories
}

/// The sonames that `program` needs, directly or not.
pub fn dependencies(
    program: Elf,
    library_path: Option<&Text>,
    working_directory: &Path,
) -> BTreeSet<Text> {
    let (mut sonames, mut pending) = (BTreeSet::new(), vec![program]);
    while let Some(elf) = pending.pop() {
        for soname in elf.needed.iter().filter(|&soname| sonames.insert(soname.clone())) {
            pending.extend(
                find(soname, library_path, working_directory, Some(&elf))
                    .and_then(|path| Elf::read(&path)),
            );
        }
    }
    sonames
}
