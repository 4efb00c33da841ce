"""Recording an episode as a :class:`Clip`, reading one back, and fitting one to a size."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.episode import Clip
from nbviz.display import ansi, video

CELL_BUDGET = 8_000_000
"""The most bytes that a replay or a movie adds to a notebook."""
_SMALL = 256
"""A frame with no side above this is enlarged: H.264 keeps one colour for four pixels."""
_ROUGH_QUALITY = 32
_LEAST_SIDE = 320
"""Frames are skipped before they get smaller than this."""
_TINY_SIDE = 64
_MARGIN = 1.2
"""Frames that lie further apart differ more, so each takes more bytes."""

_Frame = TypeVar("_Frame")


class ClipRecorder:
    """Records one episode. A failure ends the recording and nothing else.

    Args:
        fps: Steps a second.
        stride: How many steps lie between the frames that it is given.
        side: The most pixels along the video's longer side.

    Attributes:
        failure: A sentence that says why recording ended early, if it did.
    """

    def __init__(self, fps: float, side: int | None = None, stride: int = 1) -> None:
        self.failure: str | None = None
        self._side = side or 2**16
        self._fps = video.playable(fps / stride)
        self._stride = stride
        self._file = io.BytesIO()
        self._writer: video.Mp4Writer | None = None
        self._texts: list[str] = []
        self._scale = 1
        self._frames = 0

    def record(self, render: Callable[[], Pixels | str | None]) -> None:
        """Add the frame that ``render`` returns: text, or RGB bytes."""
        if self.failure is not None:
            return
        step = self._frames * self._stride
        try:
            frame = render()
            if frame is None:
                self.failure = f"The env's render() gave nothing at step {step:,}."
            else:
                self.add(frame)
        except Exception as error:
            cause = f"{type(error).__name__}: {error!s:.200}"
            self.failure = f"Rendering failed at step {step:,} ({cause})."
            checks.warn_failed("Rendering the env", error)

    def finish(self) -> Clip | None:
        """What has been recorded, if anything has."""
        if not self._frames:
            return None
        if self._writer is None:
            return Clip(len(self._texts), self._fps, texts=self._texts, stride=self._stride)
        self._writer.close()
        width, height = self._writer.size
        frames = self._writer.frames
        data = self._file.getvalue()
        return Clip(frames, self._fps, data, [], width, height, self._scale, self._stride)

    def add(self, frame: Pixels | str) -> None:
        """As ``record``, but a failure is raised."""
        if isinstance(frame, str):
            if self._writer is None:
                self._texts.append(frame)
            else:
                self._writer.add(ansi.to_pixels(frame))
        elif self._texts:
            raise TypeError("render() gave text at first, and now a picture.")
        else:
            width, height = video.size_of(frame)
            if self._writer is None:
                if max(width, height) <= _SMALL:
                    self._scale = 2 * math.ceil(_SMALL / max(width, height) / 2)
                if max(width, height) * self._scale > self._side:
                    self._scale = max(int(self._side // max(width, height)), 1)
                factor = min(self._scale, self._side // 2 * 2 / max(width, height))
                size = (max(round(width * factor), 2), max(round(height * factor), 2))
                self._writer = video.Mp4Writer(self._file, size, self._fps)
            if self._scale > 1 and max(width, height) <= 2 * max(self._writer.size):
                frame = frame.repeat(self._scale, axis=1).repeat(self._scale, axis=0)
            self._writer.add(frame)
        self._frames += 1


def pictures(clip: Clip) -> Iterator[Pixels]:
    """Each frame as RGB. Text is drawn as a terminal would show it."""
    return map(ansi.to_pixels, clip.texts) if clip.texts else video.read(clip.video)


def first_frame(clip: Clip) -> Pixels | str | None:
    """``None`` if its video is damaged."""
    return clip.texts[0] if clip.texts else video.first_frame(clip.video)


def size_of(clip: Clip) -> video.Size:
    """Of the smallest picture that holds each of the frames."""
    if not clip.texts:
        return clip.width, clip.height
    sizes = [video.size_of(ansi.to_pixels(text)) for text in set(clip.texts)]
    return max(size[0] for size in sizes), max(size[1] for size in sizes)


def video_bytes(clip: Clip) -> int:
    return len(clip.video)


def fitted(
    clip: Clip,
    limit: int,
    *,
    steps: int,
    cost: Callable[[Clip], int] = video_bytes,
    least_side: int = _LEAST_SIDE,
) -> Clip | None:
    """The clip at a ``cost`` of at most ``limit``: smaller and rougher, then with fewer frames.

    It still runs to the end of the ``steps`` that it shows. ``None`` if not even its ends fit, or
    if its video is damaged.
    """
    size = cost(clip)
    if size <= limit:
        return clip
    if limit <= 0 or (not clip.texts and video.first_frame(clip.video) is None):
        return None
    # The lower quality often does the rest, so the first try keeps every frame.
    side, _ = reduction(max(clip.width, clip.height), size / limit, least_side)
    skip = 1
    while True:
        smaller = _thinned(clip, side, skip, steps)
        size = cost(smaller)
        if size <= limit:
            return smaller
        if skip >= clip.frames:  # Only the two ends are left.
            if side <= _TINY_SIDE:
                return None
            least_side = _TINY_SIDE
        side, rest = reduction(side, _MARGIN * size / limit, least_side)
        skip = min(math.ceil(skip * rest), clip.frames)


def reduction(side: int, excess: float, least_side: int = _LEAST_SIDE) -> tuple[int, float]:
    """For a clip that is ``excess`` times too large: its new longer side, and the excess left.

    An encoder's output grows about as a frame's side does, not as its area.

    >>> reduction(600, 1.5), reduction(640, 6), reduction(100, 3)
    ((400, 1.0), (320, 3.0), (100, 3))
    """
    if side <= least_side:
        return side, excess
    if side / excess >= least_side:
        return int(side / excess), 1.0
    return least_side, excess * least_side / side


def _thinned(clip: Clip, side: int, skip: int, steps: int) -> Clip:
    """One frame in ``skip``, and the one that shows the last step."""
    end = math.ceil(steps / clip.stride)
    fps = video.playable(clip.fps / skip)
    stride = clip.stride * skip

    def kept(frames: Iterable[_Frame]) -> Iterator[_Frame]:
        return (frame for index, frame in enumerate(frames) if index % skip == 0 or index == end)

    if clip.texts:
        texts = list(kept(clip.texts))
        return replace(clip, frames=len(texts), fps=fps, texts=texts, stride=stride)
    scale = side / max(clip.width, clip.height)
    size = (max(round(clip.width * scale), 2), max(round(clip.height * scale), 2))
    file = io.BytesIO()
    writer = video.Mp4Writer(file, size, fps, quality=_ROUGH_QUALITY)
    for pixels in kept(video.read(clip.video)):
        writer.add(video.resized(pixels, size))
    writer.close()
    width, height = writer.size
    return Clip(writer.frames, fps, file.getvalue(), width=width, height=height, stride=stride)
