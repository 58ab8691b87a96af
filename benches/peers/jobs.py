"""Lists the jobs: each of Throng's benchmarks that has peers, with those peers."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import augment
import batches
import gromacs
import integrals
import melt
import nearest
import orbits
import pairs
import pi
import planets
import rows as row_peers
import shards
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
    yield Job(f"pi/f32/{n}", "samples", n, 200_000, {"C": pi.with_c})

    for make, unit, n, quick, vectorised in [
        (row_peers.options, "options", 10_000_000, 100_000, "options"),
        (row_peers.mandelbrot, "pixels", 2048, 256, "mandelbrot_lanes"),
        (row_peers.lorenz, "system-steps", 100_000, 1600, "lorenz_lanes"),
    ]:
        name = make.__name__
        best = {"C, vectorised": partial(row_peers.with_c, make, vectorised)}
        if name == "lorenz":
            best["Numba, vectorised"] = partial(row_peers.with_numba, make, vectorised)
        yield Job(f"{name}/f32/{n}", unit, n, quick, {**best})
        if name == "options":
            yield Job(f"options-slices/f32/{n}", unit, n, quick, {**best})
        # A closure is the loop that one writes first, and so is its peer.
        plain = partial(row_peers.with_numba, make, name)
        yield Job(f"{name}-closure/f32/{n}", unit, n, quick, {"Numba": plain})

    yield Job(f"sobol/f64/{1 << 24}", "points", 1 << 24, 1 << 16, {"SciPy": integrals.sobol})
    peaks = {"vegas": integrals.peak_with_vegas, "SciPy's Sobol": integrals.peak_with_sobol}
    for name in ["vegas", "vegas-plain"]:
        yield Job(f"{name}/f64/4", "integrals", 1, 1, {**peaks})

    n = 200_000
    for name in ["tree", "multipole-coarse"]:
        yield Job(f"{name}/f32/{n}", "bodies", n, 2000, {"pytreegrav": pairs.tree_pytreegrav})
    yield Job(f"multipole/f64/{n}", "bodies", n, 2000, {"fmm3dpy": pairs.tree_fmm3d})

    for rows, width, size in [(200_000, 784, 256), (2_000_000, 16, 1024)]:
        loaders: dict[str, Callable[[int], Trial[Any]]] = {
            "NumPy take": partial(batches.numpy_take, width, size),
            "PyTorch index_select": partial(batches.torch_index_select, width, size),
        }
        yield Job(f"batches/{rows}x{width}/{size}", "rows", rows, 3000, loaders)

    cores = os.cpu_count() or 1
    counts = sorted({0, cores // 2, cores, cores + 1})
    by_image = {f"DataLoader, {count} workers": partial(augment.loader, count) for count in counts}
    peers = {**by_image, "PyTorch, batched": augment.batched}
    yield Job("augment/f32/50000", "images", 50_000, 600, {**peers})
    yield Job("parquet/f32/4000000", "rows", 4_000_000, 32_000, {"PyArrow": shards.with_pyarrow})

    # REBOUND has one thread and no ensembles. Its size is the steps, or the years, in one call.
    yield Job("run-few/f64/5", "steps", 1_000_000, 1000, {"REBOUND": planets.leapfrog})
    yield Job("run-outer/f64/5", "years", 10_000, 100, {"REBOUND's IAS15": planets.ias15})
    three = {"REBOUND": orbits.three_bodies}
    yield Job("run-ensemble/f64/10000", "system-steps", 1_000_000, 1000, three)

    yield Job("solar/f64/9", "steps", 200_000, 1000, {"REBOUND's WHFast": planets.solar})
    yield Job("belt/f64/10000", "asteroid-steps", 10_000, 100, {"REBOUND's WHFast": planets.belt})
    yield Job("copies/f64/64", "system-years", 64, 2, {"REBOUND's IAS15": planets.copies})

    n = 32_000
    yield Job(f"melt/f32/{n}", "atom-steps", n, 500, {"GROMACS": gromacs.melted})
    yield Job(f"melt/f64/{n}", "atom-steps", n, 500, {"LAMMPS": melt.with_lammps})
    yield Job("salt/f32/32768", "steps", 32_768, 4096, {"GROMACS": gromacs.salt})

    yield Job("knn/f32/128", "queries", 10_000, 100, {"FAISS": nearest.with_faiss})
    yield Job("knn/f32/3", "queries", 1_000_000, 1000, {"pykdtree": nearest.with_pykdtree})
