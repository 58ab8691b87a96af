"""Lists the jobs: each of Throng's benchmarks that has peers, with those peers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import batches
import melt
import orbits
import pairs
import pi
import planets
from timing import Prepare, Trial


@dataclass(frozen=True)
class Job:
    # The id of Throng's benchmark, without its backend.
    id: str
    unit: str
    # Each peer takes one size: `size`, or `quick_size` to check that it runs.
    size: int
    quick_size: int
    peers: dict[str, Callable[[int], Trial[Any]]]

    @property
    def benchmark(self) -> str:
        return self.id.replace("/", "/ndarray/", 1)

    def prepare(self, peer: str, quick: bool) -> Prepare:
        return partial(self.peers[peer], self.quick_size if quick else self.size)


def every_job() -> Iterator[Job]:
    """The sizes are those of benches/throughput on a CPU."""
    precisions, n = ["f32", "f64"], 16_384
    for precision in precisions:
        c, numba = partial(pairs.gravity_c, precision), partial(pairs.gravity_numba, precision)
        yield Job(f"gravity/{precision}/{n}", "pairs", n, 512, {"C": c, "Numba": numba})

    c, keops = partial(pairs.gaussian_c, "f32"), partial(pairs.gaussian_keops, "f32")
    yield Job(f"gaussian/f32/{n}", "pairs", n, 512, {"C": c, "KeOps": keops})
    # A closure is a formula written in one line, so its peer is the tool that offers the same.
    yield Job(f"gaussian-closure/f32/{n}", "pairs", n, 512, {"KeOps": keops})

    n = 200_000_000
    yield Job(f"pi/f32/{n}", "samples", n, 200_000, {"C": pi.with_c, "NumPy": pi.with_numpy})

    n = 200_000
    yield Job(f"tree/f32/{n}", "bodies", n, 2000, {"pytreegrav": pairs.tree_pytreegrav})

    for rows, width, size in [(200_000, 784, 256), (2_000_000, 16, 1024)]:
        loaders: dict[str, Callable[[int], Trial[Any]]] = {
            "NumPy take": partial(batches.numpy_take, width, size),
            "PyTorch index_select": partial(batches.torch_index_select, width, size),
            "PyTorch DataLoader": partial(batches.torch_loader, width, size),
        }
        yield Job(f"batches/{rows}x{width}/{size}", "rows", rows, 3000, loaders)

    # REBOUND has one thread and no ensembles. Its size is the steps, or the years, in one call.
    yield Job("run-few/f64/5", "steps", 1_000_000, 1000, {"REBOUND": planets.leapfrog})
    yield Job("run-outer/f64/5", "years", 10_000, 100, {"REBOUND's IAS15": planets.ias15})
    three = {"REBOUND": orbits.three_bodies}
    yield Job("run-ensemble/f64/10000", "system-steps", 1_000_000, 1000, three)

    n, lammps = 32_000, melt.with_lammps
    for precision in precisions:
        yield Job(f"step-cells/{precision}/{n}", "atom-steps", n, 500, {"LAMMPS (f64)": lammps})
