"""REBOUND as the peer for leapfrog steps of an ensemble. It has only f64."""

from typing import Any

import numpy as np

import cluster
from cluster import SOFTENING
from timing import Array, Trial, relative_error, require

DT = 1e-4
# Orbits are chaotic, so two correct programs agree only over a short run.
CHECKED_STEPS = 500


def three_bodies(steps: int) -> Trial[None]:
    """One member of the ensemble: REBOUND has no ensembles, and would run them in turn."""
    positions, velocities = np.random.default_rng(3).normal(size=(2, 3, 3))
    return _trial(np.vstack([positions, np.ones(3)]), velocities, steps)


def _trial(bodies: Array, velocities: Array, steps: int) -> Trial[None]:
    require("rebound")
    import rebound

    def start() -> Any:
        simulation = rebound.Simulation()
        simulation.integrator = "leapfrog"
        simulation.dt = DT
        simulation.softening = SOFTENING
        for body in np.vstack([bodies, velocities]).T.tolist():
            simulation.add(**dict(zip(["x", "y", "z", "m", "vx", "vy", "vz"], body, strict=True)))
        return simulation

    def error(_: None) -> float:
        checked = start()
        checked.steps(CHECKED_STEPS)
        # The changes, since the velocities themselves would be close even with no force.
        got = np.array([particle.vxyz for particle in checked.particles]).T - velocities
        return relative_error(got, _leapfrog(bodies, velocities) - velocities)

    timed = start()
    # All the steps are in one call, because a call from Python costs more than a step.
    return Trial(steps, lambda: timed.steps(steps), error, 1e-10)


def _leapfrog(bodies: Array, velocities: Array) -> Array:
    """The velocities after the checked steps, in REBOUND's order: drift, kick, drift."""
    bodies, velocities = bodies.copy(), velocities.copy()
    for _ in range(CHECKED_STEPS):
        bodies[:3] += DT / 2 * velocities
        velocities += DT * cluster.accelerations(bodies, SOFTENING).T
        bodies[:3] += DT / 2 * velocities
    return velocities
