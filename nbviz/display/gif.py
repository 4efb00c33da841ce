"""A GIF written one frame at a time, from blocks that Pillow encodes.

docs/movies.md promises that no frame is kept in memory, and that a killed run's GIF has them all.
Pillow's ``save`` holds every frame until the end, and PyAV always holds the newest one back.
"""

from __future__ import annotations

import io
from typing import IO

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.display import video

_FASTEST = 50.0
"""Browsers show a frame of under two hundredths of a second for a tenth."""
_TRAILER = b";"


class GifWriter:
    """After each frame the file is a whole GIF. A frame holds the rectangle that has changed."""

    def __init__(self, file: IO[bytes], size: video.Size, fps: float) -> None:
        from PIL import GifImagePlugin, Image

        self.size = size
        self.frames = 0
        self._file = file
        self._period = 100 / min(video.playable(fps), _FASTEST)
        self._last: Pixels | None = None
        file.writelines(GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})[0])

    def add(self, pixels: Pixels) -> None:
        """Take RGB or RGBA of any size. The caller may reuse the buffer afterwards."""
        from PIL import GifImagePlugin, Image

        now = np.array(video.fit(pixels, self.size)[..., :3])
        rows, columns = _changed(self._last, now)
        patch = Image.fromarray(now[rows, columns]).quantize(dither=Image.Dither.NONE)
        # Delays are whole hundredths. Rounding the running time keeps the length true.
        delay = round((self.frames + 1) * self._period) - round(self.frames * self._period)
        options = {"duration": 10 * delay, "disposal": 1, "include_color_table": True}
        blocks = GifImagePlugin.getdata(patch, (columns.start, rows.start), **options)
        if self.frames:
            self._file.seek(-len(_TRAILER), io.SEEK_END)
        self._file.write(b"".join([*blocks, _TRAILER]))
        self._last, self.frames = now, self.frames + 1
        self._file.flush()

    def close(self) -> None:
        """The file is complete already."""


def _changed(before: Pixels | None, now: Pixels) -> tuple[slice, slice]:
    height, width, _ = now.shape
    if before is None:
        return slice(0, height), slice(0, width)
    differs = (before != now).reshape(height, -1)
    rows, columns = np.flatnonzero(differs.any(axis=1)), np.flatnonzero(differs.any(axis=0)) // 3
    if not len(rows):
        return slice(0, 1), slice(0, 1)
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
