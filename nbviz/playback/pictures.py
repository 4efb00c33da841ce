"""Image observations as pictures: stacks, channels first or last, bytes or floats."""

from __future__ import annotations

import math
from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from nbviz.core.arrays import Array, Pixels
from nbviz.envs.observations import SMALL
from nbviz.policies.inspection import parts

_LEAST_SIDE = 5
_MOST_TILES = 16
_GAP_SHADE = 128
_GRID_SIDE = 32
"""An image up to this size is likely a grid of small codes, as MiniGrid's is."""


def is_image(shape: Sequence[int] | None) -> bool:
    """
    >>> is_image((4, 84, 84)), is_image((7, 7, 3)), is_image((4, 17)), is_image((128,))
    (True, True, False, False)
    """
    if shape is None or not 2 <= len(shape) <= 4:
        return False
    return math.prod(shape) > SMALL and sorted(shape)[-2] >= _LEAST_SIDE


def has_image(space: gym.Space[object]) -> bool:
    return any(is_image(part.shape) for _, part in parts(space))


def has_text(space: gym.Space[object]) -> bool:
    return any(np.dtype(part.dtype).kind == "U" for _, part in parts(space))


def tiles(image: Array, stacked: int = 1) -> list[Array]:
    """Arrays of (height, width, 1 or 3), from an image that holds ``stacked`` frames or more."""
    if image.ndim == 4:
        return [tile for frame in image for tile in tiles(frame)]
    if image.ndim == 2:
        return [image[..., None]]
    height, width, last = image.shape
    first = last != 3 and height != width and (height < last or width == last)
    planes = np.moveaxis(image, 0, -1) if first else image
    depth = 3 if planes.shape[2] == 3 * stacked else 1
    return [planes[..., start : start + depth] for start in range(0, planes.shape[2], depth)]


def grid(pictures: Sequence[Pixels]) -> Pixels:
    """In reading order, with a line between them."""
    pictures = pictures[-_MOST_TILES:]
    height, width, _ = pictures[0].shape
    columns = math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    gap = 2 if width > _GRID_SIDE else 1
    size = (rows * (height + gap) - gap, columns * (width + gap) - gap, 3)
    whole = np.full(size, _GAP_SHADE, np.uint8)
    for index, picture in enumerate(pictures):
        top = index // columns * (height + gap)
        left = index % columns * (width + gap)
        whole[top : top + height, left : left + width] = picture
    return whole


def blank(like: Pixels) -> Pixels:
    """Not black, which would pass for an observation of zeros."""
    return np.full_like(like, _GAP_SHADE)


class Shading:
    """From one image's numbers to bytes. Its range only widens, so that frames do not flicker."""

    def __init__(self) -> None:
        self._low = 0.0
        self._high = 1.0

    def __call__(self, pictures: Sequence[Array]) -> list[Pixels]:
        stack = np.stack(pictures)
        if stack.dtype != np.uint8 or max(stack.shape[1:3]) <= _GRID_SIDE:
            values = np.nan_to_num(stack.astype(np.float32), posinf=0, neginf=0)
            self._low = min(self._low, math.floor(values.min()))
            high = max(self._high, float(values.max()))
            self._high = next((top for top in (1, 4, 10, 16, 255) if high <= top), high)
            stack = ((values - self._low) * (255 / (self._high - self._low))).astype(np.uint8)
        return list(np.broadcast_to(stack, (*stack.shape[:3], 3)))


def overlaid(pictures: Sequence[Pixels], heat: Sequence[Array]) -> list[Pixels]:
    """The pictures in dim grey, glowing from red to yellow up to the most ``heat`` among them."""
    level = np.nan_to_num(np.stack(heat).sum(axis=3), posinf=0)
    if min(level.shape[1:]) > _GRID_SIDE:  # A gradient is grainy, and video would lose lone pixels.
        padded = np.pad(level, ((0, 0), (1, 1), (1, 1)))
        level = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).sum(axis=(3, 4))
    share = (level / (level.max() or 1))[..., None]
    glow = np.clip(share * [0, 2, 0] + [1, -1, 0], 0, 1) * [255, 200, 0] + [0, 40, 0]
    opacity = np.minimum(2 * share, 1)
    grey = np.stack(pictures).mean(axis=3, keepdims=True) * 0.7
    return list((glow * opacity + grey * (1 - opacity)).astype(np.uint8))
