//! Rewrites one test's spec for its new place, and ships what it names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::places::{DELIMITERS, Places};
use super::shipment::Shipment;
use crate::files;
use crate::listfile::is_binary_dir;
use crate::spec::{self, Loaded, Spec, given};
use crate::supervise::sys;
use crate::text::Text;

/// What a value is to its test.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The files that it names have to be there.
    Input,
    /// Only the directories that it names have to be.
    Place,
    /// As [`Self::Input`], for a directory that Python imports from.
    Modules,
}

pub struct Relocation<'a, 'p> {
    test: &'a Loaded,
    shipment: &'a mut Shipment<'p>,
}

impl<'a, 'p> Relocation<'a, 'p> {
    pub fn new(test: &'a Loaded, shipment: &'a mut Shipment<'p>) -> Self {
        Self { test, shipment }
    }

    pub fn spec(mut self) -> Result<Value> {
        let (test, places) = (self.test, self.shipment.places);
        let home = places
            .tree_of(&test.layout.home)
            .filter(|tree| tree.is_build)
            .and_then(|_| places.installed(&test.layout.home))
            .with_context(|| {
                format!("{} lies outside the build tree", test.binary_dir.display())
            })?;
        let mut spec: Map<String, Value> = serde_json::from_str(&test.json)?;
        self.members(&mut spec, Some(&test.binary_dir))?;
        spec.insert("root".into(), home.iter().map(|_| "..").collect::<Vec<_>>().join("/").into());
        Ok(spec.into())
    }

    /// For a test, a step, a preset or the like. Relative paths start at `working`, if that is known.
    fn members(&mut self, object: &mut Map<String, Value>, working: Option<&Path>) -> Result<()> {
        // The test machine is the one that the programs were built for.
        object.retain(|key, _| key != "values" && key != "emulator");
        let own = object.get("working_directory").map(Text::deserialize).transpose()?;
        let working = match given(&own) {
            Some(named) if named.bytes().contains(&b'<') => None,
            Some(named) => Some(files::normalize(&self.test.binary_dir.join(named.path()))),
            None => working.map(Path::to_owned),
        };
        for (key, value) in object {
            let values = match value {
                Value::Array(items) => &mut items[..],
                value => std::slice::from_mut(value),
            };
            for (index, value) in values.iter_mut().enumerate() {
                match value {
                    Value::Object(inner) if !inner.contains_key("bytes") => {
                        self.members(inner, working.as_deref())?;
                    }
                    Value::String(_) | Value::Object(_) => {
                        let text = Text::deserialize(&*value)?;
                        let pieces = self.value(key, index, text, working.as_deref());
                        *value = spec::rooted(
                            &pieces.with_context(|| format!("in {}", key.to_uppercase()))?,
                        );
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn value(
        &mut self,
        key: &str,
        index: usize,
        text: Text,
        working: Option<&Path>,
    ) -> Result<Vec<Text>> {
        let (test, places) = (self.test, self.shipment.places);
        let from = |directory: &Path| match text.bytes() {
            [] | [b'<' | b'$', ..] => text.clone(),
            _ => Text::new(directory.join(text.path())),
        };
        let (text, role) = match (key, index) {
            ("name" | "validates" | "prefix" | "fixtures_setup" | "fixtures_required", _) => {
                return Ok(vec![text]);
            }
            _ if key.ends_with("_expression") || key == "wait_for_output" => {
                if let Some(tree) = places.held_in(text.bytes(), |_| true) {
                    bail!("a pattern holds {}; match only the end of the path", tree.display());
                }
                return Ok(vec![text]);
            }
            ("mpiexec" | "launcher" | "test_launcher", 0) if is_outsider(places, &text) => {
                return Ok(vec![Text::new(text.path().file_name().unwrap_or_default())]);
            }
            ("python", _) => {
                if test.spec.test_paths.is_empty() {
                    self.shipment.add_pytest_surroundings(&test.source_dir)?;
                    self.shipment.add(&test.source_dir, Role::Modules)?;
                }
                return Ok(vec!["python3".into()]);
            }
            ("test_paths", _) | ("compare", 1) => (from(&test.source_dir), Role::Input),
            ("python_path", _) => (from(&test.source_dir), Role::Modules),
            ("working_directory", _) => {
                let directory = from(&test.binary_dir);
                let role = if is_binary_dir(directory.path()) { Role::Place } else { Role::Input };
                (directory, role)
            }
            ("build_dir" | "binary_dir" | "source_dir" | "producers" | "properties", _)
            | ("outputs" | "stdout_file" | "stderr_file" | "wait_for_file", _)
            | ("compare", 0) => (text, Role::Place),
            _ => (text, Role::Input),
        };
        if let Some(name) = name_on_path(places, &text) {
            return Ok(vec![name]);
        }
        let runs_pytest = || test.spec.command.iter().any(|word| word.path().ends_with("pytest"));
        if key == "test_paths" || key == "command" && runs_pytest() {
            self.shipment.add_pytest_surroundings(text.path())?;
        }
        if key == "command" && index == 0 {
            self.relative_paths(&text, &test.binary_dir, role)?;
        }
        working.map_or(Ok(()), |working| self.relative_paths(&text, working, role))?;
        pieces(&text, role, self.shipment)
    }

    /// They stay as they are, so they must not leave their tree.
    fn relative_paths(&mut self, text: &Text, start: &Path, role: Role) -> Result<()> {
        let places = self.shipment.places;
        let value = text.split_assignment().map(|(_, value)| value);
        let words = text.entries(DELIMITERS).chain([text.clone()]).chain(value);
        // By itself `..` is as likely to be a pattern.
        for word in
            words.filter(|word| !word.is_empty() && word.0 != ".." && word.path().is_relative())
        {
            let path = files::normalize(&start.join(word.path()));
            if places.tree_of(&path) != places.tree_of(start) {
                ensure!(
                    !path.exists(),
                    "its {word} leads out of {} to {}; give that as an absolute path",
                    start.display(),
                    path.display()
                );
            } else if places.tree_of(start).is_some() {
                self.shipment.add_if_meant(&path, role)?;
            }
        }
        let is_glob = |word: &&str| {
            word.contains(['*', '?', '['])
                && word.contains(char::is_alphanumeric)
                && !word.starts_with(['/', '<'])
        };
        let text = with_wildcards(text.bytes());
        let mut globs = text.split(ends_word).filter(is_glob);
        globs.try_for_each(|glob| self.shipment.add_matches(&start.join(""), glob, role))
    }
}

/// The text as the pieces between which the installed tests' root belongs.
pub fn pieces(text: &Text, role: Role, shipment: &mut Shipment) -> Result<Vec<Text>> {
    let (places, bytes) = (shipment.places, text.bytes());
    let (mut pieces, mut piece, mut done) = (Vec::new(), Vec::new(), 0);
    for mention in places.mentions(bytes) {
        let written = &bytes[mention.span.clone()];
        piece.extend(&bytes[done..mention.span.start]);
        if let Some(installed) = places.installed(&mention.path) {
            let rest = with_wildcards(&bytes[mention.span.end..]);
            let tail = rest.trim_start_matches(['"', '\'']).split(ends_word).next();
            match tail.filter(|tail| tail.trim_start_matches('/').starts_with(['*', '?', '['])) {
                Some(tail) => {
                    shipment.add_matches(Text::from_bytes(written).path(), tail, role)?;
                    shipment.add(&mention.path, Role::Place)?;
                }
                None => shipment.add(&mention.path, role)?,
            }
            pieces.push(Text::from_bytes(std::mem::take(&mut piece)));
            piece
                .extend(installed.iter().flat_map(|name| [b"/", name.as_encoded_bytes()].concat()));
            piece.extend(written.ends_with(b"/").then_some(b'/'));
        } else {
            // An entry that is missing there is passed over.
            if !bytes.starts_with(b"PATH=") {
                places.check_outsider(&mention.path)?;
            }
            // One that goes by way of a tree would lead nowhere once that is gone.
            let detours = places.tree_of(Text::from_bytes(written).path()).is_some();
            piece.extend(if detours {
                mention.path.as_os_str().as_encoded_bytes()
            } else {
                written
            });
        }
        done = mention.span.end;
    }
    piece.extend(&bytes[done..]);
    pieces.push(Text::from_bytes(piece));
    match pieces.iter().find_map(|piece| places.held_in(piece.bytes(), |_| true)) {
        Some(tree) => bail!("{} stands in \"{text}\" where no path can start", tree.display()),
        None => Ok(pieces),
    }
}

/// With `*` for each placeholder that may be part of a file's name.
fn with_wildcards(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("<RANK>", "*");
    let mut parts = text.split("<ENV:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| done + "*" + part.split_once('>').map_or(part, |(_, rest)| rest))
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || "'\"=:;,|&()".contains(character)
}

fn is_outsider(places: &Places, text: &Text) -> bool {
    text.path().is_absolute() && places.tree_of(text.path()).is_none()
}

/// For the tools that each machine has in a place of its own. A project's own build of one is not that.
fn name_on_path(places: &Places, text: &Text) -> Option<Text> {
    let name = text.path().file_name()?.to_str()?;
    let is_proctor = |own: PathBuf| text.path().is_absolute() && files::resolve(text.path()) == own;
    match name.split('.').next()? {
        "proctor" if sys::own_executable().is_ok_and(is_proctor) => Some("proctor".into()),
        _ if !is_outsider(places, text) || !files::is_executable(text.path()) => None,
        "python" | "python3" => Some("python3".into()),
        "cmake" | "ctest" | "mpiexec" | "mpirun" | "srun" => Some(name.into()),
        _ => None,
    }
}

/// A program that is not there may yet be made by a step or a producer, or be a reason to skip.
pub fn demand_built(test: &Loaded, places: &Places) -> Result<()> {
    let Spec { steps, producers, skip_unless_exists, command, .. } = &test.spec;
    if steps.iter().any(|step| step.before)
        || !producers.is_empty()
        || !skip_unless_exists.is_empty()
    {
        return Ok(());
    }
    let preloads = test.spec.layers().flat_map(|layer| &layer.preload);
    for file in command.first().into_iter().chain(preloads) {
        ensure!(
            places.tree_of(file.path()).is_none()
                || file.lossy().contains(['<', ':'])
                || file.path().exists(),
            "{file} does not exist; build it before installing"
        );
    }
    Ok(())
}

/// All that the consumers of a disabled test ask of it.
pub fn disabled(test: &Loaded) -> Value {
    json!({
        "version": spec::VERSION,
        "name": test.name,
        "service": test.spec.service,
        "fixtures_setup": test.spec.fixtures_setup,
        "disabled": true,
    })
}
