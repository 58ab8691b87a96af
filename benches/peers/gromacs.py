"""GROMACS as the peer for the Lennard-Jones melt and the Ewald sum, in its mixed precision."""

import math
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import cluster
import melt
from timing import Array, Failed, Missing, Trial, relative_error

# Its heuristics expect real molecules, so our units of length and mass are argon's.
NANOMETRES, DALTONS = 0.34, 40.0
PICOSECONDS = NANOMETRES * math.sqrt(DALTONS)
# The charge for which Coulomb's constant is 1.
CHARGE = math.sqrt(NANOMETRES / 138.935457644)
LIST_STEPS = 20


def _files(state: Array, side: float, is_salt: bool) -> dict[str, str]:
    """The topology and the start. `state` is the positions and the velocities."""
    charges = [CHARGE, -CHARGE] if is_salt else [0.0]
    topology = [
        "[ defaults ]\n1 3\n[ atomtypes ]",
        f"A {DALTONS} 0 A " + ("0 0" if is_salt else f"{NANOMETRES} 1"),
        "[ moleculetype ]\nM 0\n[ atoms ]",
        *(f"{at} A 1 M A {at} {charge:.10f}" for at, charge in enumerate(charges, 1)),
        f"[ system ]\nM\n[ molecules ]\nM {state.shape[1] // len(charges)}\n",
    ]
    start = ["TITLE\nM\nEND"]
    for name, rows in [("POSITION", state[0]), ("VELOCITY", state[1] / PICOSECONDS)]:
        numbers = ("".join(f"{x:15.9f}" for x in row) for row in rows * NANOMETRES)
        start += [name, *(f"    1 M     A    {at:7}{x}" for at, x in enumerate(numbers, 1)), "END"]
    start += ["BOX", f"{side * NANOMETRES:15.9f}" * 3, "END\n"]
    return {"topol.top": "\n".join(topology), "start.g96": "\n".join(start)}


def _run(files: dict[str, str], settings: dict[str, object], n: int, steps: range) -> melt.Melted:
    """Times `steps`, after taking those before them."""
    settings = settings | {"nsteps": steps.stop, "nstxout": steps.stop, "nstfout": steps.stop}
    settings |= {"nstlist": LIST_STEPS, "verlet-buffer-tolerance": -1, "continuation": "yes"}
    settings |= {"nstcalcenergy": 1000, "nstcomm": 1000, "nstlog": 0, "nstenergy": 0}
    options = "".join(f"{name} = {value}\n" for name, value in settings.items())
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (files | {"grompp.mdp": options}).items():
            Path(folder, name).write_text(text)
        run = f"mdrun -ntmpi 1 -nb cpu -notunepme -noconfout -resetstep {steps.start}"
        for command in ["grompp -c start.g96", run]:
            done = subprocess.run(
                ["gmx", *command.split()], cwd=folder, capture_output=True, text=True, check=False
            )
            if done.returncode != 0:
                raise Failed(f"GROMACS did not finish:\n{done.stderr[-2000:]}")
        wall = re.search(r"Time: +\S+ +(\S+)", Path(folder, "md.log").read_text())
        # The last frame's positions and forces end the file.
        last = np.frombuffer(Path(folder, "traj.trr").read_bytes()[-24 * n :], ">f4")
    if wall is None:
        raise Failed("GROMACS's log has no time")
    positions, forces = last.astype(np.float64).reshape(2, n, 3)
    # It also takes the forces after the last step.
    seconds = float(wall[1]) * len(steps) / (len(steps) + 1)
    return melt.Melted(seconds, positions / NANOMETRES, forces * NANOMETRES)


def _sites(cells: int) -> Array:
    if shutil.which("gmx") is None:
        raise Missing("put GROMACS's `gmx` on PATH (Debian: apt install gromacs)")
    return np.indices([cells] * 3).reshape(3, -1).T


def melted(n: int) -> Trial[melt.Melted]:
    """With the lists of LAMMPS's benchmark, which miss a few pairs between two makings."""
    cells, side = 2 * round((n / 4) ** (1 / 3)), (n / melt.DENSITY) ** (1 / 3)
    sites = _sites(cells)
    positions = (sites[sites.sum(axis=1) % 2 == 0] + 0.5) * side / cells
    velocities = np.random.default_rng(1).normal(0, 1.2, (n, 3))
    files = _files(np.array([positions, velocities - velocities.mean(axis=0)]), side, False)
    lengths = {"rvdw": melt.CUTOFF, "rcoulomb": melt.CUTOFF, "rlist": melt.CUTOFF + 0.3}
    settings: dict[str, object] = {name: x * NANOMETRES for name, x in lengths.items()}
    settings["dt"], steps = 0.005 * PICOSECONDS, range(100, 400)
    return Trial(
        n * len(steps),
        lambda: _run(files, settings, n, steps),
        melt.error,
        2e-4,
        lambda end: end.seconds,
    )


def salt(n: int) -> Trial[melt.Melted]:
    """The cutoff and the mesh are the cheapest that were found for an error of 1e-4."""
    side, cutoff, steps = round(n ** (1 / 3)), 4.2, range(LIST_STEPS, 3 * LIST_STEPS)
    sites = _sites(side)
    # The two signs take turns.
    odd = sites.sum(axis=1) % 2 == 1
    sites = np.stack([sites[~odd], sites[odd]], axis=1).reshape(n, 3)
    positions = sites + np.random.default_rng(1).uniform(0.2, 0.8, (n, 3))
    files = _files(np.array([positions, 0 * positions]), side, True)
    lengths = {"rvdw": cutoff, "rcoulomb": cutoff, "rlist": cutoff + 0.2}
    settings: dict[str, object] = {name: x * NANOMETRES for name, x in lengths.items()}
    settings |= {"coulombtype": "pme", "pme-order": 5, "ewald-rtol": math.erfc(0.7 * cutoff)}
    settings |= {f"fourier-n{axis}": side * 9 // 4 for axis in "xyz"} | {"dt": 1e-9}

    def error(end: melt.Melted) -> float:
        sample = cluster.sample(n)
        return relative_error(end.forces[sample], _ewald(end.positions, side, sample))

    return Trial(
        len(steps), lambda: _run(files, settings, n, steps), error, 1.2e-4, lambda end: end.seconds
    )


def _ewald(positions: Array, side: int, sample: Array) -> Array:
    """The forces on the sampled ions by a plain Ewald sum, in which both parts are cut at e^-16."""
    charges, alpha = np.resize([1.0, -1.0], len(positions)), 8 / side
    k = np.arange(-11, 12) * 2 * np.pi / side
    waves = np.exp(1j * positions.T[:, :, None] * k)
    vectors = np.array(np.meshgrid(k, k, k, indexing="ij"))
    squares = np.square(vectors).sum(axis=0)
    squares[squares == 0] = np.inf
    structure = np.array([(waves[1].T * charges * column) @ waves[2] for column in waves[0].T])
    field = structure.conj() * np.exp(-squares / (4 * alpha**2)) / squares * 4 * np.pi / side**3
    forces = []
    for ion in sample:
        far = (np.einsum("a,b,c->abc", *waves[:, ion]) * field).imag
        offsets = positions[ion] - positions
        offsets -= side * np.round(offsets / side)
        r = np.linalg.norm(offsets, axis=1)
        near = (r > 0) & (r < side / 2)
        x = alpha * r[near]
        screen = np.array([math.erfc(x) for x in x]) + 2 * x * np.exp(-x * x) / math.sqrt(math.pi)
        pull = (charges[near] * screen / r[near] ** 3) @ offsets[near]
        forces.append(charges[ion] * (pull + (vectors * far).sum(axis=(1, 2, 3))))
    return np.array(forces)
