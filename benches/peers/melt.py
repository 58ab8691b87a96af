"""LAMMPS as the peer for the Lennard-Jones melt, with the settings of its own benchmark, in f64."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cluster
from timing import Array, Failed, Missing, Trial, relative_error

DENSITY = 0.8442
CUTOFF = 2.5
# A multiple of 20, so that the last step has new lists and its forces miss no pair.
STEPS = 100
# 50 steps melt the crystal before the timed ones.
SCRIPT = """\
units lj
atom_style atomic
lattice fcc {density}
region cube block 0 {cells} 0 {cells} 0 {cells}
create_box 1 cube
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut {cutoff}
pair_coeff 1 1 1.0 1.0
neighbor 0.3 bin
neigh_modify every 20 delay 0 check no
timestep 0.005
fix motion all nve
run 50
run {steps}
write_dump all custom atoms.txt x y z fx fy fz modify format float %.17g
"""
LOOP = re.compile(rf"Loop time of (\S+) on (\d+) procs for {STEPS} steps with (\d+) atoms")


@dataclass(frozen=True)
class Melted:
    seconds: float
    positions: Array
    forces: Array


def with_lammps(n: int) -> Trial[Melted]:
    if shutil.which("lmp") is None:
        raise Missing("put LAMMPS's `lmp` on PATH (Debian: apt install lammps)")
    cells, (launcher, ranks) = round((n / 4) ** (1 / 3)), _launcher()
    print(f"  LAMMPS runs on {ranks} rank(s)", file=sys.stderr)
    script = SCRIPT.format(density=DENSITY, cells=cells, cutoff=CUTOFF, steps=STEPS)

    def run() -> Melted:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.melt").write_text(script)
            done = subprocess.run(
                [*launcher, "lmp", "-in", "in.melt", "-log", "none"],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            loop = LOOP.search(done.stdout)
            if done.returncode != 0 or loop is None:
                raise Failed(f"LAMMPS did not finish:\n{(done.stdout + done.stderr)[-2000:]}")
            # Under another MPI's launcher, or built without MPI, every rank runs the whole job.
            if (int(loop[2]), int(loop[3])) != (ranks, n):
                raise Failed(f"expected {n} atoms on {ranks} ranks, but LAMMPS says: {loop[0]}")
            atoms = np.loadtxt(Path(folder, "atoms.txt"), skiprows=9)
        return Melted(float(loop[1]), atoms[:, :3], atoms[:, 3:])

    return Trial(n * STEPS, run, error, 1e-10, lambda melted: melted.seconds)


def _launcher() -> tuple[list[str], int]:
    """The command that starts one rank for each thread that Throng would use, and their number."""
    if shutil.which("mpirun") is None:
        return [], 1
    ranks = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, check=False)
    # Open MPI counts only physical cores unless told otherwise.
    threads = ["--use-hwthread-cpus"] if "Open MPI" in version.stdout else []
    return ["mpirun", *threads, "-np", str(ranks)], ranks


def error(melted: Melted) -> float:
    """Compares sampled forces with a direct sum over the nearest images."""
    n = len(melted.positions)
    side, sample, want = (n / DENSITY) ** (1 / 3), cluster.sample(n), []
    for atom in sample:
        offsets = melted.positions[atom] - melted.positions
        offsets -= side * np.round(offsets / side)
        squares = np.square(offsets).sum(axis=1)
        near = (squares > 0) & (squares < CUTOFF**2)
        want.append((48 * squares[near] ** -7 - 24 * squares[near] ** -4) @ offsets[near])
    return relative_error(melted.forces[sample], np.array(want))
