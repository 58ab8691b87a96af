"""The sums of weight × exp(−r²), alone or with the gradients of their total.

The gradients are written out, because automatic ones may keep an array of all the pairs.
"""

import numpy as np

from inputs import blocks, cluster, joined, relative_error, sample
from libraries import Array, Library, State
from trial import Trial


def prepare(library: Library, n: int, gradients: bool) -> Trial:
    points = cluster(n, "float32")
    parts, everything = blocks(library, points), tuple(map(library.upload, points))

    def pairs(own: State, others: State) -> tuple[Array, State]:
        dx, dy, dz = [others[axis] - own[axis][:, None] for axis in range(3)]
        return library.xp.exp(-(dx * dx + dy * dy + dz * dz)), (dx, dy, dz)

    @library.compile
    def of_targets(targets: State, sources: State) -> State:
        """The sums, and then any gradient by the targets."""
        bell, offsets = pairs(targets, sources)
        terms = bell * sources[3]
        return terms.sum(1), *[2 * (terms * offset).sum(1) for offset in offsets if gradients]

    @library.compile
    def of_sources(sources: State, targets: State) -> State:
        """The gradients by the weights and by the sources."""
        bell, offsets = pairs(sources, targets)
        return bell.sum(1), *[2 * sources[3] * (bell * offset).sum(1) for offset in offsets]

    def run() -> list[State]:
        return [
            of_targets(part, everything) + (of_sources(part, everything) if gradients else ())
            for part in parts
        ]

    def error(answer: list[State]) -> float:
        exact, want = points.astype(np.float64), []
        for row in sample(n):
            offsets = exact[:3] - exact[:3, [row]]
            bell = np.exp(-(offsets**2).sum(0))
            by_target, by_source = offsets @ (bell * exact[3]), offsets @ bell * exact[3, row]
            want.append([bell @ exact[3], *(2 * by_target), bell.sum(), *(2 * by_source)])
        got = joined(library, answer)[:, sample(n)]
        return float(np.max([relative_error(*pair) for pair in zip(got, np.transpose(want))]))

    return Trial(n * n, run, error, 1e-4)
