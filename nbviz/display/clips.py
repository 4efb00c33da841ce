"""Recording an episode as a :class:`Clip`, and reading one back."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.episode import Clip
from nbviz.display import ansi, video

CELL_BUDGET = 8_000_000
"""The most bytes that a replay or a movie adds to a notebook."""
_SMALL = 256
"""A frame with no side above this is enlarged: H.264 keeps one colour for four pixels."""
_ROUGH_QUALITY = 32
_ROUGH_SIDE = 320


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
        self._fps, self._stride = video.playable(fps / stride), stride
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
                self._add(frame)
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
        frames, data = self._writer.frames, self._file.getvalue()
        return Clip(frames, self._fps, data, [], width, height, self._scale, self._stride)

    def _add(self, frame: Pixels | str) -> None:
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


def size_of(clip: Clip) -> video.Size:
    """Of the smallest picture that holds each of the frames."""
    if not clip.texts:
        return clip.width, clip.height
    sizes = [video.size_of(ansi.to_pixels(text)) for text in set(clip.texts)]
    return max(size[0] for size in sizes), max(size[1] for size in sizes)


def shrunk(clip: Clip, limit: int, side: int = _ROUGH_SIDE) -> Clip | None:
    """A smaller, rougher video within ``limit`` bytes. It may lack the clip's last frames."""
    size = _within(clip, side)
    frames = clip.frames if video.first_frame(clip.video) is not None else 0
    while frames:
        file = io.BytesIO()
        writer = video.Mp4Writer(file, size, clip.fps, quality=_ROUGH_QUALITY)
        with suppress(StopIteration):
            source = video.read(clip.video)
            while writer.frames < frames and (file.tell() < limit or not writer.frames):
                writer.add(video.resized(next(source), size))
        writer.close()
        if len(data := file.getvalue()) <= limit:
            return Clip(writer.frames, clip.fps, data, width=writer.size[0], height=writer.size[1])
        frames = int(writer.frames * 0.9 * max(limit, 0) / len(data))
    return None


def thinned(clip: Clip, limit: int, steps: int) -> Clip | None:
    """A smaller, rougher video within ``limit`` bytes. It may skip frames, but runs to the end.

    ``steps`` is the length of the clip's episode.
    """
    if video.first_frame(clip.video) is None:
        return None
    size, keep = _within(clip, _ROUGH_SIDE), 1
    last = math.ceil(steps / clip.stride)
    while keep <= clip.frames:
        file, fps = io.BytesIO(), video.playable(clip.fps / keep)
        writer = video.Mp4Writer(file, size, fps, quality=_ROUGH_QUALITY)
        read = 0
        for read, pixels in enumerate(video.read(clip.video), 1):
            if (read - 1) % keep == 0 or read - 1 == last:
                writer.add(video.resized(pixels, size))
            if file.tell() > limit:
                break
        writer.close()
        if len(data := file.getvalue()) <= limit:
            return Clip(writer.frames, fps, data, [], *writer.size, stride=clip.stride * keep)
        keep = math.ceil(keep * 1.2 * len(data) / max(limit, 1) * max(clip.frames / read, 1))
    return None


def _within(clip: Clip, side: int) -> video.Size:
    scale = min(1.0, side / max(clip.width, clip.height))
    return max(round(clip.width * scale), 2), max(round(clip.height * scale), 2)
