//! Has the top test file of a tree that nobody edited start the hook, for the length of one run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::run_directory::RunDirectory;
use super::stub::{self, Mode};
use super::test_files::TEST_FILE;
use crate::files;
use crate::os::host;
use crate::text::{Text, text, without_bom};

/// They do nothing in any other ctest, even if a KILL leaves them there.
const LINES: &[u8] =
    b"if(DEFINED ENV{PROCTOR_CTEST}) # Only for `proctor ctest`, which removes this again.
  include(\"$ENV{PROCTOR_CTEST}\")
endif()
";

/// Restores the file when it is dropped.
pub struct Injection {
    file: PathBuf,
    /// Each run in the directory shares a lock on it, so that only the last one restores the file.
    lock: File,
    script: PathBuf,
}

impl Injection {
    pub fn new(directory: &Path, run: &RunDirectory) -> Result<Self> {
        let (file, script) = (files::resolve(&directory.join(TEST_FILE)), run.path().join("start"));
        let start =
            stub::start_hook(&host::own_executable()?, Mode::Supervise, Some(std::process::id()));
        let inject = || {
            // The tests are not to see the variable.
            fs::write(&script, text!["unset(ENV{PROCTOR_CTEST})\n", start].bytes())?;
            let lock = File::open(directory)?;
            // Some parallel file systems have no locks.
            _ = lock.lock_shared();
            edit(&file, |old| (!old.starts_with(LINES)).then(|| [LINES, old].concat()))?;
            io::Result::Ok(lock)
        };
        let lock = inject().with_context(|| {
            format!(
                "cannot write {}; run in a copy of the tree that you can write to",
                file.display()
            )
        })?;
        Ok(Self { file, lock, script })
    }

    /// What ctest needs in its environment.
    pub fn variable(&self) -> (&'static str, Text) {
        ("PROCTOR_CTEST", Text::new(&self.script))
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        if !matches!(self.lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            _ = edit(&self.file, |old| old.strip_prefix(LINES).map(<[u8]>::to_vec));
        }
    }
}

/// Keeps the file's time, or the build tool might run CMake again.
fn edit(path: &Path, change: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> io::Result<()> {
    let (old, metadata) = (fs::read(path)?, fs::metadata(path)?);
    let (bom, rest) = old.split_at(old.len() - without_bom(&old).len());
    let Some(new) = change(rest) else { return Ok(()) };
    files::replace_with(path, |draft| {
        let mut file = File::create(draft)?;
        file.write_all(&[bom, &new].concat())?;
        file.set_permissions(metadata.permissions())?;
        file.set_modified(metadata.modified()?)
    })
}
