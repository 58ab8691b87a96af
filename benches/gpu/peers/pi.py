"""π from points in a square, which are drawn inside the kernel that counts them."""

import math

import numpy as np

from libraries import Array, Library
from trial import Trial

# So that a part has 32-bit indices.
PARTS = 8


def prepare(library: Library, n: int) -> Trial:
    seeds = [library.upload(np.int32(2 * part)) for part in range(PARTS)]

    @library.compile
    def hits(seed: Array) -> Array:
        x, y = library.uniform(seed, (n // PARTS,)), library.uniform(seed + 1, (n // PARTS,))
        return (x * x + y * y <= 1).sum()

    def run() -> float:
        return 4 * int(sum(hits(seed) for seed in seeds)) / n

    standard_error = math.sqrt(math.pi * (4 - math.pi) / n)
    return Trial(n, run, lambda estimate: abs(estimate - math.pi), 5 * standard_error)
