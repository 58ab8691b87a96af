"""Peers for sums over pairs of bodies: direct gravity, the Gaussian sum and the tree."""

from collections.abc import Callable
from ctypes import c_double, c_ssize_t

import numpy as np

import cluster
import native
from cluster import SOFTENING
from timing import Array, Trial, relative_error, require

TOLERANCE = {"f32": 1e-4, "f64": 1e-11}


def gravity_c(precision: str, n: int) -> Trial[Array]:
    loop, bodies = native.load(precision).accelerations, cluster.sphere(n, precision)
    result = np.empty((n, 3), bodies.dtype)

    def run() -> Array:
        loop(c_ssize_t(n), bodies.ctypes, c_double(SOFTENING), result.ctypes)
        return result

    error = _against(cluster.accelerations(bodies, SOFTENING))
    return Trial(n * n, run, error, TOLERANCE[precision])


def gravity_numba(precision: str, n: int) -> Trial[Array]:
    require("numba")
    from numba import njit, prange

    bodies = cluster.sphere(n, precision)
    # Python's own literals would widen an f32 loop to f64.
    scalar = bodies.dtype.type
    softening2 = scalar(SOFTENING**2)

    def loop(xs: Array, ys: Array, zs: Array, masses: Array) -> Array:
        result = np.empty((len(xs), 3), xs.dtype)
        for target in prange(len(xs)):
            x, y, z = xs[target], ys[target], zs[target]
            sum_x, sum_y, sum_z = scalar(0), scalar(0), scalar(0)
            for source in range(len(xs)):
                u, v, w = xs[source] - x, ys[source] - y, zs[source] - z
                nearness = scalar(1) / np.sqrt(u * u + v * v + w * w + softening2)
                pull = masses[source] * nearness * nearness * nearness
                sum_x += pull * u
                sum_y += pull * v
                sum_z += pull * w
            result[target, 0] = sum_x
            result[target, 1] = sum_y
            result[target, 2] = sum_z
        return result

    # Python's error model tests each divisor for zero, which stops vectorisation.
    compiled = njit(parallel=True, fastmath=True, error_model="numpy")(loop)
    error = _against(cluster.accelerations(bodies, SOFTENING))
    return Trial(n * n, lambda: compiled(*bodies), error, TOLERANCE[precision])


def gaussian_c(precision: str, n: int) -> Trial[Array]:
    loop, bodies = native.load(precision).bell_sums, cluster.sphere(n, precision)
    result = np.empty(n, bodies.dtype)

    def run() -> Array:
        loop(c_ssize_t(n), bodies.ctypes, result.ctypes)
        return result

    return Trial(n * n, run, _against(cluster.bell_sums(bodies)), TOLERANCE[precision])


def gaussian_keops(precision: str, n: int) -> Trial[Array]:
    require("pykeops")
    from pykeops.numpy import Vi, Vj

    bodies = cluster.sphere(n, precision)
    points = bodies[:3].T.copy()
    terms = (-Vi(points).sqdist(Vj(points))).exp() * Vj(bodies[3].reshape(n, 1))

    def run() -> Array:
        return np.ravel(terms.sum_reduction(axis=1, backend="CPU"))

    return Trial(n * n, run, _against(cluster.bell_sums(bodies)), TOLERANCE[precision])


def tree_pytreegrav(n: int) -> Trial[Array]:
    require("pytreegrav")
    from pytreegrav import Accel

    # It works in f64, so the conversion is kept out of its time. The tree's build is in it.
    bodies = cluster.sphere(n, "f32").astype(np.float64)
    points, masses = bodies[:3].T.copy(), bodies[3]
    return Trial(
        n,
        lambda: Accel(points, masses, theta=0.7, method="tree", parallel=True),
        _against(cluster.accelerations(bodies, 0.0)),
        # At one angle, a small cluster has a larger error.
        5e-3 if n >= 100_000 else 2e-2,
    )


def tree_fmm3d(n: int) -> Trial[Array]:
    """Its accuracy goes in coarse steps, and this is the cheapest that reaches 1e-6."""
    require("fmm3dpy")
    from fmm3dpy import lfmm3d

    bodies = cluster.sphere(n, "f64")
    points, charges = bodies[:3].copy(), 4 * np.pi * bodies[3]
    return Trial(
        n,
        lambda: lfmm3d(eps=1e-4, sources=points, charges=charges, pg=2).grad.T,
        _against(cluster.accelerations(bodies, 0.0)),
        2e-6,
    )


def _against(sampled: Array) -> Callable[[Array], float]:
    return lambda got: relative_error(got[cluster.sample(len(got))], sampled)
