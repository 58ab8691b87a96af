"""Makes the star cluster of the pair jobs, and the f64 sums that their answers must match."""

import numpy as np

from timing import Array

SOFTENING = 0.01


def sphere(n: int, precision: str) -> Array:
    """Rows of x, y, z and mass: a Plummer sphere of scale radius 1, as in Throng's benchmarks."""
    rng = np.random.default_rng(1)
    # The outermost thousandth of the mass is left out, since it reaches to infinity.
    root = np.cbrt(0.999 * rng.random(n))
    radii = root / np.sqrt(1 - root**2)
    heights, angles = rng.uniform(-1, 1, n), rng.uniform(0, 2 * np.pi, n)
    rings = radii * np.sqrt(1 - heights**2)
    rows = [rings * np.cos(angles), rings * np.sin(angles), radii * heights]
    masses = (0.5 + rng.random(n)) / n
    return np.array([*rows, masses], {"f32": np.float32, "f64": np.float64}[precision])


def sample(n: int) -> Array:
    """Up to 1,000 indices, spread out so that every thread's share is checked."""
    return np.linspace(0, n - 1, min(n, 1000)).astype(np.intp)


def accelerations(bodies: Array, softening: float) -> Array:
    """The accelerations of the sampled bodies, one a row."""
    positions, masses = bodies[:3].astype(np.float64), bodies[3].astype(np.float64)
    rows = []
    for target in sample(len(masses)):
        offsets = positions - positions[:, [target]]
        squares = np.square(offsets).sum(axis=0) + softening**2
        squares[target] = np.inf
        rows.append(offsets @ (masses / (squares * np.sqrt(squares))))
    return np.array(rows)


def bell_sums(bodies: Array) -> Array:
    """The sums of mass * exp(-r^2) at the sampled bodies."""
    positions, masses = bodies[:3].astype(np.float64), bodies[3].astype(np.float64)
    squares = (np.square(positions - positions[:, [i]]).sum(axis=0) for i in sample(len(masses)))
    return np.array([masses @ np.exp(-row) for row in squares])
