//! MPI launchers: how they tell a process its rank, and the settings that suit a test.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::variables::owns_variable;
use crate::env::{Environment, Variables};
use crate::preload;
use crate::preload::elf::Elf;
use crate::text::Text;

/// In order of trust. A batch script, and a launcher's own daemons, have `SLURM_PROCID` too.
pub const RANK_VARIABLES: [&str; 6] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

/// The rest of what makes a process think that it is part of a job.
const JOB_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_UNIVERSE_SIZE",
    "PMI_SIZE",
    "PMI_FD",
    "PMI_PORT",
    "PMIX_NAMESPACE",
    "MPI_LOCALRANKID",
    "PROCTOR_RANK",
];

/// An outer job may have left these behind. They are removed before a launcher starts, so any that
/// a rank finds are its own launcher's.
pub fn is_per_rank(name: &Text) -> bool {
    RANK_VARIABLES.iter().chain(&JOB_VARIABLES).any(|known| name.0 == *known)
}

pub fn rank(variables: &Variables) -> Option<u32> {
    RANK_VARIABLES.iter().find_map(|name| variables.get(&Text::new(name)))?.lossy().parse().ok()
}

/// A setting, its value, and the words by which a user's own flags or files decide the matter.
const DEFAULTS: [(&str, &str, &[&str]); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1", &[]),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", &[]),
    // More ranks than cores, on Open MPI 4 and 5.
    ("OMPI_MCA_rmaps_base_oversubscribe", "1", &["oversubscribe"]),
    (
        "PRTE_MCA_rmaps_default_mapping_policy",
        ":oversubscribe",
        &["oversubscribe", "mapping_policy"],
    ),
    // Each launcher pins from core 0 up, so parallel tests would share those and leave the rest
    // idle.
    ("OMPI_MCA_hwloc_base_binding_policy", "none", BINDING),
    ("PRTE_MCA_hwloc_default_binding_policy", "none", BINDING),
    ("I_MPI_PIN", "0", &["i_mpi_pin", "-binding"]),
    ("MV2_ENABLE_AFFINITY", "0", &["mv2_cpu_"]),
];
const BINDING: &[&str] = &[
    "bind-to",
    "binding_policy",
    "pe=",
    "pe-list",
    "cpu-set",
    "cpu-list",
    "cpus-per",
    "rankfile",
    "-rf ",
];

/// Adds the defaults that the user has not decided otherwise.
pub fn apply_defaults(environment: &mut Environment, flags: &[Text]) {
    // A variable would overrule Open MPI's parameter files.
    let home = environment.get("HOME").cloned().unwrap_or_default();
    let files =
        [".openmpi/mca-params.conf", ".prte/mca-params.conf"].map(|file| home.path().join(file));
    let files = files
        .iter()
        .filter_map(|file| std::fs::read_to_string(file).ok())
        .collect::<Vec<_>>()
        .join("\n");
    let lines = files.lines().filter(|line| !line.trim_start().starts_with('#')).map(Text::new);
    let variables = environment
        .variables()
        .into_iter()
        .filter(|(name, _)| owns_variable(name) || name.bytes().starts_with(b"MV2_"));
    let settings = variables.map(|(name, value)| Text::join([name, value], "="));
    let said =
        Text::join(flags.iter().cloned().chain(lines).chain(settings), " ").lossy().to_lowercase();

    for (name, value, words) in DEFAULTS {
        if environment.get(name).is_none() && !words.iter().any(|word| said.contains(word)) {
            environment.impose(name, Some(value.into()));
        }
    }
}

/// The MPI library that a program links, by what it needs from a launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MpiLibrary {
    OpenMpi,
    /// MPICH or a relative, with only its built-in way of reaching a launcher.
    Mpich,
}

impl MpiLibrary {
    pub fn of(program: &Path, library_path: Option<&Text>, directory: &Path) -> Option<Self> {
        let is_one_of = |soname: &Text, stems: &[&str]| {
            stems.iter().any(|stem| soname.lossy().starts_with(stem))
        };
        let is_mpi = |soname: &Text| is_one_of(soname, &["libmpi.so", "libmpich.so"]);
        let mpi = preload::dependency(Elf::of_program(program)?, is_mpi, library_path, directory)?;
        let links = |stems: &[&str]| {
            mpi.needed.iter().chain(&mpi.soname).any(|soname| is_one_of(soname, stems))
        };
        if links(&["libopen-pal.so"]) {
            Some(Self::OpenMpi)
        } else {
            let has_other_ways = links(&["libpmi", "libslurm", "libpals"]);
            (links(&["libmpich.so", "libmpi.so.12"]) && !has_other_ways).then_some(Self::Mpich)
        }
    }

    /// Why a rank with these variables would silently run as a job of its own, if it would.
    pub fn mismatch(self, variables: &Variables) -> Option<String> {
        let has =
            |names: &[&str]| names.iter().any(|name| variables.contains_key(&Text::new(name)));
        let (library, plugin, can_reach) = match self {
            Self::OpenMpi => {
                let by_pmi = has(&["PMI_FD"]) && !has(&["MPI_LOCALRANKID"]);
                (
                    "Open MPI",
                    "pmix",
                    has(&["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PALS_RANKID"]) || by_pmi,
                )
            }
            Self::Mpich => ("MPICH", "pmi2", has(&["PMI_FD", "PMI_PORT", "I_MPI_PMI_LIBRARY"])),
        };
        let by_srun = has(&["SLURM_PROCID"]) && !has(&["OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID"]);
        let fix = if by_srun {
            format!("add --mpi={plugin} to MPIEXEC_PREFLAGS")
        } else {
            format!("set MPIEXEC_EXECUTABLE to {library}'s")
        };
        (!can_reach).then(|| {
            format!("the launcher does not match {library}, which the program links, so each rank would run alone; {fix}")
        })
    }
}
