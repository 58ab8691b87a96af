"""Times one peer in a process of its own, and checks its answer."""

import math
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Answer = TypeVar("Answer")


class Missing(Exception):
    """A peer is not installed. The message says how to get it."""


class Failed(Exception):
    """A program failed or gave a wrong answer, so it has no figure."""


@dataclass(frozen=True)
class Trial(Generic[Answer]):
    """A peer with its inputs made: `run` does `work` units, and `error` judges what it returns."""

    work: int
    run: Callable[[], Answer]
    error: Callable[[Answer], float]
    tolerance: float
    # For a program that times its own loop, so that its start-up is not held against it.
    own_seconds: Callable[[Answer], float] | None = None


@dataclass(frozen=True)
class Figure:
    """Units of work a second in the best run, and the error of the answer."""

    rate: float
    error: float


Prepare = Callable[[], Trial[Any]]


def require(package: str) -> None:
    """Raises `Missing` only if `package` is absent: one that is there but broken is an error."""
    if find_spec(package) is None:
        raise Missing(f"pip install {package}")


def relative_error(got: Array, want: Array) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def measure(prepare: Prepare, repeats: int) -> Figure:
    """Returns the best of `repeats` runs after a warm-up."""
    # In a shared process, peers would change each other's OpenMP settings, and their threads and
    # memory would still be there while Throng is timed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, prepare, repeats).result()


def _measure_here(prepare: Prepare, repeats: int) -> Figure:
    # Peers and their compilers print, and stdout is for the table alone.
    os.dup2(2, 1)
    trial = prepare()
    answer, best = trial.run(), math.inf
    for _ in range(repeats):
        started = time.perf_counter()
        answer = trial.run()
        elapsed = time.perf_counter() - started
        best = min(best, trial.own_seconds(answer) if trial.own_seconds else elapsed)
    error = trial.error(answer)
    if math.isnan(error) or error > trial.tolerance:
        raise Failed(f"wrong answer: its error is {error:.1e}, over {trial.tolerance:.1e}")
    return Figure(trial.work / best, error)
