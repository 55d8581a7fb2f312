"""RANKS beside a bare mpiexec."""

from __future__ import annotations

import os
from pathlib import Path

from measure import REPOSITORY, medians, report, run, spec

# The defaults that Proctor gives Open MPI, so that the bare launcher does the same work.
SAME_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}

# Run as a rank: the resident memory of the two Proctor processes above it.
WEIGH = "grep -h VmHWM /proc/$PPID/status /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status"


def main() -> None:
    os.environ.update(SAME_SETTINGS)
    for mpi in ("openmpi", "mpich"):
        launcher = f"mpiexec.{mpi}"
        run([f"mpicc.{mpi}", "-O2", REPOSITORY / "examples/ring/ring.c", "-o", "ring"])
        for ranks, rounds in ((2, 50), (16, 20)):
            ours = spec("ring", command=["./ring"], ranks=ranks, mpiexec=launcher)
            wrapped, bare = medians(rounds, ours, [launcher, "-n", str(ranks), "./ring"])
            report(f"ring, {ranks} ranks", wrapped, launcher, bare)

    run(spec("weigh", command=["sh", "-c", WEIGH], ranks=2, mpiexec="mpiexec.mpich"))
    peaks = Path("weigh.proctor/ranks/0.log").read_text().split()[1::3]
    print(f"Proctor's memory for one rank: {sum(map(int, peaks)) / 1e3:.1f} MB")

    for ranks in (100, 1000):
        ours = spec("many", command=["true"], ranks=ranks, mpiexec="mpiexec.mpich")
        wrapped, bare = medians(3, ours, ["mpiexec.mpich", "-n", str(ranks), "true"])
        print(f"true, {ranks} ranks: {(wrapped - bare) / ranks * 1e3:.2f} ms more a rank")
