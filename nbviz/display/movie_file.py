"""A movie on disk that can be played while it is being written."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from nbviz.core.arrays import Pixels
from nbviz.display import video

KINDS = ("mp4", "gif")
_QUALITY = 18  # Finer than an env's clip: a dashboard is thin lines and small text.


def kind_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


class MovieFile:
    """Nothing is written, or written over, before the first frame.

    A frame that is larger than those before it enlarges the movie, so that none is shrunk.

    Args:
        keep: Begin with the frames of the movie that is at ``path`` already.
    """

    def __init__(self, path: Path, fps: float, *, keep: bool = False) -> None:
        self.path = path.resolve()
        self._fps = fps
        self._keep = keep
        self._kind = kind_of(path)
        self._backup = self.path.with_name(f".{self.path.name}.nbviz-partial")
        self._writer: video.Writer | None = None
        self._is_open = self._was_opened = False

    @property
    def frames(self) -> int:
        return self._writer.frames if self._writer else 0

    def add(self, pixels: Pixels) -> None:
        width, height = video.size_of(pixels)
        size = self._writer.size if self._writer else None
        if size is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._keep and self.path.is_file():
                old = next(_readable(self.path, self._kind), None)
                size = None if old is None else video.size_of(old)
        if size is None:
            self._start((width, height), None)
        elif not self._is_open or width > size[0] or height > size[1]:
            self._close()
            self._start((max(width, size[0]), max(height, size[1])), ())
        if self._writer is not None:
            self._writer.add(pixels)

    def finish(self, dropped: Container[int] = ()) -> None:
        """Close the file, without the frames of these numbers."""
        self._close()
        if dropped and self._writer is not None:
            self._start(self._writer.size, dropped)
            self._close()

    def abandon(self) -> int:
        """After a failure: keep the file if it plays. Returns the frames that it has."""
        frames = 0
        with suppress(Exception):
            self._close()
        with suppress(OSError):
            if self._was_opened and self.path.is_file():
                frames = sum(1 for _ in _readable(self.path, self._kind))
                if not frames:
                    self.path.unlink()
        return frames

    def _start(self, size: video.Size, dropped: Container[int] | None) -> None:
        """Open the file anew. Unless ``dropped`` is ``None``, its other frames are carried over.

        The old file is renamed first, since Windows cannot rename the new one while it is open.
        """
        if dropped is not None:
            self.path.replace(self._backup)
        try:
            self.path.write_bytes(b"")  # A file that may not be written is not ours to remove.
            self._was_opened = True
            if self._kind == "gif":
                self._writer = video.GifWriter(self.path, size, self._fps)
            else:
                self._writer = video.Mp4Writer(
                    self.path, size, self._fps, durable=True, quality=_QUALITY
                )
            self._is_open = True
            if dropped is not None:
                for index, pixels in enumerate(_readable(self._backup, self._kind)):
                    if index not in dropped:
                        self._writer.add(pixels)
        except BaseException:
            with suppress(Exception):
                self._close()
            if dropped is not None:
                self._backup.replace(self.path)
            raise
        self._backup.unlink(missing_ok=True)

    def _close(self) -> None:
        if self._is_open and self._writer is not None:
            self._is_open = False
            self._writer.close()


def _readable(path: Path, kind: str) -> Iterator[Pixels]:
    """The frames up to the first damaged one, as a kill or a full disk leaves at the end."""
    import av

    with suppress(av.FFmpegError, LookupError):
        yield from video.read(path, kind)
