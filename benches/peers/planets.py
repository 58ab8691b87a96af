"""REBOUND as the peer for whole runs of the Sun and its planets, as in benches/throughput."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from timing import Trial, require

DAY = math.tau / 365.25
# 1 / mass, a, e, and in degrees the inclination, node, longitude of perihelion and mean longitude.
INNER = [
    (6023600.0, 0.38710, 0.20564, 7.005, 48.331, 77.458, 252.250),
    (408523.71, 0.72334, 0.00678, 3.395, 76.680, 131.602, 181.979),
    (328900.56, 1.00000, 0.01671, 0.000, 0.000, 102.938, 100.465),
    (3098708.0, 1.52371, 0.09339, 1.850, 49.560, -23.944, -4.553),
]
GIANTS = [
    (1047.3486, 5.20289, 0.04839, 1.304, 100.474, 14.728, 34.396),
    (3497.8980, 9.53668, 0.05386, 2.486, 113.662, 92.599, 49.954),
    (22902.980, 19.18916, 0.04726, 0.773, 74.017, 170.954, 313.238),
    (19412.240, 30.06992, 0.00859, 1.770, 131.784, 44.965, -55.120),
]


def leapfrog(steps: int) -> Trial[Any]:
    start = _start("leapfrog")

    def run() -> Any:
        simulation = start.copy()
        simulation.steps(steps)
        return simulation

    return Trial(steps, run, lambda end: abs(end.energy() / start.energy() - 1), 1e-6)


def ias15(years: int) -> Trial[Any]:
    start = _start("ias15")

    def run() -> Any:
        simulation = start.copy()
        simulation.integrate(years * math.tau)
        return simulation

    return Trial(years, run, lambda end: abs(end.energy() / start.energy() - 1), 1e-13)


def solar(steps: int) -> Trial[Any]:
    start = _whfast([*INNER, *GIANTS], 5 * DAY)
    start.integrator.corrector = 11
    return _side_by_side([start], steps, lambda simulation: simulation.steps(steps), 1e-9)


def belt(asteroids: int) -> Trial[Any]:
    """REBOUND has one thread, so each core gets the giants and a share of the asteroids."""
    low, high = [2.1, 0, 0, 0, 0, 0], [3.3, 0.2, 15, 360, 360, 360]
    orbits = np.random.default_rng(1).uniform(low, high, (asteroids, 6))
    shares = [[(math.inf, *row) for row in share] for share in np.array_split(orbits, _cores())]
    starts = [_whfast([*GIANTS, *share], 20 * DAY) for share in shares]
    return _side_by_side(starts, 500 * asteroids, lambda simulation: simulation.steps(500), 1e-6)


def copies(systems: int) -> Trial[Any]:
    starts, span = [_start("ias15") for _ in range(systems)], 1000 * math.tau
    return _side_by_side(starts, 1000 * systems, lambda system: system.integrate(span), 1e-13)


def _cores() -> int:
    return os.cpu_count() or 1


def _side_by_side(
    starts: list[Any], work: int, advance: Callable[[Any], None], tolerance: float
) -> Trial[Any]:
    def one(start: Any) -> Any:
        simulation = start.copy()
        advance(simulation)
        simulation.synchronize()
        return simulation

    def run() -> Any:
        with ThreadPoolExecutor(_cores()) as pool:
            return list(pool.map(one, starts))[0]

    return Trial(work, run, lambda end: abs(end.energy() / starts[0].energy() - 1), tolerance)


def _whfast(bodies: Sequence[Sequence[float]], dt: float) -> Any:
    simulation = _start("whfast", bodies)
    simulation.N_active = 1 + sum(math.isfinite(body[0]) for body in bodies)
    simulation.integrator.safe_mode, simulation.dt = 0, dt
    return simulation


def _start(integrator: str, bodies: Sequence[Sequence[float]] = GIANTS) -> Any:
    require("rebound")
    import rebound

    simulation = rebound.Simulation()
    simulation.add(m=1.0)
    for lightness, a, e, *angles in bodies:
        named = dict(zip(["inc", "Omega", "pomega", "l"], map(math.radians, angles), strict=True))
        simulation.add(m=1 / lightness, a=a, e=e, primary=simulation.particles[0], **named)
    simulation.move_to_com()
    simulation.integrator = integrator
    simulation.dt = DAY
    return simulation
