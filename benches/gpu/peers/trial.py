"""Times a job that is ready to run, and checks its answer."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The timed runs fill this many seconds, and there are at least so many of them.
SECONDS, RUNS = 0.3, 3


@dataclass(frozen=True)
class Trial:
    """`run` does `work` units on inputs that are on the device. `error` judges what it returns."""

    work: int
    run: Callable[[], Any]
    error: Callable[[Any], float]
    tolerance: float

    def rate(self, wait: Callable[[Any], None]) -> float:
        """Units of work a second in the best run, after one that compiles."""
        wait(self.run())
        best, runs, end = math.inf, 0, time.perf_counter() + SECONDS
        while runs < RUNS or time.perf_counter() < end:
            started = time.perf_counter()
            answer = self.run()
            wait(answer)
            best, runs = min(best, time.perf_counter() - started), runs + 1
        error = self.error(answer)
        if not error <= self.tolerance:
            raise ValueError(f"wrong answer: its error is {error:.1e}, over {self.tolerance:.1e}")
        return self.work / best
