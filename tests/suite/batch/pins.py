#!/usr/bin/env python3
"""A second implementation of the row orders, in plain integers. It prints what `pins.rs` expects."""

import itertools
import math
import struct

M32 = 2**32 - 1
EPOCH, ROUNDS, SWAP, DRAW, WINDOW, SHORT_BLOCK, SPLIT, GROUP, SET, MAP, LENGTHS = range(11)
FOLD, BRANCH, SEQUENCE, ROWS = range(2, 6)


def words(key, index, slot, stream=ROWS):
    c, k = [index & M32, index >> 32, slot, stream], [key & M32, key >> 32]
    for _ in range(10):
        p, q = 0xD2511F53 * c[0], 0xCD9E8D57 * c[2]
        c = [q >> 32 ^ c[1] ^ k[0], q & M32, p >> 32 ^ c[3] ^ k[1], p & M32]
        k = [k[0] + 0x9E3779B9 & M32, k[1] + 0xBB67AE85 & M32]
    return c[1] << 32 | c[0], c[3] << 32 | c[2]


def mix(word, keys):
    word = (word ^ keys & M32) * 0x21F0AAAD & M32
    return ((word ^ word >> 15) + (keys >> 32)) * 0x735A2D97 & M32


def row_at(n, key, cell):
    if n <= 256:
        rows = list(range(n))
        for last in range(n - 1, 0, -1):
            other = words(key, last, SWAP)[0] * (last + 1) >> 64
            rows[last], rows[other] = rows[other], rows[last]
        return rows[cell]
    width = 2 ** (((n - 1).bit_length() + 1) // 2)
    height = -(-n // width)
    while True:
        high, low = divmod(cell, width)
        for first, second in (words(key, index, ROUNDS) for index in range(6)):
            high = (high + (mix(low, first) * height >> 32)) % height
            low = (low + (mix(high, second) * width >> 32)) % width
        cell = high * width + low
        if cell < n:
            return cell


def block_shuffle(n, block, window, key):
    whole = n // block
    starts = [row_at(whole, key, at) * block for at in range(whole)]
    starts.insert(words(key, 0, SHORT_BLOCK)[0] * (whole + 1) >> 64, whole * block)
    count = -(-len(starts) // window)
    for index in range(count):
        own = [start for at, start in enumerate(starts) if at * count // len(starts) == index]
        rows = [row for start in own for row in range(start, min(start + block, n))]
        inner = words(key, index, WINDOW)[0]
        yield from (rows[row_at(len(rows), inner, at)] for at in range(len(rows)))


def group_shuffle(edges, window, key):
    count = len(edges) - 1
    stages = [[] for _ in range(count - window + 1)]
    for place in range(count):
        first, end = edges[row_at(count, key, place) :][:2]
        n = end - first
        stride = next(s for s in itertools.count(n * 0x9E3779B97F4A7C15 >> 64) if math.gcd(s, n) == 1)
        own = [first + (k * stride + (words(key, place, GROUP)[0] * n >> 64)) % n for k in range(n)]
        for part in range(window):
            stage = min(max(place + part - window + 1, 0), count - window)
            stages[stage] += own[n * part // window : n * (part + 1) // window]
    for index, rows in enumerate(stages):
        yield from (rows[row_at(len(rows), words(key, index, WINDOW)[0], at)] for at in range(len(rows)))


def mixed(key, turns):
    """Rows 0 to 4 with weight 3, and rows 5 and 6 with weight 1."""
    taken = [0, 0]
    for turn in range(turns):
        which = 0 if math.floor(0.75 * (turn + 1) + 0.5) > taken[0] else 1
        first, n = [(0, 5), (5, 2)][which]
        number, at = divmod(taken[which], n)
        yield first + row_at(n, words(words(key, which, SET)[0], number, EPOCH)[0], at)
        taken[which] += 1


def fold(key, *path):
    """`Keys::fold_in` of each number but the last, which is a row's place."""
    for data in path[:-1]:
        key = words(words(key, 0, 0, BRANCH)[0], data, 0, FOLD)[0]
    return words(key, path[-1], 0, FOLD)[0]


def draw(key, index):
    """With weights 1, 0 and 3: row 0 fills 3/4 of its cell, and row 2 all that is left."""
    pick, toss = words(key, index, DRAW)
    return 0 if pick * 3 >> 64 == 0 and toss < 0.75 * 2**64 else 2


def digest(values):
    state = 0x243F6A8885A308D3
    for value in values:
        state = (state ^ value) * 0x9E3779B97F4A7C15 % 2**64
        state ^= state >> 32
    return state


key = words(42, 3, EPOCH)[0]
for n in (10, 256, 257, 1000, 2**32 + 1, 2**63):
    print(n, [row_at(n, key, at) for at in range(4)])
print("blocks", list(block_shuffle(14, 3, 2, key)))
print("draws", [draw(key, index) for index in range(16)])
print("held out", [row for row in range(20) if row_at(20, words(42, 0, SPLIT)[0], row) < 5])
bits = struct.unpack("10I", struct.pack("10f", *range(10)))
print(f"subset {digest([0, 10]):016x} data {digest([digest([10, 0, *bits])]):016x}")
print("groups", list(group_shuffle([0, 3, 8, 10, 14], 2, key)))
print("mixed", list(mixed(42, 28))[21:])
rows = sorted(row_at(10, key, at) for at in range(10))
print("by length", [rows[2 * row_at(5, words(key, 0, LENGTHS)[0], at)] for at in range(5)])
maps = words(42, 3, MAP)[0]
print("keys of a source and of a batch", fold(maps, 1, 5), fold(maps, 0, 5))
print("flips", [fold(7, 2**63 + 1, place) >> 63 for place in range(8)])
print("crop", [word * 10 >> 64 for word in words(fold(7, 2**63 + 2, 1), 0, 0, SEQUENCE)])
print("the key of noise", words(words(7, 0, 0, BRANCH)[0], 2**63, 0, FOLD)[0])
groups, sets = digest([0, 3, 10]), [digest([0, 3]), 0x3FF0 << 48, digest([3, 10]), 0x4000 << 48]
print(f"groups {groups:016x} mixed {digest(sets):016x} lengths {digest(range(10)):016x}")
parts = [[n, digest([n, 0, *bits[first : first + n]])] for first, n in [(0, 3), (3, 7)]]
print(f"shards {digest([digest(parts[0] + parts[1])]):016x}")
