//! pytest, through the driver `proctor_pytest.py`.

pub mod discovery;
pub mod shared;

use anyhow::{Context, Result};

use crate::files;
use crate::spec::Loaded;

const DRIVER: &str = include_str!("proctor_pytest.py");

pub(super) fn prepare(test: &Loaded) -> Result<()> {
    files::remove_tree(&test.layout.case_results()).context("cannot remove the old results")?;
    write_driver(test)
}

pub fn write_driver(test: &Loaded) -> Result<()> {
    let driver = test.layout.pytest_driver();
    std::fs::create_dir_all(&test.layout.home)
        .and_then(|()| files::write_atomically(&driver, DRIVER.as_bytes()))
        .with_context(|| format!("cannot write {}", driver.display()))
}
