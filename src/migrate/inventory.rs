//! A project's tests, and the calls that set or read their properties.

use std::collections::HashMap;

use super::project::{Project, Site};
use super::value::{NameIndex, Values};
use super::variables::Variables;
use crate::keywords::Function;
use crate::listfile::{self, Argument, DeclaredTest, TestSetting};

pub struct Test<'d> {
    pub site: Site,
    pub declared: DeclaredTest<'d>,
    pub names: Values,
    /// The property calls that may be about it: those in other files, and then its own file's.
    pub references: Vec<Reference<'d>>,
}

pub struct Reference<'d> {
    pub site: Site,
    /// The argument that surely names this test and no other, if there is one.
    pub name: Option<&'d Argument<'d>>,
}

pub struct Inventory<'d> {
    pub tests: Vec<Test<'d>>,
    by_name: NameIndex<usize>,
    /// What each property call sets, if that is clear.
    settings: HashMap<Site, Vec<TestSetting<'d>>>,
}

impl<'d> Inventory<'d> {
    pub fn new(project: &Project<'d>, variables: &Variables<'_, 'd>) -> Self {
        let mut inventory =
            Self { tests: Vec::new(), by_name: NameIndex::default(), settings: HashMap::new() };
        // The latest test by its name as written, and the names that are not surely that test's.
        let (mut latest, mut unsure) = (HashMap::new(), Vec::new());
        for site in project.sites() {
            let command = project.command(site);
            if let Some(declared) = listfile::added_test(command) {
                let (index, names) = (inventory.tests.len(), variables.values(declared.name, site));
                // The other functions add a test whose name differs from their first argument.
                if ["add_test", Function::Execute.command()].contains(&command.name.as_str()) {
                    latest.insert(declared.name.inside, index);
                    inventory.by_name.insert(&names, index);
                }
                inventory.tests.push(Test { site, declared, names, references: Vec::new() });
                continue;
            }
            let (names, settings) = listfile::settings(command);
            inventory.settings.extend(settings.map(|settings| (site, settings)));
            let is_remote = !names.is_empty()
                && command.arguments.iter().any(|word| word.inside == b"DIRECTORY");
            for name in names {
                let test = latest.get(name.inside).map(|&index| &mut inventory.tests[index]);
                match test.filter(|test| {
                    !is_remote
                        && project.dominates(test.site, site)
                        && !variables.flow.may_change(name, test.site, site)
                }) {
                    Some(test) => test.references.push(Reference { site, name: Some(name) }),
                    None => unsure.push((site, name, is_remote)),
                }
            }
        }
        for (site, name, is_remote) in unsure {
            for index in inventory.by_name.matching(&variables.words(name, site)) {
                let test = &mut inventory.tests[index];
                let is_near = || project.may_share_directory(test.site, site);
                if (is_remote || is_near()) && project.may_run_after(test.site, site) {
                    test.references.push(Reference { site, name: None });
                }
            }
        }
        for Test { site, references, .. } in &mut inventory.tests {
            references.sort_by_key(|it| (it.site.file == site.file, it.site));
        }
        inventory
    }

    /// None if the call reads a property back, or has a form that is not understood.
    pub fn settings(&self, call: Site) -> Option<&[TestSetting<'d>]> {
        self.settings.get(&call).map(Vec::as_slice)
    }

    /// All that may be set on the test, by its own call or by others.
    pub fn all_settings<'i>(
        &'i self,
        test: &'i Test<'d>,
    ) -> impl Iterator<Item = (&'i TestSetting<'d>, Site)> {
        let own = test.declared.settings.iter().map(|setting| (setting, test.site));
        own.chain(test.references.iter().flat_map(|&Reference { site, .. }| {
            self.settings(site).into_iter().flatten().map(move |setting| (setting, site))
        }))
    }

    /// The other tests that get one of its names, as far as those are known in full.
    pub fn namesakes<'i>(&'i self, test: &'i Test<'d>) -> impl Iterator<Item = &'i Test<'d>> {
        let indices = test.names.iter().flat_map(|name| self.by_name.named(name));
        indices.map(|&index| &self.tests[index]).filter(|other| other.site != test.site)
    }
}
