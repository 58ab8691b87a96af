"""Checks that Throng reads what pandas, NumPy, astropy, ASE, h5py and LAMMPS write by default.

Usage: check_readers.py THRONG

THRONG is the path of the command. Each file must give the bodies that were written, or be refused
with a way out. Where that is a flag, the flag must then give those bodies.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import ase
import astropy.table
import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

NAMES = ["mass", "x", "y", "z", "vx", "vy", "vz"]
COLUMNS = ",".join(NAMES)
# Few digits, so that no writer's default format rounds them.
STATE: Array = np.array(
    [
        [2.0, 0.5, 1.25, 2.0, 0.25, 0.0, -1.0],
        [0.5, 4.0, 5.5, 6.0, -0.125, 0.5, 0.75],
        [2.0, 7.5, 2.0, 9.25, 0.0, -0.25, 1.5],
    ]
)
BOX = [10.0, 11.0, 12.0]


@dataclass
class Case:
    path: Path
    state: Array = field(default_factory=STATE.copy)
    box: list[float] | None = None
    #: What the refusal must say, if the file is to be refused.
    refusal: str | None = None
    #: The flags that mend the refusal.
    flags: list[str] = field(default_factory=list)
    tolerance: float = 0.0


def changed(masses: Array | float | None = None, moving: bool = True) -> Array:
    """The bodies, as they are read from a format that leaves out the masses or the velocities."""
    state = STATE.copy()
    state[:, 0] = STATE[:, 0] if masses is None else masses
    state[:, 4:] *= moving
    return state


def from_pandas(folder: Path) -> Iterator[Case]:
    named, numbered = pd.DataFrame(STATE, columns=NAMES), pd.DataFrame(STATE)
    labelled = named.set_axis(["Sun", "#2", "Io"])
    for name, frame in [("named", named), ("labelled", labelled)]:
        for suffix in ["csv", "csv.gz"]:
            frame.to_csv(path := folder / f"{name}.{suffix}")
            yield Case(path)
    named.to_csv(path := folder / "german.csv", sep=";", decimal=",")
    yield Case(path)
    named.to_string(path := folder / "string.txt")
    yield Case(path)
    numbered.to_csv(path := folder / "numbered.csv")
    yield Case(path, refusal="--columns", flags=["--columns", f"_,{COLUMNS}"])
    numbered.to_csv(path := folder / "numbered-no-index.csv", index=False)
    yield Case(path, refusal="--skip 1", flags=["--skip", "1"])
    for suffix, write, refusal in [
        ("json", named.to_json, "JSON"),
        ("html", named.to_html, "HTML"),
        ("pkl", named.to_pickle, "pickle"),
        ("csv.bz2", named.to_csv, "bzip2"),
        ("csv.xz", named.to_csv, "xz"),
        ("csv.zip", named.to_csv, "zip"),
    ]:
        write(path := folder / f"named.{suffix}")
        yield Case(path, refusal=refusal)


def from_numpy(folder: Path) -> Iterator[Case]:
    for name in ["plain.txt", "plain.txt.gz"]:
        np.savetxt(path := folder / name, STATE)
        yield Case(path)
    np.savetxt(path := folder / "header.txt", STATE[:, ::-1], header=" ".join(NAMES[::-1]))
    yield Case(path)
    np.save(path := folder / "plain.npy", STATE)
    yield Case(path)
    np.save(path := folder / "ids.npy", np.column_stack([[1, 2, 3], STATE]))
    yield Case(path, refusal="--columns", flags=["--columns", f"id,{COLUMNS}"])
    np.savez_compressed(path := folder / "named.npz", m=STATE[:, 0], pos=STATE[:, 1:4], vel=STATE[:, 4:])
    yield Case(path)
    np.save(path := folder / "records.npy", STATE.view([(name, "f8") for name in NAMES]).ravel())
    yield Case(path, refusal="save each field")


def from_astropy(folder: Path) -> Iterator[Case]:
    table = astropy.table.Table(STATE, names=NAMES, units=["solMass"] + ["AU"] * 3 + ["km/s"] * 3)
    read = "basic commented_header csv ecsv fixed_width fixed_width_two_line ipac no_header rdb tab"
    for style in read.split():
        table.write(path := folder / f"{style}.txt", format=f"ascii.{style}")
        yield Case(path)
    for style, refusal in [
        ("fits", "FITS"),
        ("votable", "VOTable"),
        ("ascii.latex", "LaTeX"),
        ("ascii.html", "HTML"),
        ("ascii.mrt", "CDS"),
    ]:
        table.write(path := folder / style, format=style)
        yield Case(path, refusal=refusal)
    table.write(path := folder / "table.hdf5", path="bodies", serialize_meta=True)
    yield Case(path, refusal="Gadget's layout")


def from_ase(folder: Path) -> Iterator[Case]:
    atoms = ase.Atoms("ArHeAr", positions=STATE[:, 1:4])
    atoms.write(path := folder / "molecule.xyz")
    yield Case(path, changed(1.0, moving=False))
    atoms.set_cell(BOX)
    atoms.set_pbc(True)
    atoms.set_velocities(STATE[:, 4:])
    for name in ["crystal.xyz", "crystal.extxyz.gz"]:
        atoms.write(path := folder / name)
        yield Case(path, changed(atoms.get_masses()), BOX, tolerance=1e-8)
    atoms.write(path := folder / "crystal.data", format="lammps-data")
    yield Case(path, changed(1.0, moving=False), BOX)
    for suffix, refusal in [
        ("traj", "ASE"),
        ("pdb", "PDB"),
        ("cif", "CIF"),
        ("vasp", "POSCAR"),
        ("gro", "GRO"),
    ]:
        atoms.write(path := folder / f"crystal.{suffix}")
        yield Case(path, refusal=refusal)
    # Every element's mass is needed to turn its momentum back into a velocity.
    elements = ase.Atoms(range(1, 104), positions=[[n, 0, 0] for n in range(103)])
    elements.set_velocities(np.ones((103, 3)))
    elements.write(path := folder / "elements.xyz")
    state = np.column_stack([elements.get_masses(), elements.positions, np.ones((103, 3))])
    yield Case(path, state, tolerance=1e-8)


def from_h5py(folder: Path) -> Iterator[Case]:
    for name, version, packing in [("plain", None, None), ("gzip", None, "gzip"), ("new", "v110", "lzf")]:
        with h5py.File(path := folder / f"{name}.hdf5", "w", libver=version) as file:
            file.create_group("Header").attrs["MassTable"] = [0.0, 2.0, 0.0, 0.0, 0.0, 0.0]
            for group, rows in [("PartType1", STATE[:1]), ("PartType4", STATE[1:])]:
                file.create_dataset(f"{group}/Coordinates", data=rows[:, 1:4], compression=packing)
                file[f"{group}/Velocities"] = rows[:, 4:].astype(np.float32)
            file["PartType4/Masses"] = STATE[1:, 0]
        yield Case(path)
    with h5py.File(path := folder / "other.h5", "w") as file:
        file["bodies"] = STATE
    yield Case(path, refusal="PartType1/Coordinates")


def from_lammps(folder: Path) -> Iterator[Case]:
    for style in ["atomic", "charge", "full"]:
        script = [f"atom_style {style}", "region all block 0 10 0 11 -1 11", "create_box 2 all"]
        script += ["mass 1 2.0", "mass 2 0.5", "pair_style lj/cut 2.5", "pair_coeff * * 1 1"]
        for number, (mass, x, y, z, vx, vy, vz) in enumerate(STATE, 1):
            script.append(f"create_atoms {1 if mass == 2 else 2} single {x} {y} {z}")
            script.append(f"set atom {number} vx {vx} vy {vy} vz {vz}")
        script += [
            f"dump 1 all atom 1 {style}.atom",
            f"dump 2 all custom 1 {style}.custom id type mass xu yu zu vx vy vz",
            f"dump 3 all xyz 1 {style}.xyz",
            "run 0",
            f"write_data {style}.data",
            f"write_restart {style}.restart",
        ]
        lammps = [str(Path(sys.executable).with_name("lmp")), "-log", "none", "-screen", "none"]
        subprocess.run(lammps, input="\n".join(script) + "\n", text=True, cwd=folder, check=True)
        yield Case(folder / f"{style}.data", box=BOX)
        yield Case(folder / f"{style}.custom", box=BOX)
        yield Case(folder / f"{style}.atom", changed(1.0, moving=False), BOX, tolerance=1e-5)
        yield Case(folder / f"{style}.xyz", changed(1.0, moving=False))
        yield Case(folder / f"{style}.restart", refusal="restart2data")


def simulate(throng: str, path: Path, flags: list[str]) -> subprocess.CompletedProcess[str]:
    settings = "--backend ndarray --precision f64 --dt 1e-9 --steps 1".split()
    return subprocess.run([throng, "simulate", path, *settings, *flags], capture_output=True, text=True)


def check(throng: str, case: Case) -> None:
    if case.refusal is not None:
        run = simulate(throng, case.path, [])
        # The file's name must not be what names the format.
        said = run.stderr.replace(str(case.path), "")
        assert run.returncode != 0 and case.refusal in said, f"{case.path}: {run.stderr}"
        if not case.flags:
            return
    trajectory = case.path.with_name("read-back.npz")
    run = simulate(throng, case.path, [*case.flags, "--trajectory", str(trajectory)])
    assert run.returncode == 0, run.stderr
    with np.load(trajectory) as read:
        state = np.column_stack([read["masses"], read["positions"][0], read["velocities"][0]])
        np.testing.assert_allclose(state, case.state, rtol=0, atol=case.tolerance, err_msg=str(case.path))
        assert (list(read["box"]) if "box" in read else None) == case.box, case.path


def check_snapshot(throng: str, folder: Path) -> None:
    """h5py reads the snapshot that Throng writes, and finds what `--final` writes as CSV."""
    pd.DataFrame(STATE, columns=NAMES).assign(name=["Sun", "Cérès", "=1"]).to_csv(
        start := folder / "start.csv"
    )
    for name in ["final.csv", "final.hdf5"]:
        simulate(throng, start, ["--final", str(folder / name)]).check_returncode()
    want = np.loadtxt(folder / "final.csv", delimiter=",", skiprows=1, usecols=range(7), encoding="utf-8")
    with h5py.File(folder / "final.hdf5") as file:
        group = file["PartType1"]
        state = np.column_stack([group[name] for name in ["Masses", "Coordinates", "Velocities"]])
        np.testing.assert_array_equal(state, want)
        assert list(group["Names"].asstr()) == ["Sun", "Cérès", "=1"]
        assert list(file["Header"].attrs["NumPart_Total"]) == [0, 3, 0, 0, 0, 0]


def main(throng: str) -> None:
    for writer in [from_pandas, from_numpy, from_astropy, from_ase, from_h5py, from_lammps]:
        with tempfile.TemporaryDirectory() as folder:
            cases = list(writer(Path(folder)))
            for case in cases:
                check(throng, case)
        refused = sum(case.refusal is not None for case in cases)
        print(f"{writer.__name__}: {len(cases) - refused} read, {refused} refused with a way out")
    with tempfile.TemporaryDirectory() as folder:
        check_snapshot(throng, Path(folder))
    print("h5py reads the snapshot that Throng writes")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
