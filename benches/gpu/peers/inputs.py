"""What several jobs share: a star cluster, blocks of targets, and the rows that are checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from libraries import Library, State

Host = NDArray[Any]
SOFTENING = 0.01


def cluster(n: int, dtype: str) -> Host:
    """`[4, n]`: x, y, z and mass of a Plummer sphere of scale radius 1."""
    rng = np.random.default_rng(1)
    radii = (rng.uniform(1e-9, 0.999, n) ** (-2 / 3) - 1) ** -0.5
    directions = rng.normal(size=(3, n))
    positions = directions * radii / np.linalg.norm(directions, axis=0)
    return np.vstack([positions, rng.uniform(0.5, 1.5, n) / n]).astype(dtype)


def blocks(library: Library, columns: Host) -> list[State]:
    """Cuts `[c, n]` into equal blocks of targets, whose pairs with all n have 32-bit indices."""
    count = max(2, columns.shape[1] ** 2 >> 30)
    return [tuple(map(library.upload, block)) for block in np.split(columns, count, axis=1)]


def joined(library: Library, parts: list[State]) -> Host:
    """Undoes `blocks`."""
    return np.hstack([[library.download(column) for column in part] for part in parts])


def sample(n: int, count: int = 32) -> Host:
    """Indices that are spread over all n rows."""
    return np.linspace(0, n - 1, min(n, count)).astype(np.intp)


def relative_error(got: Host, want: Host) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))
