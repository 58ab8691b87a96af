"""Peers for the integrals of benches/throughput, in f64 on one thread. Each integral is 1."""

import math

import numpy as np

from timing import Array, Trial, require

BLOCK, TARGET, SCRAMBLES = 1 << 13, 1e-4, 8


def _off(mean: float) -> float:
    return abs(mean - 1)


def sobol(n: int) -> Trial[float]:
    require("scipy")
    from scipy.stats import qmc

    def run() -> float:
        engine, total = qmc.Sobol(8, seed=1), 0.0
        for _ in range(n // BLOCK):
            points = engine.random(BLOCK)
            points += 0.5
            total += np.sum(math.prod(points.T))
        return total / n

    return Trial(n, run, _off, 1e-4)


def _peak(points: Array) -> Array:
    offsets = points - 0.5
    return (100 / math.pi) ** 2 * np.exp(-100 * np.einsum("ij,ij->i", offsets, offsets))


def peak_with_vegas(_: int) -> Trial[float]:
    """Lepage's own package, adaptation included."""
    require("vegas")
    import gvar
    import vegas

    def run() -> float:
        gvar.ranseed(1)
        integrand, integrator = vegas.lbatchintegrand(_peak), vegas.Integrator([[0, 1]] * 4)
        integrator(integrand, nitn=8, neval=10_000)
        return float(integrator(integrand, nitn=1000, neval=200_000, alpha=0.2, rtol=TARGET).mean)

    return Trial(1, run, _off, 4 * TARGET)


def peak_with_sobol(_: int) -> Trial[float]:
    """No adaptation: doubles the points until the scrambles agree."""
    require("scipy")
    from scipy.stats import qmc

    def run() -> float:
        engines = [qmc.Sobol(4, seed=seed) for seed in range(SCRAMBLES)]
        sums, blocks = np.zeros(SCRAMBLES), 0
        while True:
            more = max(blocks, 1)
            sums += [sum(_peak(it.random(BLOCK)).sum() for _ in range(more)) for it in engines]
            blocks += more
            means = sums / (blocks * BLOCK)
            if means.std(ddof=1) / math.sqrt(SCRAMBLES) <= TARGET:
                return float(means.mean())

    return Trial(1, run, _off, 4 * TARGET)
