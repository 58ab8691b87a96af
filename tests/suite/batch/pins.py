#!/usr/bin/env python3
"""A second implementation of the row orders, in plain integers. It prints what `pins.rs` expects."""

import struct

M32 = 2**32 - 1
EPOCH, ROUNDS, SWAP, DRAW, WINDOW, SHORT_BLOCK, SPLIT = range(7)


def words(key, index, slot):
    c, k = [index & M32, index >> 32, slot, 5], [key & M32, key >> 32]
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
