//! The variables that belong to launchers and batch systems.

use crate::text::Text;

/// Whether `name` is one that launchers need to find their job, so that `HERMETIC` keeps it.
pub fn owns_variable(name: &Text) -> bool {
    const PREFIXES: [&str; 18] = [
        "OMPI_",
        "OPAL_",
        "ORTE_",
        "PRTE_",
        "PMI_",
        "PMIX_",
        "HYDRA_",
        "MPICH_",
        "MPIR_",
        "MPIEXEC_",
        "I_MPI_",
        "SLURM_",
        "SRUN_",
        "PALS_",
        "FLUX_",
        "PBS_",
        "LSB_",
        "SSH_AUTH_",
    ];
    PREFIXES.iter().any(|prefix| name.bytes().starts_with(prefix.as_bytes()))
}
