//! Which cases there are, and the script that registers them with CTest.
//!
//! CTest asks each time it reads its tests, so the list is never older than the files. pytest runs
//! only when something that it read has changed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::record::{Record, Stamp};
use crate::spec::{CaseTests, Errand, Layout, Loaded};
use crate::text::Text;
use crate::validate::events::{Case, Outcome, Session};
use crate::{files, listfile};

#[derive(Default, Serialize, Deserialize)]
pub struct Registry {
    /// Empty if collection failed, which is never remembered.
    pub(in crate::validate) cases: Vec<Case>,
    sources: Vec<Stamp>,
    /// The files that would have been read, had they been there.
    absent: Vec<Text>,
    /// The variables that the test reads, and a digest of the spec and the shell's values for them.
    variables: Vec<String>,
    digest: String,
}

fn digest(test: &Loaded, variables: &[String]) -> String {
    let values: Vec<_> = variables.iter().map(std::env::var_os).collect();
    format!("{:x}", xxhash_rust::xxh3::xxh3_128(format!("{} {values:?}", test.digest).as_bytes()))
}

impl Registry {
    pub(super) fn read(layout: &Layout) -> Option<Self> {
        serde_json::from_slice(&fs::read(layout.registry()).ok()?).ok()
    }

    fn write(&self, layout: &Layout) -> Result<()> {
        Ok(files::write_atomically(&layout.registry(), &serde_json::to_vec(self)?)?)
    }

    /// The cases stay: under `--repeat`, they are still the ones that CTest knows.
    pub(super) fn expire(layout: &Layout) {
        if let Some(registry) = Self::read(layout) {
            _ = Self { digest: String::new(), ..registry }.write(layout);
        }
    }

    /// `collect` runs the test with [`Errand::Collect`].
    pub fn refresh(test: &Loaded, collect: impl FnOnce() -> Result<()>) -> Result<Self> {
        let is_current = |old: &Self| {
            old.digest == digest(test, &old.variables)
                && old.sources.iter().all(Stamp::is_current)
                && !old.absent.iter().any(|path| path.path().exists())
        };
        if let Some(current) = Self::read(&test.layout).filter(is_current) {
            return Ok(current);
        }
        let place = test.layout.on(&Errand::Collect);
        files::remove_file(&place.events())?;
        collect()?;
        let session = Session::read(&place.events()).unwrap_or_default();
        let mut registry = Self::default();
        if let Some(record) = Record::read(&place.record())?
            && session.finished
            && session.lines(Outcome::Uncollectable).is_empty()
            && !session.known().is_empty()
        {
            registry.cases = session.known().into_iter().cloned().collect();
            let sources = session.sources.iter().filter_map(|path| Stamp::of(path.path()));
            registry.sources = sources.chain(record.inputs).collect();
            registry.absent =
                session.sources.iter().filter(|path| !path.path().exists()).cloned().collect();
            registry.variables = record.environment.into_keys().collect();
            registry.digest = digest(test, &registry.variables);
        }
        registry.write(&test.layout)?;
        Ok(registry)
    }

    /// With no case known, one test stands for all, so that selecting them cannot find nothing.
    pub fn script(&self, test: &Loaded, proctor: &Path) -> Vec<u8> {
        let CaseTests { prefix, properties, .. } = &test.spec.case_tests;
        let named = names(&self.cases, &test.spec.case_tests)
            .into_iter()
            .map(|name| Text::join([prefix.clone(), Text::new(name)], "."));
        let mut tests: Vec<(Text, &str)> =
            named.zip(self.cases.iter().map(|case| case.key.as_str())).collect();
        if tests.is_empty() {
            tests.push((prefix.clone(), Errand::ALL_CASES));
        }
        let mut run = vec![Text::new(proctor), "run".into(), Text::new(&test.layout.spec)];
        run.extend(test.config.iter().map(|config| Text::new(format!("--config={config}"))));

        let mut script = Vec::new();
        for (name, key) in &tests {
            call(
                &mut script,
                "add_test",
                [name].into_iter().chain(&run).chain([&Text::new(format!("--case={key}"))]),
            );
        }
        let keyword = Text::new("PROPERTIES");
        let given = properties.chunks_exact(2).filter(|pair| !pair[1].is_empty()).flatten();
        call(
            &mut script,
            "set_tests_properties",
            tests.iter().map(|(name, _)| name).chain([&keyword]).chain(given),
        );
        script
    }
}

fn call<'a>(script: &mut Vec<u8>, command: &str, arguments: impl Iterator<Item = &'a Text>) {
    script.extend(command.bytes().chain([b'(']));
    for argument in arguments {
        script.extend(listfile::quote(std::slice::from_ref(argument), ""));
        script.push(b' ');
    }
    script.extend(b")\n");
}

/// `dir/file.py::Class::test[x]` is `Class.test[x]`, after `dir.file.` where that tells two apart.
fn names(cases: &[Case], style: &CaseTests) -> Vec<String> {
    let parts = |case: &Case| {
        let (file, rest) = case.id.split_once("::").unwrap_or((&case.id, ""));
        let (function, parameters) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        let bare = parameters
            .strip_prefix('[')
            .and_then(|inside| inside.strip_suffix(']'))
            .filter(|_| style.strip_param_brackets);
        let parameters = bare.map_or(parameters.into(), |bare| format!(".{bare}"));
        (
            file.trim_start_matches("../").trim_end_matches(".py").replace('/', "."),
            function.replace("::", ".") + &parameters,
        )
    };
    let parts: Vec<(String, String)> = cases.iter().map(parts).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    parts.iter().for_each(|(_, short)| *uses.entry(short).or_default() += 1);

    let mut taken = HashSet::new();
    let name = |((file, short), case): (&(String, String), &Case)| {
        let name = match short.as_str() {
            "" => file.clone(),
            _ if style.include_file_path || uses[short.as_str()] > 1 => format!("{file}.{short}"),
            _ => short.clone(),
        };
        if taken.insert(name.clone()) { name } else { format!("{name}.{}", case.key) }
    };
    parts.iter().zip(cases).map(name).collect()
}
