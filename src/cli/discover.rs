//! `proctor discover`: prints the CTest script that registers a test's pytest cases.

use std::io::Write;

use anyhow::Result;

use super::run::Arguments;
use crate::plan;
use crate::run::{self, Request};
use crate::spec::{self, Errand, Layout};
use crate::supervise::sys;
use crate::validate::Checkers;
use crate::validate::pytest::discovery::Registry;
use crate::verdict::Status;

pub fn main(arguments: &Arguments) -> Result<Status> {
    let config = arguments.config.as_deref();
    let test = spec::load(&Layout::of(&arguments.spec), config)?;
    let request = Request {
        spec: &arguments.spec,
        config,
        errand: Errand::Collect,
        tool: &[],
        framework: &Checkers,
        debugging: None,
    };
    let registry = match plan::is_disabled(&test.spec)? {
        true => Registry::default(),
        false => Registry::refresh(&test, || run::run(&request).map(drop))?,
    };
    std::io::stdout().write_all(&registry.script(&test, &sys::own_executable()?))?;
    Ok(Status::Code(0))
}
