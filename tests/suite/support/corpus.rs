//! Keeps a copy of each project that the suite configures, for `released.rs`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Set by `tests/run`. Each project gets a directory there, with `source/` and `options`.
pub fn directory() -> Option<PathBuf> {
    std::env::var_os("PROCTOR_TEST_CORPUS").map(PathBuf::from)
}

/// For a command that is about to run. `options` has its other arguments, each followed by a NUL.
pub fn keep(command: &Command) {
    let arguments: Vec<&OsStr> = command.get_args().collect();
    let (Some(corpus), [flag, source, _, _, _package, options @ ..]) =
        (directory(), &arguments[..])
    else {
        return;
    };
    if command.get_program() != "cmake" || *flag != "-S" || Path::new(source).starts_with(&corpus) {
        return;
    }
    fs::create_dir_all(&corpus).unwrap();
    let test = std::thread::current().name().unwrap_or_default().replace("::", ".") + ".";
    let copy = tempfile::Builder::new().prefix(&test).tempdir_in(corpus).unwrap().keep();
    let options = options.iter().flat_map(|option| [option.as_bytes(), b"\0"].concat());
    fs::write(copy.join("options"), options.collect::<Vec<u8>>()).unwrap();
    assert!(
        Command::new("cp")
            .arg("-a")
            .arg(source)
            .arg(copy.join("source"))
            .status()
            .unwrap()
            .success()
    );
}
