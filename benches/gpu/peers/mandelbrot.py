"""The rounds, up to 256, before each pixel escapes. Array code cannot stop early for one pixel."""

import numpy as np

from inputs import sample
from libraries import Library, State
from trial import Trial

ROUNDS = 256


def exact_rounds(c: complex) -> int:
    z = 0j
    for done in range(ROUNDS):
        if abs(z) > 2:
            return done
        z = z * z + c
    return ROUNDS


def prepare(library: Library, side: int) -> Trial:
    n = side * side
    lines, columns = np.divmod(np.arange(n), side)
    grid = np.array([columns * 3 / side - 2, lines * 3 / side - 1.5], np.float32)

    def step(state: State, grid: State) -> State:
        # An escaped point goes on to infinity or NaN, neither of which is counted.
        x, y, rounds = state
        inside = library.cast(x * x + y * y <= 4, "float32")
        return x * x - y * y + grid[0], 2 * x * y + grid[1], rounds + inside

    def error(end: State) -> float:
        """The share of pixels that differ. Rounding changes a few on the set's edge."""
        rows = sample(n, 1000)
        want = [exact_rounds(complex(*point)) for point in grid.T[rows].tolist()]
        return float(np.mean(library.download(end[2])[rows] != want))

    start = tuple(map(library.upload, np.zeros((3, n), np.float32)))
    run = library.loop(step, start, tuple(map(library.upload, grid)), ROUNDS, fused=32)
    return Trial(n, run, error, 0.01)
