"""Prints the values that monte_carlo.rs and integrals.rs pin, from the documented streams alone."""

from math import exp, sqrt
from statistics import NormalDist

MASK = 0xFFFFFFFF


def block(key: int, index: int, stream: int, slot: int = 0) -> list[int]:
    a, b, c, d = (0, index & MASK, index >> 32, stream) if stream < 2 else (index & MASK, index >> 32, slot, stream)
    low, high = key & MASK, key >> 32
    for _ in range(10):
        p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = q >> 32 ^ b ^ low, q & MASK, p >> 32 ^ d ^ high, p & MASK
        low, high = (low + 0x9E3779B9) & MASK, (high + 0xBB67AE85) & MASK
    return [a, b, c, d]


def normal(high: int, low: int) -> float:
    tail = (high - (high >> 31 << 32)) / 2**32 + ((low >> 1) + 0.5) / 2**63
    return -NormalDist().inv_cdf(abs(tail)) * (1 if tail > 0 else -1)


def sobol(key: int, point: int, axis: int) -> float:
    """One of the first two coordinates of a point of scramble 0, digit by digit."""
    gray, number, plain = point ^ point >> 1, 1, 0
    for bit in range(32):
        plain ^= (gray >> bit & 1) * number << 31 - bit
        number ^= 2 * number * axis
    random = [words[0] << 32 | words[1] for words in (block(key, axis, 6, slot) for slot in range(33))]
    digits = random[32]
    for digit in range(32):
        digits ^= (plain >> 31 - digit & 1) * ((1 << 63 | random[digit]) >> digit)
    return (digits >> 37 << 25 | (digits & MASK) >> 7) / 2**52


def asian(n: int) -> float:
    mean, variance = 0.03 * (n + 1) / (2 * n), 0.04 * (n + 1) * (2 * n + 1) / (6 * n * n)
    d, cdf = mean / sqrt(variance), NormalDist().cdf
    return 100 * exp(-0.05) * (exp(mean + variance / 2) * cdf(d + sqrt(variance)) - cdf(d))


words = [[block(0x0123456789ABCDEF, i // 4, stream)[i % 4] for stream in (0, 1)] for i in range(6)]
print("ints", [((high << 32 | low) * 1003 >> 64) - 3 for high, low in words])
print("uniform", [(high >> 5 << 26 | low >> 6) / 2**53 for high, low in words[:3]])
print("normal", [normal(*pair) for pair in words[:3]])
print("keys", [w[1] << 32 | w[0] for w in (block(7, 1, 3), block(7, 1, 2), block(7, 0, 4))])
print("12 steps", round(asian(12), 6))
print("252 steps", round(asian(252), 6))
print("sobol", [sobol(7, point, axis) for point, axis in [(0, 0), (5, 1), (70_000, 0), (70_000, 1)]])
