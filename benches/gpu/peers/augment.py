"""One shuffled epoch of u8 images that are on the device: flipped, cropped and standardised to f32.

The epoch's random numbers are drawn at once, and each batch is one fused gather.
"""

import numpy as np

from batches import places
from inputs import relative_error
from libraries import Array, Library, State
from trial import Trial

SIDE, PADDING, BATCH = 32, 4, 256
MEAN = np.array([125.3, 123.0, 113.9], np.float32).reshape(3, 1, 1)
DEVIATION = np.array([63.0, 62.1, 66.7], np.float32).reshape(3, 1, 1)


def prepare(library: Library, n: int) -> Trial:
    xp = library.xp
    pictures = np.random.default_rng(1).integers(0, 256, (n, 3, SIDE, SIDE), np.uint8)
    data = library.upload(pictures), library.upload(np.arange(n, dtype=np.int32) % 10)
    mean, scale = library.upload(MEAN), library.upload(1 / DEVIATION)
    line, channels = (library.upload(np.arange(size, dtype=np.int32)) for size in (SIDE, 3))
    # How many tops, lefts and flips there are to choose from.
    choices = library.upload(np.array([2 * PADDING + 1, 2 * PADDING + 1, 2], np.float32))
    seed, parts = library.upload(np.int32(1)), places(library, n, BATCH)

    @library.compile
    def batch(images: Array, labels: Array, order: Array, draws: Array, part: Array) -> State:
        rows, top, left, flip = order[part], draws[part, 0], draws[part, 1], draws[part, 2]
        y = (top[:, None] + line - PADDING)[:, None, :, None]
        across = xp.where(flip[:, None] == 1, SIDE - 1 - line, line)
        x = (left[:, None] + across - PADDING)[:, None, None, :]
        near_y, near_x = xp.clip(y, 0, SIDE - 1), xp.clip(x, 0, SIDE - 1)
        pixels = images[rows[:, None, None, None], channels[:, None, None], near_y, near_x]
        pixels = xp.where((y == near_y) & (x == near_x), library.cast(pixels, "float32"), 0.0)
        return (pixels - mean) * scale, labels[rows]

    def run() -> State:
        order = library.permutation(seed, n)
        draws = library.cast(library.uniform(seed + 1, (n, 3)) * choices, "int32")
        for part in parts:
            last = batch(*data, order, draws, part)
        return order, draws, *last

    def error(answer: State) -> float:
        order, draws, got, labels = map(library.download, answer)
        rows, want = order[-len(got) :], []
        for row, (top, left, flip) in zip(rows, draws[-len(got) :]):
            padded = np.pad(pictures[row], [(0, 0), (PADDING, PADDING), (PADDING, PADDING)])
            crop = padded[:, top : top + SIDE, left : left + SIDE]
            want.append(((crop[:, :, ::-1] if flip else crop) - MEAN) / DEVIATION)
        is_shuffle = np.array_equal(np.sort(order), np.arange(n))
        is_varied = [len(set(column)) for column in draws.T] == library.download(choices).tolist()
        if not (is_shuffle and is_varied and np.array_equal(labels, rows % 10)):
            return 1.0
        return relative_error(got, np.array(want))

    return Trial(n, run, error, 1e-6)
