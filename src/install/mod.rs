//! `proctor_install_tests`: a copy of a project's tests that runs wherever it is put.
//!
//! The copy is laid out like the build tree. Its specs have their generator expressions expanded,
//! and hold each path into the build or source tree as a path from the copy's root.

mod deliver;
mod places;
mod products;
mod python;
mod relocate;
mod script;
mod shipment;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::plan;
use crate::spec::{self, Layout, Loaded};
use crate::text::Text;
use deliver::Inventory;
use places::Places;
use relocate::Relocation;
use script::Registered;
use shipment::Shipment;

/// The name under which CMake saves each values file as it is before it generates.
const UNEXPANDED: &str = "unexpanded";

/// One call of `proctor_install_tests`, as the CMake package wrote it down.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    source_dir: Text,
    build_dir: Text,
    /// The project whose tests are installed, and its binary directory.
    project: Text,
    project_dir: Text,
    prefix: Text,
    strip: Text,
    files: Vec<Text>,
    external_paths: Vec<Text>,
    /// Those of the tests that are not known to be disabled.
    specs: Vec<Text>,
}

impl Request {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}; run CMake again", path.display()))
    }

    /// Finds what can be found before anything is generated or built.
    pub fn check(&self) -> Result<()> {
        let load = |path: &Text| spec::load(&Layout::of(path.path()), Some(UNEXPANDED));
        let tests = self.specs.iter().map(load).collect::<Result<Vec<_>>>()?;
        let places = Places::new(self, &tests)?;
        let mut shipment = Shipment::new(&places, &tests, &self.files)?;
        tests.iter().try_for_each(|test| relocated(test, &mut shipment).map(drop))
    }

    /// Makes the copy in `stage`, and room for it in `destination`. Returns warnings.
    pub fn stage(
        &self,
        config: Option<&str>,
        stage: &Path,
        destination: &Path,
    ) -> Result<Vec<String>> {
        let (ours, others): (Vec<_>, Vec<_>) =
            script::read(self.build_dir.path(), config)?.into_iter().partition(|test| {
                test.call.is_some() && test.directory.starts_with(self.project_dir.path())
            });
        ensure!(!ours.is_empty(), "the project has no Proctor tests in this configuration");
        refuse_foreign_fixtures(&ours, &others)?;
        if let Some(file) = self.files.iter().find(|file| !file.path().exists()) {
            bail!("FILES names {file}, which does not exist; build it, or correct the name");
        }

        let mut tests = BTreeMap::new();
        let mut enabled = Vec::new();
        for (test, call) in ours.iter().filter_map(|test| Some((test, test.call.as_ref()?))) {
            let loaded = spec::load(&Layout::of(&call.spec), call.config.as_deref())?;
            if !call.stop && !test.is_disabled() && !plan::is_disabled(&loaded.spec)? {
                enabled.push(loaded.clone());
            }
            tests.insert(&call.spec, loaded);
        }
        let places = Places::new(self, &enabled)?;
        let mut shipment = Shipment::new(&places, &enabled, &self.files)?;
        let mut specs = BTreeMap::new();
        for test in &enabled {
            relocate::demand_built(test, &places).with_context(|| cannot_move(&test.name))?;
            specs.insert(&test.layout.spec, relocated(test, &mut shipment)?);
        }
        for (&path, test) in &tests {
            let spec = specs.remove(path).unwrap_or_else(|| relocate::disabled(test));
            shipment.add_text(path, serde_json::to_string_pretty(&spec)? + "\n")?;
        }
        let discovers = |path: &PathBuf| {
            let spec = &tests[path].spec;
            spec.discover_cases.then(|| spec.case_tests.prefix.clone())
        };
        script::write(&ours, self.build_dir.path(), &discovers, &mut shipment)?;
        shipment.warnings.extend(severed(&ours, &others));
        let inventory = Inventory::of(&self.project, &shipment);
        let warnings = deliver::stage(&mut shipment, &inventory, stage, self.strip.path())?;
        deliver::make_room(&inventory, destination).map(|()| warnings)
    }
}

fn relocated(test: &Loaded, shipment: &mut Shipment) -> Result<serde_json::Value> {
    let spec = match test.spec.plain_fixtures.first() {
        Some(fixture) => Err(foreign_fixture(fixture)),
        None => Relocation::new(test, shipment).spec(),
    };
    spec.with_context(|| cannot_move(&test.name))
}

/// CTest takes a fixture that nothing sets up for one that is ready.
fn refuse_foreign_fixtures(ours: &[Registered], others: &[Registered]) -> Result<()> {
    let foreign: BTreeSet<Text> =
        others.iter().flat_map(|test| test.list("FIXTURES_SETUP")).collect();
    for test in ours.iter().filter(|test| !test.is_disabled()) {
        if let Some(fixture) = test.list("FIXTURES_REQUIRED").iter().find(|f| foreign.contains(f)) {
            return Err(foreign_fixture(fixture).context(cannot_move(&test.name)));
        }
    }
    Ok(())
}

/// The tests that are left out though an installed one runs after them, or is cleaned up by them.
fn severed(ours: &[Registered], others: &[Registered]) -> Vec<String> {
    let all = |property| ours.iter().flat_map(|test| test.list(property)).collect::<BTreeSet<_>>();
    let (earlier, fixtures) = (all("DEPENDS"), all("FIXTURES_REQUIRED"));
    let is_tied = |other: &&Registered| {
        earlier.contains(&other.name)
            || other.list("FIXTURES_CLEANUP").iter().any(|fixture| fixtures.contains(fixture))
    };
    let warning = |other: &Registered| {
        format!(
            "the test {} is not installed, though others rely on it; make it a Proctor test of this project",
            other.name
        )
    };
    others.iter().filter(is_tied).map(warning).collect()
}

fn foreign_fixture(fixture: &Text) -> anyhow::Error {
    anyhow::anyhow!(
        "its fixture {fixture} is set up by a test that is not installed; make that a Proctor test of this project"
    )
}

fn cannot_move(test: &Text) -> String {
    format!("the test {test} cannot be moved")
}
