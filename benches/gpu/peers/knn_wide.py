"""The exact ten nearest points in 128 dimensions, by a matrix product in full f32."""

import numpy as np

from inputs import Host, relative_error, sample
from libraries import Array, Library, State
from trial import Trial

K = 10


def neighbours_error(queries: Host, points: Host, squares: Host, found: Host) -> float:
    """Checks some queries' squared distances, and those of the points that were `found`."""
    points, errors = points.astype(np.float64), []
    lengths = (points**2).sum(1)
    for query, squared, rows in zip(queries.astype(np.float64), squares, found):
        distances = lengths - 2 * (points @ query) + query @ query
        want = np.sort(np.partition(distances, K)[:K])
        errors += [relative_error(squared, want), relative_error(distances[rows], want)]
    return float(np.max(errors))


def prepare(library: Library, n: int, m: int) -> Trial:
    rng = np.random.default_rng(1)
    queries, points = (rng.standard_normal((rows, 128), np.float32) for rows in (n, m))
    inputs = library.upload(queries), library.upload(points)

    @library.compile
    def nearest(queries: Array, points: Array) -> State:
        # A query's own length does not change the order, so it is added to the ten alone.
        scores, rows = library.smallest((points * points).sum(1) - 2 * queries @ points.T, K)
        return scores + (queries * queries).sum(1)[:, None], rows

    def error(answer: State) -> float:
        squares, found = (library.download(array)[sample(n)] for array in answer)
        return neighbours_error(queries[sample(n)], points, squares, found)

    return Trial(n, lambda: nearest(*inputs), error, 1e-5)
