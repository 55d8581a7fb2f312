//! Notes which files a run read and wrote, so that its consumers can tell if they have changed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::files;
use crate::keywords::values::Leftovers;
use crate::plan::{Output, Place, Plan};
use crate::record::{RankRecord, Stamp};
use crate::spec::LoadedSpec;
use crate::text::Text;
use crate::verdict::{self};

/// The program, the preloads, the sources of copies, and any argument that is a program too, as in
/// `tool -- app`.
pub fn stamp_inputs(test: &LoadedSpec, plan: &Plan) -> Vec<Stamp> {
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

pub struct CollectedOutputs {
    pub outputs: Vec<Stamp>,
    /// One line for each declared output that is not there.
    pub missing: Vec<String>,
}

pub fn collect_outputs(
    test: &LoadedSpec,
    plan: &Plan,
    ranks: &mut [RankRecord],
) -> CollectedOutputs {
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
    // A kept process may go on writing these, so their stamps would soon be out of date.
    if plan.expectations.leftovers != Leftovers::Keep {
        roots.extend(test.has_output_dir().then(|| test.layout.output_dir()));
        roots.extend(plan.streams.stdout.iter().chain(&plan.streams.stderr).cloned());
    }
    let entries =
        roots.into_iter().flat_map(|root| WalkDir::new(root).follow_root_links(false)).flatten();
    let written: BTreeSet<PathBuf> =
        entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect();
    CollectedOutputs {
        outputs: written.iter().filter_map(|path| Stamp::of(path)).collect(),
        missing,
    }
}
