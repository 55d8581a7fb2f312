//! Writes the installed tests to a stage, and clears their destination of the last ones.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::places::{Places, Tree};
use super::shipment::{Item, Shipment};
use crate::files;
use crate::preload::elf::Elf;
use crate::spec::Layout;
use crate::text::Text;

/// What was installed, as a JSON list of paths from the root.
const INVENTORY: &str = "proctor/@installed.json";

/// Returns warnings.
pub fn stage(shipment: &mut Shipment, stage: &Path, strip: &Path) -> Result<Vec<String>> {
    let inventory: Vec<Text> = shipment.items.keys().map(Text::new).collect();
    shipment.items.insert(INVENTORY.into(), Item::Text(serde_json::to_vec_pretty(&inventory)?));
    let mut warnings = Vec::from_iter(shipment.warnings.iter().cloned());
    for (installed, item) in &shipment.items {
        let path = stage.join(installed);
        put(item, &path).with_context(|| format!("cannot write {}", path.display()))?;
        if let Item::Copy(original) = item {
            warnings.extend(cleanse(shipment.places, original, &path, stage, strip)?);
        }
    }
    Ok(warnings)
}

/// With the permissions that `install()` gives, whatever the umask.
fn put(item: &Item, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match item {
        Item::Directory => return fs::create_dir_all(path),
        Item::Link(neighbour) => return symlink(neighbour, path),
        Item::Copy(original) => fs::copy(original, path).map(drop)?,
        Item::Text(text) => fs::write(path, text)?,
    }
    let mode = if files::is_executable(path) { 0o755 } else { 0o644 };
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Rids a copy of the trees' paths where that can be done, and says if it still holds one.
fn cleanse(
    places: &Places,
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
            !directory.starts_with(&stage) && places.tree_of(directory).is_some()
        };
        if let Some(directory) = elf.run_path().iter().find(is_lost) {
            bail!(
                "{shown} cannot be moved: it looks for libraries in {}; give its run path from $ORIGIN",
                directory.display()
            );
        }
        if places.held_by(copy, counts)?.is_some() {
            // Without a `strip` that works, the warning below says what is left.
            _ = Command::new(strip).arg("--strip-debug").arg(copy).output();
        }
    }
    let held = places.held_by(copy, counts)?;
    Ok(held
        .map(|tree| format!("{shown} holds the path {}, and is installed with it", tree.display())))
}

/// Removes what the last install put in `destination`, and its tests' results. Otherwise a reference
/// that the project has dropped would stay, and CMake would keep a spec that is a second old.
pub fn clear(destination: &Path) -> Result<()> {
    let inventory = destination.join(INVENTORY);
    let Ok(json) = fs::read(&inventory) else { return Ok(()) };
    let old: Vec<Text> =
        serde_json::from_slice(crate::text::without_bom(&json)).with_context(|| {
            format!("cannot read {}; remove the old tests by hand", inventory.display())
        })?;
    let root = files::resolve(destination);
    // Each directory comes after its content.
    for path in old.iter().rev().map(|path| root.join(path.path())).chain([inventory]) {
        let path = files::resolve_entry(&path);
        let home = Layout::of(&path).home;
        let doomed = if path.starts_with(&home) { &home } else { &path };
        if !doomed.starts_with(&root) || *doomed == root {
            continue;
        }
        if path.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            // What else is in it is not ours.
            _ = fs::remove_dir(&path);
        } else {
            files::remove_tree(doomed)
                .with_context(|| format!("cannot remove the old {}", doomed.display()))?;
        }
    }
    Ok(())
}
