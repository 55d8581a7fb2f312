//! The launchers that tests run ranks with.

use std::process::Command;

use super::{Project, Ran, command, have, possible, repository, run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    Open,
    Mpich,
    /// `srun`, over two nodes, with programs linked to MPICH.
    Slurm,
}

impl Mpi {
    /// Those that are installed. The others are named as skipped, or fail under CI.
    pub fn each() -> impl Iterator<Item = Self> {
        [Self::Open, Self::Mpich, Self::Slurm].into_iter().filter(|mpi| mpi.is_there())
    }

    pub fn is_there(self) -> bool {
        let cluster = self != Self::Slurm || std::env::var_os("PROCTOR_TEST_SLURM_CONF").is_some();
        have(&[self.compiler(), self.launcher()])
            && possible(cluster, "the Slurm that tests/run starts as root")
    }

    pub fn compiler(self) -> &'static str {
        if self == Self::Open { "mpicc.openmpi" } else { "mpicc.mpich" }
    }

    pub fn launcher(self) -> &'static str {
        match self {
            Self::Open => "mpiexec.openmpi",
            Self::Mpich => "mpiexec.mpich",
            Self::Slurm => "srun",
        }
    }

    /// What FindMPI would have set.
    pub fn options(self) -> Vec<String> {
        let flags = if self == Self::Slurm { "-N2" } else { "" };
        vec![
            format!("-DMPIEXEC_EXECUTABLE=/usr/bin/{}", self.launcher()),
            format!("-DMPIEXEC_PREFLAGS={flags}"),
        ]
    }

    /// A configured project that has `tests/programs/ranks.c` as the program `ranks`.
    pub fn project(self, body: &str) -> Project {
        let project = Project::new(body);
        run(project.cmake().args(self.options())).ok();
        self.compile(&project, "ranks");
        project
    }

    pub fn compile(self, project: &Project, name: &str) {
        let source = repository().join("tests/programs/ranks.c");
        run(command(self.compiler())
            .arg("-g")
            .arg(source)
            .arg("-o")
            .arg(project.path("build").join(name)))
        .ok();
    }
}

/// Keeps launchers on loopback, and on the suite's own Slurm.
pub fn confine(command: &mut Command) -> &mut Command {
    command.envs(
        include_str!("../../../scripts/loopback.env")
            .lines()
            .filter_map(|line| line.split_once('=')),
    );
    command.env(
        "SLURM_CONF",
        std::env::var_os("PROCTOR_TEST_SLURM_CONF").unwrap_or("/dev/null".into()),
    )
}

impl Project {
    pub fn mpi_ctest(&self, arguments: &[&str]) -> Ran {
        run(confine(&mut self.ctest_command(arguments)))
    }

    pub fn reasons(&self, test: &str) -> Vec<String> {
        serde_json::from_value(self.record(test)["reasons"].clone()).unwrap()
    }

    /// Of what `ranks.c` says that it is and uses.
    #[track_caller]
    pub fn assert_nothing_is_left(&self, test: &str) {
        let log = self.log(test);
        let pids: Vec<&str> =
            log.lines().filter_map(|line| Some(line.split_once(" is process ")?.1)).collect();
        assert!(pids.len() >= 2 && !pids.iter().any(|pid| super::is_alive(pid)), "{log}");
        let left = log
            .lines()
            .find(|line| line.starts_with("/dev/shm/") && std::path::Path::new(line).exists());
        assert_eq!(left, None);
    }
}
