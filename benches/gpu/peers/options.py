"""Black–Scholes prices of calls, with the same polynomial for the normal distribution as Throng."""

import math

import numpy as np

from inputs import relative_error, sample
from libraries import Array, Library
from trial import Trial

RATE, VOLATILITY = 0.02, 0.3


def exact_price(spot: float, strike: float, years: float) -> float:
    spread = VOLATILITY * math.sqrt(years)
    d = (math.log(spot / strike) + RATE * years) / spread + spread / 2
    held, paid = (math.erfc(-x / math.sqrt(2)) / 2 for x in (d, d - spread))
    return spot * held - strike * math.exp(-RATE * years) * paid


def prepare(library: Library, n: int) -> Trial:
    xp, rng = library.xp, np.random.default_rng(1)
    book = np.array([rng.uniform(*ends, n) for ends in [(5, 30), (1, 100), (0.25, 10)]], np.float32)
    columns = [library.upload(column) for column in book]

    def normal_cdf(d: Array) -> Array:
        k = 1 / (1 + 0.2316419 * abs(d))
        high = (1.330274429 * k - 1.821255978) * k + 1.781477937
        tail = xp.exp(-0.5 * d * d) * ((high * k - 0.356563782) * k + 0.31938153) * k * 0.3989422804
        return xp.where(d > 0, 1 - tail, tail)

    @library.compile
    def prices(spot: Array, strike: Array, years: Array) -> Array:
        spread = VOLATILITY * xp.sqrt(years)
        d = (xp.log(spot / strike) + (RATE + VOLATILITY**2 / 2) * years) / spread
        return spot * normal_cdf(d) - strike * xp.exp(-RATE * years) * normal_cdf(d - spread)

    def error(got: Array) -> float:
        rows = sample(n, 1000)
        want = np.array([exact_price(*option) for option in book.T[rows].tolist()])
        return relative_error(library.download(got)[rows], want)

    return Trial(n, lambda: prices(*columns), error, 1e-5)
