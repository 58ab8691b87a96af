"""1,000 leapfrog steps of three-body systems in f64.

Each coordinate of each body is an array over the systems, so a step is elementwise and takes each
pair once.
"""

import numpy as np

from inputs import SOFTENING, Host, joined, relative_error, sample
from libraries import Library, State
from trial import Trial

STEPS, DT = 1000, 1e-4


def exact_end(state: Host) -> Host:
    """Takes and gives `[18, systems]`: the nine coordinates, then their velocities."""
    x, v = state.reshape(2, 3, 3, -1).copy()
    for _ in range(STEPS):
        x += DT / 2 * v
        offsets = x[None] - x[:, None]
        v += DT * (offsets * ((offsets**2).sum(2, keepdims=True) + SOFTENING**2) ** -1.5).sum(1)
        x += DT / 2 * v
    return np.reshape([x, v], (18, -1))


def prepare(library: Library, n: int) -> Trial:
    start = np.random.default_rng(3).normal(size=(18, n))

    def step(state: State, masses: State) -> State:
        v = list(state[9:])
        x = [state[at] + DT / 2 * v[at] for at in range(9)]
        for i, j in (0, 1), (0, 2), (1, 2):
            d = [x[3 * j + axis] - x[3 * i + axis] for axis in range(3)]
            inverse = library.rsqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING**2)
            kick = DT * inverse * inverse * inverse
            on_i, on_j = kick * masses[j], kick * masses[i]
            for axis in range(3):
                v[3 * i + axis] = v[3 * i + axis] + on_i * d[axis]
                v[3 * j + axis] = v[3 * j + axis] - on_j * d[axis]
        return *[x[at] + DT / 2 * v[at] for at in range(9)], *v

    def error(end: State) -> float:
        return relative_error(joined(library, [end])[:, sample(n)], exact_end(start[:, sample(n)]))

    masses = tuple(map(library.upload, np.ones((3, n))))
    run = library.loop(step, tuple(map(library.upload, start)), masses, STEPS, fused=4)
    return Trial(n * STEPS, run, error, 1e-9)
