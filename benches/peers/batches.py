"""Peers for one shuffled epoch of features and labels."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from timing import Array, Failed, Trial, require

# Pairs of NumPy arrays or of PyTorch tensors.
Epoch = Iterable[tuple[Any, Any]]


def numpy_take(width: int, size: int, rows: int) -> Trial[float]:
    features, labels = _table(rows, width)
    rng = np.random.default_rng(2)

    def epoch() -> Epoch:
        order = rng.permutation(rows)
        for first in range(0, rows, size):
            chosen = order[first : first + size]
            yield features.take(chosen, axis=0), labels.take(chosen)

    return _trial(features, labels, epoch)


def torch_index_select(width: int, size: int, rows: int) -> Trial[float]:
    require("torch")
    import torch

    table = _table(rows, width)
    features, labels = map(torch.from_numpy, table)

    def epoch() -> Epoch:
        for chosen in torch.split(torch.randperm(rows), size):
            yield features.index_select(0, chosen), labels.index_select(0, chosen)

    return _trial(*table, epoch)


def _table(rows: int, width: int) -> tuple[Array, Array]:
    features = np.random.default_rng(1).random((rows, width), np.float32)
    # Each row carries its index, so that the check can tell where it came from.
    features[:, 0] = np.arange(rows)
    return features, (np.arange(rows) % 10).astype(np.float32)


def _trial(features: Array, labels: Array, epoch: Callable[[], Epoch]) -> Trial[float]:
    def run() -> float:
        # Throng's benchmark also sums each batch's labels, and leaves its features unread.
        return sum(float(batch[1].sum()) for batch in epoch())

    def error(total: float) -> float:
        _check(features, labels, epoch())
        return abs(total - float(labels.sum(dtype=np.float64)))

    return Trial(len(labels), run, error, 0.0)


def _check(features: Array, labels: Array, epoch: Epoch) -> None:
    """Reads a whole epoch, which would be too slow inside a timed one."""
    seen = []
    for batch in epoch:
        x, y = map(np.asarray, batch)
        chosen = x[:, 0].astype(np.intp)
        if not (np.array_equal(x, features[chosen]) and np.array_equal(y, labels[chosen])):
            raise Failed("wrong answer: a batch differs from the table's rows")
        seen.append(chosen)
    order, every = np.concatenate(seen), np.arange(len(labels))
    if np.array_equal(order, every) or not np.array_equal(np.sort(order), every):
        raise Failed("wrong answer: the epoch is not a shuffle of the rows")
