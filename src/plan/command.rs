//! The command line: launcher, wrapper, emulator and program, and where the preload goes in.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Filler;
use crate::env::Variables;
use crate::files::{self, Missing};
use crate::preload::{self, Library, Runtime, Source};
use crate::spec::{Loaded, given};
use crate::supervise::{Launch, sys};
use crate::text::{Text, shell_words};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Who is to look on as the program runs.
#[derive(Clone, Copy)]
pub enum Watcher<'a> {
    None,
    /// A debugger's command line, to start the program under.
    Debugger(&'a [Text]),
    /// The program waits for a debugger to attach, and says so in this file.
    Awaited(&'a Path),
}

/// gdb and its relatives, such as rocgdb and cuda-gdb.
pub fn is_gdb(debugger: &[Text]) -> bool {
    debugger
        .first()
        .and_then(|program| program.path().file_name())
        .is_some_and(|name| name.to_string_lossy().contains("gdb"))
}

#[derive(Debug)]
pub struct Invocation {
    /// The command line as a person would type it.
    pub words: Vec<Text>,
    /// The test's own program, behind any launcher, wrapper or emulator.
    pub program: PathBuf,
    /// How many of the words are the launcher's.
    pub launcher_words: usize,
    pub preload: Vec<Library>,
    pub preload_variable: Text,
    pub launch: Launch,
}

impl Invocation {
    pub(super) fn new(
        test: &Loaded,
        command: Vec<Text>,
        wrapper: &[Text],
        (watcher, stdin): (Watcher, &Path),
        mut variables: Variables,
        filler: &mut Filler,
    ) -> Result<Self> {
        let spec = &test.spec;
        ensure!(
            command.first().is_some_and(|program| !program.is_empty()),
            r#"there is no program to run; give a COMMAND, or in a spec "command": ["program", "argument"]"#
        );
        let directory = filler.directory.clone();
        let locate = |mut words: Vec<Text>, variables: &Variables| {
            let Some(first) = words.first_mut() else { return anyhow::Ok((PathBuf::new(), words)) };
            let found = find_program(first, &[&directory, &test.binary_dir], variables)?;
            // The name stays as written only if whoever starts it would find the same file.
            if find_program(first, &[], variables).ok().as_ref() != Some(&found) {
                *first = Text::new(&found);
            }
            Ok((found, words))
        };
        let (program, command) = locate(command, &variables)?;
        let (_, emulator) = locate(spec.emulator.clone(), &variables)?;
        let (_, wrapper) = locate(wrapper.to_vec(), &variables)?;
        let (_, test_launcher) = locate(spec.test_launcher.clone(), &variables)?;
        let mut launcher = filler.all(&spec.launcher)?;
        if launcher.iter().all(Text::is_empty) {
            launcher.clear();
        }
        let launcher = [locate(launcher, &variables)?.1, test_launcher].concat();
        let inner = [wrapper, emulator, command].concat();

        let variable = spec.layers().rev().find_map(|layer| given(&layer.preload_variable));
        let variable = variable.filter(|name| name.0 != "LD_PRELOAD");
        let preload = chain(test, filler, &program, variable.is_none())?;
        variables.remove(&Text::new("LD_PRELOAD"));
        let preload_variable = variable.cloned().unwrap_or_else(|| "LD_PRELOAD".into());
        let paths = || preload.iter().map(|library| &library.path);
        let handover = |options: &[Text]| {
            let mut words = vec![
                Text::new(sys::own_executable()?),
                "exec".into(),
                "--variable".into(),
                preload_variable.clone(),
            ];
            words.extend(paths().flat_map(|path| ["--preload".into(), path.clone()]));
            anyhow::Ok([&words, options, &["--".into()]].concat())
        };
        let between = match watcher {
            Watcher::Awaited(file) => handover(&["--await-debugger".into(), Text::new(file)])?,
            // gdb gives this line to a shell, in front of the program.
            Watcher::Debugger(gdb) if is_gdb(gdb) => {
                let input = if stdin.ends_with("dev/null") {
                    String::new()
                } else {
                    format!("<{} ", Text::new(stdin).quoted())
                };
                let setting =
                    Text::new(format!("set exec-wrapper {input}{}", shell_words(&handover(&[])?)));
                [&gdb[..1], &["-iex".into(), setting], &gdb[1..], &["--args".into()]].concat()
            }
            Watcher::None if !preload.is_empty() && !launcher.is_empty() => handover(&[])?,
            _ => {
                if !preload.is_empty() {
                    variables.insert(preload_variable.clone(), preload::ld_preload(paths())?);
                }
                if let Watcher::Debugger(other) = watcher { other.to_vec() } else { Vec::new() }
            }
        };

        let launch = launch([&launcher[..], &between, &inner].concat(), variables, directory)?;
        Ok(Self {
            launcher_words: launcher.len(),
            words: [launcher, inner].concat(),
            program,
            preload,
            preload_variable,
            launch,
        })
    }

    /// Stands in during a rehearsal. It is shown, and never launched.
    pub(super) fn unlocated(words: Vec<Text>, directory: PathBuf) -> Self {
        let launch = Launch {
            program: PathBuf::new(),
            arguments: Vec::new(),
            variables: Variables::new(),
            directory,
        };
        Self {
            words,
            program: PathBuf::new(),
            launcher_words: 0,
            preload: Vec::new(),
            preload_variable: Text::default(),
            launch,
        }
    }

    pub fn is_preloaded(&self) -> bool {
        !self.preload.is_empty()
    }
}

/// Sanitizer runtime, presets, test, shell.
fn chain(test: &Loaded, filler: &mut Filler, program: &Path, direct: bool) -> Result<Vec<Library>> {
    let spec = &test.spec;
    let directory = filler.directory.clone();
    // A colon joins two libraries, unless it is part of one's name.
    let split = |entry: &Text| {
        if directory.join(entry.path()).is_file() {
            vec![entry.clone()]
        } else {
            entry.entries(b":").collect()
        }
    };
    let mut libraries = Vec::new();
    let presets = spec.presets.iter().map(|preset| (preset, Source::Base));
    for (layer, origin) in presets.chain([(&spec.layer, Source::Test)]) {
        let paths = filler.all(&layer.preload)?;
        libraries.extend(paths.iter().flat_map(split).map(|path| Library { path, origin }));
    }
    if let Some(shell) = filler.environment.get("LD_PRELOAD") {
        libraries.extend(shell.entries(b": ").map(|path| Library { path, origin: Source::User }));
    }
    let runtime = match spec.sanitizer_preload.iter().flat_map(split).collect::<Vec<_>>() {
        _ if spec.layers().any(|layer| layer.no_sanitizer_preload) => Runtime::None,
        given if given.is_empty() => Runtime::Detect,
        given => Runtime::Given(given),
    };
    preload::chain(
        &preload::Request {
            libraries,
            runtime,
            program,
            program_loads_chain: direct,
            directory: &directory,
            library_path: filler.environment.get("LD_LIBRARY_PATH"),
            lenient: spec.ctest_verdict,
        },
        &mut filler.warnings,
    )
}

/// As CTest does: in `directories` first, and then, if it is a bare name, on `PATH`.
pub fn find_program(name: &Text, directories: &[&Path], variables: &Variables) -> Result<PathBuf> {
    let is_bare = !name.bytes().contains(&b'/');
    let path = variables.get(&Text::new("PATH")).cloned().unwrap_or_else(|| DEFAULT_PATH.into());
    let on_path =
        path.entries(b":").filter(|_| is_bare).map(|entry| entry.path().join(name.path()));
    let nearby = directories.iter().map(|directory| directory.join(name.path()));
    let itself = Some(name.path().to_owned()).filter(|path| path.is_absolute());
    let candidates: Vec<PathBuf> = itself.into_iter().chain(nearby).chain(on_path).collect();
    if let Some(found) = candidates.iter().find(|candidate| files::is_executable(candidate)) {
        return Ok(std::path::absolute(found)?);
    }
    match (candidates.iter().find(|candidate| candidate.is_file()), candidates.first()) {
        (Some(file), _) => {
            bail!("program {} is not executable; run chmod +x on it", file.display())
        }
        (None, Some(path)) if !is_bare && path.is_dir() => {
            bail!("program {} is a directory", path.display())
        }
        (None, Some(path)) if !is_bare => bail!(Missing { what: "program", path: path.clone() }),
        _ => bail!("program {} is not an executable target and is not on PATH", name.quoted()),
    }
}

/// Turns a command line into the arguments of `execve`.
pub fn launch(
    mut arguments: Vec<Text>,
    variables: Variables,
    directory: PathBuf,
) -> Result<Launch> {
    let Some(name) = arguments.first() else { bail!("there is no program to run") };
    let nearby: &[&Path] = if name.bytes().contains(&b'/') { &[&directory] } else { &[] };
    let mut program = find_program(name, nearby, &variables)?;
    if is_bare_script(&program) {
        arguments.splice(0..1, ["sh".into(), Text::new(&program)]);
        program = "/bin/sh".into();
    }
    Ok(Launch { program, arguments, variables, directory })
}

/// Text with no `#!`, which CTest runs with `sh`. An empty file or a foreign binary is not one.
fn is_bare_script(program: &Path) -> bool {
    let mut start = Vec::with_capacity(128);
    let read = File::open(program).and_then(|file| file.take(128).read_to_end(&mut start));
    let has_magic =
        [&b"#!"[..], b"\x7fELF", b"\xef\xbb\xbf#!"].iter().any(|magic| start.starts_with(magic));
    read.is_ok_and(|length| length > 0) && !has_magic && !start.contains(&0)
}
