//! A test with `RANKS`: the launcher's command line, and what each rank starts from.
//!
//! The lead process and each rank make their own plan from the same spec and the same shell. The
//! lead's leaves `<RANK>` standing, and launches `proctor rank` in place of the program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Filler, Invocation, Streams, command, scalar};
use crate::env::{self, Environment, Origin, Variables};
use crate::launcher::{mpi, slurm};
use crate::spec::{Form, Loaded, Spec, given};
use crate::supervise::sys;
use crate::text::Text;

pub const RANK: &str = "<RANK>";
const MOST_RANKS: u32 = 1_000_000;

/// Which process of a test a plan is for.
#[derive(Clone, Copy)]
pub enum Seat<'a> {
    /// The one that CTest started.
    Lead,
    /// `inherited` is what the launcher gave it.
    Rank { number: u32, inherited: &'a Variables },
}

impl Seat<'_> {
    /// What the program gets in this seat.
    pub(super) fn variables(self, environment: &mut Environment) -> Variables {
        let Self::Rank { number, inherited } = self else { return environment.variables() };
        environment.impose("PROCTOR_RANK", Some(Text::new(number.to_string())));
        rank_variables(environment, inherited)
    }
}

/// The lead's view of the ranks.
#[derive(Debug)]
pub struct Job {
    pub ranks: u32,
    pub every_rank: bool,
    pub library: Option<mpi::Library>,
    /// How many of the invocation's words are the MPI launcher's.
    pub launcher_words: usize,
    /// Each rank's, with `<RANK>` still in them.
    pub streams: Streams,
}

pub fn ranks(spec: &Spec) -> Result<Option<u32>> {
    let count = |text: &Text| {
        let count = text.lossy().parse().ok().filter(|count| (1..=MOST_RANKS).contains(count));
        count.ok_or_else(|| "a whole number from 1 to 1,000,000".into())
    };
    let ranks = scalar("RANKS", &spec.ranks, count)?;
    ensure!(ranks.is_some() || !spec.every_rank, "EVERY_RANK needs RANKS");
    ensure!(ranks.is_none() || spec.form()? == Form::Command, "RANKS needs a COMMAND");
    Ok(ranks)
}

pub fn holds_rank(text: &Text) -> bool {
    memchr::memmem::find(text.bytes(), RANK.as_bytes()).is_some()
}

/// Each rank's own form of a path, or the one path that they share.
pub fn spread(path: PathBuf, ranks: Option<u32>) -> Vec<(Option<u32>, PathBuf)> {
    let text = Text::new(&path);
    let own = |rank: u32| {
        (Some(rank), text.replace(RANK.as_bytes(), rank.to_string().as_bytes()).0.into())
    };
    match ranks.filter(|_| holds_rank(&text)) {
        Some(ranks) => (0..ranks).map(own).collect(),
        None => vec![(None, path)],
    }
}

/// `first` is what rank 0 will run.
pub(super) fn launch(
    test: &Loaded,
    ranks: u32,
    first: Invocation,
    command: Vec<Text>,
    streams: Streams,
    filler: &mut Filler,
) -> Result<(Invocation, Job)> {
    let spec = &test.spec;
    let name = given(&spec.mpiexec).cloned().unwrap_or_else(|| "mpiexec".into());
    let environment = &mut filler.environment;
    let launcher = command::find_program(&name, &[], &environment.variables())
        .context("cannot find the MPI launcher")?;
    let library = mpi::Library::of(
        &first.program,
        environment.get("LD_LIBRARY_PATH"),
        &first.launch.directory,
    );
    mpi::apply_defaults(environment, &spec.mpiexec_preflags);
    if launcher.ends_with("srun") {
        slurm::apply_defaults(environment, &launcher, ranks, library);
    }
    let mut variables = environment.variables();
    variables.retain(|name, value| {
        name.0 != "LD_PRELOAD" && !mpi::is_per_rank(name) && !holds_rank(value)
    });

    let flag = if spec.mpiexec_numproc_flag.is_empty() {
        vec!["-n".into()]
    } else {
        spec.mpiexec_numproc_flag.clone()
    };
    let front = [
        vec![Text::new(launcher)],
        flag,
        vec![Text::new(ranks.to_string())],
        filler.all(&spec.mpiexec_preflags)?,
    ]
    .concat();
    let mut proctor =
        vec![Text::new(sys::own_executable()?), "rank".into(), Text::new(&test.layout.spec)];
    proctor.extend(test.config.iter().map(|config| Text::new(format!("--config={config}"))));
    let directory = if holds_rank(&Text::new(&filler.directory)) {
        &test.binary_dir
    } else {
        &filler.directory
    };
    let launch =
        command::launch([&front[..], &proctor].concat(), variables, Path::to_owned(directory))?;

    let launcher_words = front.len();
    let words = [front, filler.all(&spec.launcher)?, command].concat();
    Ok((
        Invocation { words, launch, ..first },
        Job { ranks, every_rank: spec.every_rank, library, launcher_words, streams },
    ))
}

/// A rank's variables: the test's, over the launcher's, over the lead's shell. So ranks on other
/// hosts see what local ones do, and still get what their launcher sets for them alone.
fn rank_variables(environment: &Environment, inherited: &Variables) -> Variables {
    let mut variables = environment.variables();
    variables.retain(|name, _| !mpi::is_per_rank(name));
    variables.extend(inherited.clone());
    for (name, variable) in environment.touched() {
        let only_read = variable.origin.is_none()
            || variable.origin == Some(Origin::User) && variable.overrides.is_empty();
        match &variable.value {
            _ if only_read && variable.ignored.is_none() => None,
            Some(ours) if env::is_search_path(name) => variables.insert(
                name.clone(),
                env::search_path([ours].into_iter().chain(inherited.get(name))),
            ),
            Some(ours) => variables.insert(name.clone(), ours.clone()),
            None => variables.remove(name),
        };
    }
    variables
}
