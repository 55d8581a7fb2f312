//! The files in a directory of references that a test has compared with or written, as they were then.
//! Only those may be removed by an update.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::files;
use crate::text::Text;

pub(super) struct KnownReferences {
    note: Option<PathBuf>,
    /// Each path with its digest.
    files: BTreeSet<(Text, String)>,
}

fn identify(path: &Path) -> Option<(Text, String)> {
    Some((Text::new(files::resolve_entry(path)), files::digest(path).ok()?))
}

impl KnownReferences {
    /// `home` is the test's directory.
    pub fn of(home: Option<&Path>) -> Self {
        let note = home.map(|home| home.join("references.json"));
        let files =
            note.as_ref().and_then(|note| serde_json::from_slice(&fs::read(note).ok()?).ok());
        Self { note, files: files.unwrap_or_default() }
    }

    pub fn holds(&self, path: &Path) -> bool {
        identify(path).is_some_and(|file| self.files.contains(&file))
    }

    /// Without the note an update only removes less, so a failure is ignored.
    pub fn replace(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.files = paths.filter_map(|path| identify(&path)).collect();
        if let (Some(note), Ok(json)) = (&self.note, serde_json::to_vec(&self.files)) {
            _ = files::update(note, &json);
        }
    }
}
