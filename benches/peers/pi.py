"""Peers for the quarter-circle estimate of pi."""

import math
from collections.abc import Callable
from ctypes import c_uint32

import numpy as np

import native
from timing import Trial

# Small enough for NumPy's temporary arrays to stay in the cache.
CHUNK = 32_768


def with_c(n: int) -> Trial[int]:
    count_hits = native.load("f32").count_hits
    count_hits.argtypes, count_hits.restype = [c_uint32], c_uint32
    return _trial(n, lambda: count_hits(n))


def with_numpy(n: int) -> Trial[int]:
    def count_hits() -> int:
        rng, count = np.random.default_rng(1), 0
        for left in range(n, 0, -CHUNK):
            squares = rng.random((2, min(left, CHUNK)), np.float32)
            squares *= squares
            count += int(np.count_nonzero(squares[0] + squares[1] <= 1))
        return count

    return _trial(n, count_hits)


def _trial(n: int, count_hits: Callable[[], int]) -> Trial[int]:
    standard_error = math.sqrt(math.pi * (4 - math.pi) / n)
    return Trial(n, count_hits, lambda hits: abs(4 * hits / n - math.pi), 5 * standard_error)
