//! pytest, through the driver `proctor_pytest.py`.

pub mod discovery;
pub mod shared;

use anyhow::{Context, Result};

use crate::files;
use crate::spec::Loaded;

const DRIVER: &str = include_str!("proctor_pytest.py");

pub(super) fn prepare(test: &Loaded) -> Result<()> {
    let driver = test.layout.pytest_driver();
    files::remove_tree(&test.layout.case_results())
        .and_then(|()| files::write_atomically(&driver, DRIVER.as_bytes()))
        .with_context(|| format!("cannot write {}", driver.display()))
}
