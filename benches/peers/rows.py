"""Peers for row formulas in f32, as in benches/throughput. Each writes to an array that it is given."""

import math
from collections.abc import Callable
from ctypes import c_long
from dataclasses import dataclass
from typing import Any

import numpy as np

import native
from timing import Array, Trial, relative_error, require

F = np.float32
# Every 101st row is checked, against f64.
CHECKED = np.s_[..., ::101]
RATE, VOLATILITY, ZERO, HALF, ONE, TWO, FOUR = map(F, [0.02, 0.3, 0, 0.5, 1, 2, 4])
P, DENSITY = F(0.2316419), F(0.3989422804)
A1, A2, A3, A4, A5 = map(F, [0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429])
SIGMA, BETA, H, SIXTH = map(F, [10, 8 / 3, 0.001, 1 / 6])
STEPS, MOST, BLOCK = 1000, 256, 160

Function = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    columns: list[Array]
    out: Array
    work: int
    error: Callable[[Array], float]
    tolerance: float

    def trial(self, run: Callable[[], object]) -> Trial[object]:
        return Trial(self.work, run, lambda _: self.error(self.out[CHECKED]), self.tolerance)


def _pricer(cdf: Function) -> Function:
    def price(spot: Any, strike: Any, years: Any) -> Any:
        spread = VOLATILITY * np.sqrt(years)
        d = (np.log(spot / strike) + (RATE + HALF * VOLATILITY * VOLATILITY) * years) / spread
        return spot * cdf(d) - strike * np.exp(-RATE * years) * cdf(d - spread)

    return price


def _polynomial(d: Any) -> Any:
    k = ONE / (ONE + P * abs(d))
    tail = DENSITY * np.exp(-HALF * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
    return HALF + np.copysign(HALF - tail, d)


def _slope(x: Any, y: Any, z: Any, rho: Any) -> tuple[Any, Any, Any]:
    return SIGMA * (y - x), x * (rho - z) - y, x * y - BETA * z


def _stepper(slope: Function) -> Function:
    def step(x: Any, y: Any, z: Any, rho: Any) -> tuple[Any, Any, Any]:
        x1, y1, z1 = slope(x, y, z, rho)
        x2, y2, z2 = slope(x + H * HALF * x1, y + H * HALF * y1, z + H * HALF * z1, rho)
        x3, y3, z3 = slope(x + H * HALF * x2, y + H * HALF * y2, z + H * HALF * z2, rho)
        x4, y4, z4 = slope(x + H * x3, y + H * y3, z + H * z3, rho)
        return (
            x + H * SIXTH * (x1 + TWO * (x2 + x3) + x4),
            y + H * SIXTH * (y1 + TWO * (y2 + y3) + y4),
            z + H * SIXTH * (z1 + TWO * (z2 + z3) + z4),
        )

    return step


def options(n: int) -> Case:
    rng = np.random.default_rng(1)
    columns = [rng.uniform(*bounds, n).astype(F) for bounds in [(5, 30), (1, 100), (0.25, 10)]]
    exact = np.vectorize(lambda d: math.erfc(-d / math.sqrt(2)) / 2)
    want = _pricer(exact)(*(column[CHECKED].astype("f8") for column in columns))
    return Case(columns, np.empty(n, F), n, lambda got: relative_error(got, want), 1e-5)


def mandelbrot(side: int) -> Case:
    axes = (np.linspace(low, low + 3, side, endpoint=False, dtype=F) for low in (-2, -1.5))
    re, im = (grid.ravel() for grid in np.meshgrid(*axes))
    c = re[CHECKED].astype("f8") + 1j * im[CHECKED]
    z, want = 0 * c, np.zeros(len(c))
    for _ in range(MOST):
        want += (inside := z.real**2 + z.imag**2 <= 4)
        z = np.where(inside, z * z + c, z)
    # Rounding alone changes about one count in a thousand.
    out = np.empty(side**2, "i4")
    return Case([re, im], out, side**2, lambda got: float(np.mean(got != want)), 0.01)


def lorenz(n: int) -> Case:
    rho, step = np.linspace(0, 21, n, dtype=F), _stepper(_slope)
    state = np.eye(3, 1) * np.ones(len(rho[CHECKED]))
    for _ in range(STEPS):
        state = np.array(step(*state, rho[CHECKED]))
    return Case([rho], np.empty((3, n), F), n * STEPS, lambda got: relative_error(got, state), 1e-4)


def with_c(make: Callable[[int], Case], name: str, size: int) -> Trial[object]:
    case, loop = make(size), getattr(native.load("f32", "rows.c"), name)
    arrays = [array.ctypes for array in [*case.columns, case.out]]
    return case.trial(lambda: loop(c_long(len(case.columns[0])), *arrays))


def with_numba(make: Callable[[int], Case], name: str, size: int) -> Trial[object]:
    require("numba")
    from numba import njit, prange

    inline = njit(fastmath=True, error_model="numpy", inline="always")
    price, step = inline(_pricer(inline(_polynomial))), inline(_stepper(inline(_slope)))

    def options(spot: Array, strike: Array, years: Array, out: Array) -> None:
        for i in prange(len(out)):
            out[i] = price(spot[i], strike[i], years[i])

    def mandelbrot(re: Array, im: Array, out: Array) -> None:
        # Threads get equal ranges, so blocks are dealt to them in a scattered order.
        blocks = len(out) // 1024
        for block in prange(blocks):
            first = block * 1021 % blocks * 1024
            for i in range(first, first + 1024):
                x, y, k = ZERO, ZERO, 0
                while k < MOST and x * x + y * y <= FOUR:
                    x, y, k = x * x - y * y + re[i], TWO * x * y + im[i], k + 1
                out[i] = k

    def lorenz(rho: Array, out: Array) -> None:
        for i in prange(len(rho)):
            x, y, z = ONE, ZERO, ZERO
            for _ in range(STEPS):
                x, y, z = step(x, y, z, rho[i])
            out[0, i], out[1, i], out[2, i] = x, y, z

    @njit(fastmath=True, error_model="numpy")
    def block_of_systems(rho: Array, x: Array, y: Array, z: Array) -> None:
        x[:], y[:], z[:] = ONE, ZERO, ZERO
        for _ in range(STEPS):
            for j in range(len(rho)):
                x[j], y[j], z[j] = step(x[j], y[j], z[j], rho[j])

    def lorenz_lanes(rho: Array, out: Array) -> None:
        for block in prange(len(rho) // BLOCK):
            a, b = block * BLOCK, (block + 1) * BLOCK
            block_of_systems(rho[a:b], out[0, a:b], out[1, a:b], out[2, a:b])

    loops: list[Function] = [options, mandelbrot, lorenz, lorenz_lanes]
    chosen = next(loop for loop in loops if loop.__name__ == name)
    case, compiled = make(size), njit(parallel=True, fastmath=True, error_model="numpy")(chosen)
    return case.trial(lambda: compiled(*case.columns, case.out))
