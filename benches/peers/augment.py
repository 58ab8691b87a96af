"""Peers for one shuffled epoch of u8 images that are flipped, cropped and standardised."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from timing import Array, Failed, Trial, require

SIZE, SIDE, PADDING = 256, 32, 4
MEANS = np.array([125.3, 123.0, 113.9], np.float32).reshape(3, 1, 1)
DEVIATIONS = np.array([63.0, 62.1, 66.7], np.float32).reshape(3, 1, 1)

# Pairs of PyTorch tensors: images, and the row that each came from in place of a label.
Epoch = Iterable[tuple[Any, Any]]


class Pictures:
    """The steps on one image at a time, with the operations that torchvision's transforms use."""

    def __init__(self, images: Array) -> None:
        import torch

        self.images = torch.from_numpy(images)
        self.means, self.deviations = torch.from_numpy(MEANS), torch.from_numpy(DEVIATIONS)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        import random

        import torch

        image = self.images[row].flip(2) if random.random() < 0.5 else self.images[row]
        top, left = random.randint(0, 2 * PADDING), random.randint(0, 2 * PADDING)
        image = torch.nn.functional.pad(image, [PADDING] * 4)[:, top : top + SIDE, left : left + SIDE]
        return image.float().sub_(self.means).div_(self.deviations), row


def loader(workers: int, count: int) -> Trial[int]:
    require("torch")
    from torch.utils.data import DataLoader

    images = _images(count)
    start = {"multiprocessing_context": "fork", "persistent_workers": True} if workers else {}
    epoch = DataLoader(Pictures(images), SIZE, shuffle=True, num_workers=workers, **start)
    return _trial(images, lambda: epoch)


def batched(count: int) -> Trial[int]:
    """Bytes until the last step, and a crop that indexes a view of all windows, so copies whole lines."""
    require("torch")
    import torch

    images = _images(count)
    pixels, factors = torch.from_numpy(images), torch.from_numpy(1 / DEVIATIONS)
    means = torch.from_numpy(MEANS)

    def epoch() -> Epoch:
        for rows in torch.split(torch.randperm(count), SIZE):
            x = pixels.index_select(0, rows)
            mirrored = torch.nonzero(torch.rand(len(rows)) < 0.5)[:, 0]
            x.index_copy_(0, mirrored, x.index_select(0, mirrored).flip(3))
            windows = torch.nn.functional.pad(x, [PADDING] * 4).unfold(2, SIDE, 1).unfold(3, SIDE, 1)
            top, left = torch.randint(2 * PADDING + 1, (2, len(rows)))
            yield windows[torch.arange(len(rows)), :, top, left].float().sub_(means).mul_(factors), rows

    return _trial(images, epoch)


def _images(count: int) -> Array:
    return np.random.default_rng(1).integers(0, 256, (count, 3, SIDE, SIDE), np.uint8)


def _trial(images: Array, epoch: Callable[[], Epoch]) -> Trial[int]:
    def error(total: int) -> float:
        x, rows = map(np.asarray, next(iter(epoch())))
        found = {_find(image, images[row]) for image, row in zip(x, rows, strict=True)}
        if len(found) < 50:
            raise Failed("wrong answer: the images are not flipped and cropped at random")
        return abs(total - sum(range(len(images))))

    return Trial(len(images), lambda: sum(int(rows.sum()) for _, rows in epoch()), error, 0.0)


def _find(image: Array, original: Array) -> tuple[int, int, int]:
    """The flip and the crop that make `image` of `original`."""
    pixels, edges = np.rint(image * DEVIATIONS + MEANS), [(0, 0), (PADDING,) * 2, (PADDING,) * 2]
    for step in (1, -1):
        padded = np.pad(original[:, :, ::step], edges)
        for top, left in np.ndindex(2 * PADDING + 1, 2 * PADDING + 1):
            if np.array_equal(pixels, padded[:, top : top + SIDE, left : left + SIDE]):
                return step, top, left
    raise Failed("wrong answer: an image is no crop of its original")
