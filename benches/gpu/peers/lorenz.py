"""1,000 classical Runge–Kutta steps of Lorenz systems, with ρ from 0 to 21."""

import numpy as np

from inputs import joined, relative_error, sample
from libraries import Array, Library, State
from trial import Trial

STEPS, DT = 1000, 0.001


def slope(state: State, rho: Array) -> State:
    x, y, z = state
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z


def moved(state: State, rates: State, dt: float) -> State:
    return tuple([value + dt * rate for value, rate in zip(state, rates)])


def step(state: State, fixed: State) -> State:
    first = slope(state, *fixed)
    second = slope(moved(state, first, DT / 2), *fixed)
    third = slope(moved(state, second, DT / 2), *fixed)
    fourth = slope(moved(state, third, DT), *fixed)
    mean = tuple([a + d + 2 * (b + c) for a, b, c, d in zip(first, second, third, fourth)])
    return moved(state, mean, DT / 6)


def prepare(library: Library, n: int) -> Trial:
    rho = np.linspace(0, 21, n, dtype=np.float32)
    start = tuple(library.upload(np.full(n, value, np.float32)) for value in (1, 0, 0))

    def error(end: State) -> float:
        # The midpoint rule in f64, with shorter steps.
        rhos = rho[sample(n)].astype(np.float64)
        want: State = np.ones_like(rhos), np.zeros_like(rhos), np.zeros_like(rhos)
        for _ in range(4 * STEPS):
            want = moved(want, slope(moved(want, slope(want, rhos), DT / 8), rhos), DT / 4)
        return relative_error(joined(library, [end])[:, sample(n)], np.array(want))

    run = library.loop(step, start, (library.upload(rho),), STEPS, fused=10)
    return Trial(n * STEPS, run, error, 1e-4)
