"""Softened gravity over all pairs, as a broadcast that the compiler fuses with its sums."""

import numpy as np

from inputs import SOFTENING, blocks, cluster, joined, relative_error, sample
from libraries import Library, State
from trial import Trial


def prepare(library: Library, n: int, dtype: str) -> Trial:
    bodies = cluster(n, dtype)
    targets, sources = blocks(library, bodies[:3]), tuple(map(library.upload, bodies))

    @library.compile
    def accelerations(targets: State, sources: State) -> State:
        dx, dy, dz = [sources[axis] - targets[axis][:, None] for axis in range(3)]
        inverse = library.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING**2)
        pull = sources[3] * inverse * inverse * inverse
        return (pull * dx).sum(1), (pull * dy).sum(1), (pull * dz).sum(1)

    def error(parts: list[State]) -> float:
        exact, want = bodies.astype(np.float64), []
        for row in sample(n):
            offsets = exact[:3] - exact[:3, [row]]
            want.append(offsets @ (exact[3] * ((offsets**2).sum(0) + SOFTENING**2) ** -1.5))
        return relative_error(joined(library, parts).T[sample(n)], np.array(want))

    def run() -> list[State]:
        return [accelerations(block, sources) for block in targets]

    return Trial(n * n, run, error, 1e-4 if dtype == "float32" else 1e-11)
