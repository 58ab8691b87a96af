"""One shuffled epoch of rows that are on the device. Each batch is made, and its labels summed."""

import numpy as np

from libraries import Array, Library, State, Torch
from trial import Trial


def places(library: Library, rows: int, size: int) -> list[Array]:
    """The places in an epoch's order that each batch takes."""
    cuts = range(size, rows, size)
    return [library.upload(part) for part in np.split(np.arange(rows, dtype=np.int32), cuts)]


def prepare(library: Library, rows: int, width: int, size: int) -> Trial:
    table = np.random.default_rng(1).random((rows, width), np.float32)
    features, labels = library.upload(table), library.upload(np.arange(rows, dtype=np.float32) % 10)
    seed, zero = library.upload(np.int32(1)), library.upload(np.float32(0))

    def by_torch() -> State:
        # A compiled function costs more to call than these few operations do.
        order, total = library.permutation(seed, rows), zero
        for chosen in order.split(size):
            batch = features.index_select(0, chosen)
            total = total + labels.index_select(0, chosen).sum()
        return order, batch, float(total)

    @library.compile
    def take(features: Array, labels: Array, order: Array, part: Array, total: Array) -> State:
        return features[order[part]], total + labels[order[part]].sum()

    def by_jax() -> State:
        order, total = library.permutation(seed, rows), zero
        for part in parts:
            batch, total = take(features, labels, order, part, total)
        return order, batch, float(total)

    def error(answer: State) -> float:
        order, last = map(library.download, answer[:2])
        is_shuffle = np.array_equal(np.sort(order), np.arange(rows)) and (np.diff(order) < 0).any()
        is_right = np.array_equal(last, table[order[-len(last) :]]) and answer[2] == 4.5 * rows
        return float(not (is_shuffle and is_right))

    if isinstance(library, Torch):
        return Trial(rows, by_torch, error, 0)
    parts = places(library, rows, size)
    return Trial(rows, by_jax, error, 0)
