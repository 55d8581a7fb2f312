//! The command that `TEST_PATHS` stands for.

use anyhow::{Result, ensure};

use super::Filler;
use crate::env::{Origin, Setting};
use crate::spec::{Loaded, given};
use crate::text::Text;

/// None for a test that gives its own command.
pub fn command(test: &Loaded, filler: &mut Filler) -> Result<Option<Vec<Text>>> {
    let spec = &test.spec;
    if spec.test_paths.is_empty() {
        ensure!(
            spec.args.is_empty() && spec.python_path.is_empty(),
            "ARGS and PYTHON_PATH need TEST_PATHS"
        );
        return Ok(None);
    }
    ensure!(spec.command.is_empty(), "COMMAND and TEST_PATHS contradict each other; give one");

    let in_source = |path: &Text| Text::new(test.source_dir.join(path.path()));
    for path in filler.all(&spec.python_path)?.iter().rev() {
        filler.environment.prepend("PYTHONPATH", &in_source(path));
    }
    // Bytecode would land in the source tree, and would hide an edit made within the same second.
    filler.environment.impose("PYTHONDONTWRITEBYTECODE", Some("1".into()));
    // It can deselect cases, so a value from the shell is announced like any override.
    let options = filler.environment.consult(&"PYTEST_ADDOPTS".into());
    if options.origin == Some(Origin::User) && options.overrides.is_empty() {
        options.overrides.push(Setting { value: Text::default(), origin: Origin::Default });
    }
    // It strips `assert` from helper modules, which then check nothing.
    if filler.environment.get("PYTHONOPTIMIZE").is_some() {
        filler.environment.impose("PYTHONOPTIMIZE", None);
    }

    let python = given(&spec.python).cloned().unwrap_or_else(|| "python3".into());
    let mut words =
        vec![python, Text::new(test.layout.pytest_driver()), Text::new(&test.source_dir)];
    words.extend(filler.all(&spec.test_paths)?.iter().map(in_source));
    words.push("--".into());
    words.extend(filler.all(&spec.args)?);
    Ok(Some(words))
}
