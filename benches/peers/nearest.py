"""The peers for the ten nearest neighbours of each query, with any index built in the timed run."""

from collections.abc import Callable

import numpy as np

from timing import Array, Trial, require

K = 10


def _trial(points: Array, queries: Array, search: Callable[[], Array]) -> Trial[Array]:
    def missed(found: Array) -> float:
        """The share of the first queries' true neighbours, by f64, that were not found."""
        exact, shares = points.astype(np.float64), []
        for query, row in zip(queries[:50], found):
            want = np.argpartition(np.square(exact - query).sum(axis=1), K)[:K]
            shares.append(np.isin(want, row, invert=True).mean())
        return float(np.mean(shares))

    return Trial(len(queries), search, missed, 0.005)


def with_faiss(n: int) -> Trial[Array]:
    """`n` queries among six times as many normal points, in 128 dimensions."""
    require("faiss")
    import faiss

    rng = np.random.default_rng(1)
    points, queries = (rng.standard_normal((rows, 128), np.float32) for rows in [6 * n, n])
    return _trial(points, queries, lambda: faiss.knn(queries, points, K)[1])


def with_pykdtree(n: int) -> Trial[Array]:
    """`n` queries among as many points in a cube. Both are sorted by cell first, for the cache."""
    require("pykdtree")
    from pykdtree.kdtree import KDTree

    points, queries = np.random.default_rng(1).random((2, n, 3), np.float32)

    def by_cell(rows: Array) -> Array:
        cells = (32 * rows).astype(np.uint16) @ np.array([1024, 32, 1], np.uint16)
        return np.argsort(cells, kind="stable").astype(np.uint32)

    def search() -> Array:
        sources, targets, found = by_cell(points), by_cell(queries), np.empty((n, K), np.uint32)
        tree = KDTree(points.take(sources, axis=0))
        found[targets] = sources.take(tree.query(queries.take(targets, axis=0), K, sqr_dists=True)[1])
        return found

    return _trial(points, queries, search)
