"""The peers' jobs, under the ids of Throng's benchmarks without their backend."""

from typing import NamedTuple


class Job(NamedTuple):
    """`prepare` in `module` takes the library, and then the arguments `full` or `tiny`."""

    id: str
    unit: str
    module: str
    full: tuple[object, ...]
    tiny: tuple[object, ...]


JOBS = [
    Job("gravity/f32/262144", "pairs", "gravity", (262_144, "float32"), (256, "float32")),
    Job("gravity/f64/65536", "pairs", "gravity", (65_536, "float64"), (256, "float64")),
    Job("gaussian/f32/131072", "pairs", "gaussian", (131_072, False), (256, False)),
    Job("gaussian-gradients/f32/131072", "pairs", "gaussian", (131_072, True), (256, True)),
    Job("pi/f32/4000000000", "samples", "pi", (4_000_000_000,), (400_000,)),
    Job("options/f32/10000000", "options", "options", (10_000_000,), (1000,)),
    Job("batches/200000x784/256", "rows", "batches", (200_000, 784, 256), (1000, 784, 256)),
    Job("batches/2000000x16/1024", "rows", "batches", (2_000_000, 16, 1024), (3000, 16, 1024)),
    Job("augment/50000", "images", "augment", (50_000,), (600,)),
    Job("knn/f32/128", "queries", "knn_wide", (10_000, 60_000), (50, 300)),
    Job("knn/f32/3", "queries", "knn_cells", (1_000_000,), (4000,)),
    Job("mandelbrot/f32/2048", "pixels", "mandelbrot", (2048,), (32,)),
    Job("lorenz/f32/100000", "steps", "lorenz", (100_000,), (64,)),
    Job("run-ensemble/f64/10000", "system-steps", "ensemble", (10_000,), (16,)),
]
