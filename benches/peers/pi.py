"""The peer for the quarter-circle estimate of pi."""

import math
from ctypes import c_uint32

import native
from timing import Trial


def with_c(n: int) -> Trial[int]:
    count_hits = native.load("f32").count_hits
    count_hits.argtypes, count_hits.restype = [c_uint32], c_uint32
    standard_error = math.sqrt(math.pi * (4 - math.pi) / n)
    return Trial(n, lambda: count_hits(n), lambda hits: abs(4 * hits / n - math.pi), 5 * standard_error)
