//! Finds a soname where the loader would.

use std::collections::{BTreeSet, VecDeque};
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
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let mut found: Vec<&[u8]> = Vec::new();
    for start in memchr::memmem::find_iter(&cache, b"\0/") {
        let rest = &cache[start + 1..];
        let library = &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())];
        let directory = &library[..memchr::memrchr(b'/', library).unwrap_or(0)];
        if !directory.is_empty() && !found.contains(&directory) {
            found.push(directory);
        }
    }
    let mut directories: Vec<PathBuf> =
        found.into_iter().map(|bytes| Text::from_bytes(bytes).0.into()).collect();
    // A copy built for newer processors may not run on this one.
    directories.retain(|directory| !directory.iter().any(|part| part == "glibc-hwcaps"));
    directories
}

/// The nearest library that `program` needs, directly or not, whose soname is `wanted`.
pub fn dependency(
    program: Elf,
    wanted: impl Fn(&Text) -> bool,
    library_path: Option<&Text>,
    working_directory: &Path,
) -> Option<Elf> {
    let (mut seen, mut pending) = (BTreeSet::new(), VecDeque::from([program]));
    while let Some(elf) = pending.pop_front() {
        let load =
            |soname: &Text| Elf::read(&find(soname, library_path, working_directory, Some(&elf))?);
        if let Some(soname) = elf.needed.iter().find(|soname| wanted(soname)) {
            return load(soname);
        }
        pending.extend(
            elf.needed.iter().filter(|&soname| seen.insert(soname.clone())).filter_map(load),
        );
    }
    None
}
