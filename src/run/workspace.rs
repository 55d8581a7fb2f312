//! The files around a run: staged before it, cleared for it, and taken stock of after it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::producers::Supply;
use crate::files;
use crate::plan::{Output, Place, Plan};
use crate::record::{RankRecord, Stamp};
use crate::spec::Loaded;
use crate::text::Text;
use crate::verdict::{self, Leftovers};

pub fn make_home(test: &Loaded) -> Result<()> {
    let home = &test.layout.home;
    // A spec typed by hand may lie anywhere; its directory is then Proctor's own creation.
    let tree = if home.starts_with(&test.build_dir) {
        test.build_dir.clone()
    } else {
        test.layout.beside_spec(None)
    };
    ensure!(
        files::resolve(home).starts_with(files::resolve(&tree)),
        "{} leads out of the build tree through a link, and Proctor deletes nothing there; remove the link",
        home.display()
    );
    fs::create_dir_all(home).with_context(|| format!("cannot create {}", home.display()))
}

/// CMake staged these too, but an edit since then must count without a build in between.
pub fn stage_copies(test: &Loaded) -> Result<()> {
    for copy in &test.spec.copy {
        let (from, to) =
            (test.source_dir.join(copy.from.path()), test.binary_dir.join(copy.to.path()));
        ensure!(
            files::resolve_entry(&to).starts_with(files::resolve(&test.build_dir)),
            "the copy {} is or leads outside the build tree",
            to.display()
        );
        stage(&from, &to)
            .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
    }
    Ok(())
}

fn stage(from: &Path, to: &Path) -> io::Result<()> {
    let source = fs::metadata(from)?;
    let alike = fs::metadata(to)
        .is_ok_and(|copy| (copy.len(), copy.permissions()) == (source.len(), source.permissions()));
    if alike && files::first_difference(File::open(from)?, File::open(to)?)?.is_none() {
        return Ok(());
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    files::replace_with(to, |draft| fs::copy(from, draft).map(drop))
}

/// Empties the test's own output directory and removes its declared outputs.
pub fn clear(test: &Loaded, plan: &Plan, supply: &Supply) -> Result<()> {
    let own = test.layout.output_dir();
    if test.spec.validates.is_none() && !is_as_new(&own) {
        files::remove_tree(&own)
            .and_then(|()| fs::create_dir(&own))
            .with_context(|| format!("cannot empty {}", own.display()))?;
    }
    remove_outputs(test, plan, supply)
}

/// Making a directory costs more than all else that a run writes.
fn is_as_new(directory: &Path) -> bool {
    let mode = |path: &Path| path.symlink_metadata().ok().map(|entry| entry.mode());
    mode(directory) == directory.parent().and_then(mode)
        && fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_none())
}

pub fn remove_outputs(test: &Loaded, plan: &Plan, supply: &Supply) -> Result<()> {
    let mut listing = None;
    let doomed: Vec<PathBuf> =
        plan.outputs.iter().flat_map(|output| output.place.entries_in(&mut listing)).collect();
    let streams: Vec<&PathBuf> = plan.streams.stdout.iter().chain(&plan.streams.stderr).collect();
    if doomed.is_empty() && streams.is_empty() {
        return Ok(());
    }
    let log = test.layout.log();
    let copies = test.spec.copy.iter().map(|copy| test.binary_dir.join(copy.to.path()));
    let preloads = plan.invocation.preload.iter().map(|library| library.path.path());
    let products = supply.outputs().filter(|_| test.spec.validates.is_some());
    let needed = [&*plan.invocation.program, &plan.streams.stdin, &test.layout.spec, &log]
        .into_iter()
        .chain(preloads)
        .chain(products);
    let needed: BTreeSet<PathBuf> =
        needed.map(Path::to_owned).chain(copies).map(|p| files::resolve_entry(&p)).collect();
    for stream in streams.into_iter().filter(|stream| stream.is_file() || **stream == log) {
        let shown = stream.display();
        ensure!(
            !needed.contains(&files::resolve(stream)),
            "{shown} is an input of this test, and writing output would empty it"
        );
    }
    for path in doomed {
        let (real, shown) = (files::resolve_entry(&path), path.display());
        ensure!(
            !needed.iter().any(|input| input.starts_with(&real)),
            "the output {shown} is or holds an input of this test, and would be deleted before the run"
        );
        let is_private =
            plan.output_dir.as_ref().is_some_and(|directory| path.starts_with(directory));
        let is_directory = path.symlink_metadata().is_ok_and(|entry| entry.is_dir());
        ensure!(
            is_private || !is_directory,
            "the output {shown} is a directory; name files in it, or put it in <OUTPUT_DIR>"
        );
        files::remove_tree(&path).with_context(|| format!("cannot remove the old {shown}"))?;
    }
    Ok(())
}

pub fn open_stdin(path: &Path) -> Result<File> {
    // Opening a FIFO would otherwise wait for its writer, with no timeout running.
    let open = || {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if file.metadata()?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        crate::supervise::sys::set_blocking(std::os::fd::AsFd::as_fd(&file)).map(|()| file)
    };
    open().with_context(|| format!("cannot read the STDIN_FILE {}", path.display()))
}

/// The program, the preloads, the sources of copies, and any argument that is a program too, as in `tool -- app`.
pub fn stamp_inputs(test: &Loaded, plan: &Plan) -> Vec<Stamp> {
    let invocation = &plan.invocation;
    let arguments =
        invocation.words.iter().map(|word| invocation.launch.directory.join(word.path()));
    let preloads = invocation.preload.iter().map(|library| library.path.path().to_owned());
    let programs =
        arguments.filter(|path| files::is_executable(path)).chain([invocation.program.clone()]);
    let originals = test.spec.copy.iter().map(|copy| test.source_dir.join(copy.from.path()));
    programs
        .chain(preloads)
        .chain(originals)
        .collect::<BTreeSet<_>>()
        .iter()
        .filter_map(|path| Stamp::of(path))
        .collect()
}

pub struct Harvest {
    pub outputs: Vec<Stamp>,
    /// One line for each declared output that is not there.
    pub missing: Vec<String>,
}

pub fn harvest(test: &Loaded, plan: &Plan, ranks: &mut [RankRecord]) -> Harvest {
    let (mut roots, mut missing, mut missed_by_ranks) = (Vec::new(), Vec::new(), Vec::new());
    let mut listing = None;
    for Output { place, rank } in &plan.outputs {
        let mut entries = place.entries_in(&mut listing);
        entries
            .retain(|path| if let Place::File(_) = place { path.is_file() } else { path.exists() });
        match rank {
            None if entries.is_empty() => {
                missing.push(format!("did not write the file {}", place.path().display()))
            }
            Some((rank, shown)) if entries.is_empty() => missed_by_ranks
                .push((*rank, format!(" did not write the file {}", shown.display()))),
            Some((rank, _)) => ranks[*rank as usize].outputs.extend(entries.iter().map(Text::new)),
            None => {}
        }
        roots.extend(entries);
    }
    missing.extend(verdict::ranks::grouped(missed_by_ranks));
    // What a kept process goes on writing cannot be vouched for.
    if plan.expectations.leftovers != Leftovers::Keep {
        roots.extend(test.spec.validates.is_none().then(|| test.layout.output_dir()));
        roots.extend(plan.streams.stdout.iter().chain(&plan.streams.stderr).cloned());
    }
    let entries =
        roots.into_iter().flat_map(|root| WalkDir::new(root).follow_root_links(false)).flatten();
    let written: BTreeSet<PathBuf> =
        entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect();
    Harvest { outputs: written.iter().filter_map(|path| Stamp::of(path)).collect(), missing }
}
