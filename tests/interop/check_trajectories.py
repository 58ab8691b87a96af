"""Checks that ASE, NumPy and meshio read Throng's trajectories with the right values.

Usage: check_trajectories.py FOLDER REFERENCE.csv

FOLDER holds one run as .xyz, .npz, .csv and .pvd. REFERENCE.csv holds its last frame, as
`--final` writes it. Every format must end on the reference and agree on every frame, exactly.
"""

import csv
import sys
from pathlib import Path
from xml.etree import ElementTree

import ase.io
import meshio
import numpy as np

COLUMNS = ["mass", "x", "y", "z", "vx", "vy", "vz"]


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def state(table):
    return np.array([[float(row.get(name, 0)) for name in COLUMNS] for row in table])


def from_csv(path):
    frames = {}
    for row in rows(path):
        frames.setdefault(row["step"], []).append(row)
    for frame in frames.values():
        yield float(frame[0]["time"]), state(frame)


def from_xyz(path):
    for atoms in ase.io.read(path, ":"):
        masses, velocities = atoms.get_masses(), atoms.arrays["velo"]
        np.testing.assert_array_equal(atoms.get_momenta(), masses[:, None] * velocities)
        yield atoms.info["Time"], np.column_stack([masses, atoms.positions, velocities])


def from_npz(path):
    run = np.load(path)
    for time, *vectors in zip(run["time"], run["positions"], run["velocities"], strict=True):
        spatial = [np.pad(vector, [(0, 0), (0, 3 - vector.shape[1])]) for vector in vectors]
        yield time, np.column_stack([run["masses"], *spatial])


def from_pvd(path):
    for entry in ElementTree.parse(path).iter("DataSet"):
        mesh = meshio.read(path.parent / entry.get("file"))
        parts = [mesh.point_data["mass"], mesh.points, mesh.point_data["velocity"]]
        yield float(entry.get("timestep")), np.column_stack(parts)


def main(folder, reference):
    first = None
    for suffix, read in [("csv", from_csv), ("xyz", from_xyz), ("npz", from_npz), ("pvd", from_pvd)]:
        paths = [path for path in sorted(folder.glob(f"*.{suffix}")) if not path.samefile(reference)]
        if not paths:
            sys.exit(f"{folder} has no .{suffix} trajectory")
        for path in paths:
            times, states = zip(*read(path))
            first = first or (times, states)
            np.testing.assert_array_equal(states[-1], state(rows(reference)), err_msg=str(path))
            np.testing.assert_array_equal(times, first[0], err_msg=str(path))
            np.testing.assert_array_equal(states, first[1], err_msg=str(path))
            print(f"{path.name}: {len(times)} frames of {len(states[-1])} bodies match")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
