"""The exact ten nearest points in the unit cube, through a grid that is built within the time.

Trying all 10¹² pairs would be no contest. A query searches a window of 3 × 3 × 3 cells, and only
the few whose tenth neighbour is further than a wall of their window try every point.
"""

import numpy as np

from inputs import sample
from knn_wide import K, neighbours_error
from libraries import Array, Library, State
from trial import Trial

POINTS_A_CELL = 12
# The blocks of queries, and how many at a time try every point. Both bound the memory.
BLOCKS, STRAYS = 4, 256


def prepare(library: Library, n: int) -> Trial:
    xp, side = library.xp, int((n / POINTS_A_CELL) ** (1 / 3))
    queries, points = np.random.default_rng(1).random((2, n, 3), np.float32)
    all_queries, all_points = library.upload(queries), library.upload(points)
    parts = [library.upload(part) for part in np.split(queries, BLOCKS)]
    cells = library.upload(np.arange(side**3 + 1, dtype=np.int32))
    # Three cells along z are one run of sorted points, so a window is nine runs.
    firsts = [(x * side + y) * side for x in range(3) for y in range(3)]
    runs = library.upload(np.array(firsts, np.int32))
    counting = library.upload(np.arange(n, dtype=np.int32))

    def cell(positions: Array) -> Array:
        return xp.clip(library.cast(positions * side, "int32"), 0, side - 1)

    def number(cell: Array) -> Array:
        return (cell[:, 0] * side + cell[:, 1]) * side + cell[:, 2]

    def squared(dx: Array, dy: Array, dz: Array) -> Array:
        return dx * dx + dy * dy + dz * dz

    @library.compile
    def build(points: Array, cells: Array) -> State:
        numbers = number(cell(points))
        order = xp.argsort(numbers)
        starts = xp.searchsorted(numbers[order], cells)
        return (
            (starts[3:] - starts[:-3]).max(),
            order,
            starts,
            *[points[order, a] for a in range(3)],
        )

    @library.compile
    def search(queries: Array, along: Array, order: Array, starts: Array, *axes: Array) -> State:
        corner = xp.clip(cell(queries) - 1, 0, side - 3)
        first = number(corner)[:, None] + runs
        places = starts[first][:, :, None] + along
        rows = xp.clip(places, 0, n - 1)
        squares = squared(*[axes[a][rows] - queries[:, a, None, None] for a in range(3)])
        squares = xp.where(places < starts[first + 3][:, :, None], squares, xp.inf)
        squares, columns = library.smallest(squares.reshape(len(queries), -1), K)
        found = starts[number(corner)[:, None] + runs[columns // len(along)]] + columns % len(along)
        inside = queries - library.cast(corner, "float32") / side
        below = xp.where(corner > 0, inside, xp.inf)
        above = xp.where(corner < side - 3, 3 / side - inside, xp.inf)
        wall = xp.amin(xp.minimum(below, above), 1)
        return squares, order[xp.clip(found, 0, n - 1)], squares[:, -1] > wall * wall

    @library.compile
    def search_all(queries: Array, points: Array) -> State:
        return library.smallest(squared(*[points[:, a] - queries[:, a, None] for a in range(3)]), K)

    def run() -> tuple[list[State], Array, list[State]]:
        """The windows' answers, the queries for which those do not hold, and theirs."""
        longest, *grid = build(all_points, cells)
        along = counting[: int(longest)]
        answers = [search(part, along, *grid) for part in parts]
        strays = xp.where(xp.concatenate([answer[2] for answer in answers]))[0]
        groups = [strays[at : at + STRAYS] for at in range(0, len(strays), STRAYS)]
        return answers, strays, [search_all(all_queries[rows], all_points) for rows in groups]

    def error(answer: tuple[list[State], Array, list[State]]) -> float:
        answers, strays, mended = answer[0], library.download(answer[1]), answer[2]
        rows, results = np.concatenate([sample(n), strays[:8]]), []
        for which in 0, 1:
            result = np.vstack([library.download(part[which]) for part in answers])
            if mended:
                result[strays] = np.vstack([library.download(part[which]) for part in mended])
            results.append(result[rows])
        return neighbours_error(queries[rows], points, *results)

    return Trial(n, run, error, 1e-5)
