"""REBOUND as the peer for whole runs of the Sun and the four giants, as in benches/throughput."""

import math
from typing import Any

from timing import Trial, require

DAY = math.tau / 365.25
# 1 / mass, a, e, and in degrees the inclination, node, longitude of perihelion and mean longitude.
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


def _start(integrator: str) -> Any:
    require("rebound")
    import rebound

    simulation = rebound.Simulation()
    simulation.add(m=1.0)
    for lightness, a, e, *angles in GIANTS:
        named = dict(zip(["inc", "Omega", "pomega", "l"], map(math.radians, angles), strict=True))
        simulation.add(m=1 / lightness, a=a, e=e, primary=simulation.particles[0], **named)
    simulation.move_to_com()
    simulation.integrator = integrator
    simulation.dt = DAY
    return simulation
