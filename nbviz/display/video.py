"""MP4 and GIF video, written and read one frame at a time."""

from __future__ import annotations

import gc
import io
import os
import signal
import threading
import weakref
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.display import images

if TYPE_CHECKING:
    from av import Packet, VideoStream
    from av.container import OutputContainer

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

QUALITY = 24
"""x264's rate factor: lower is better and larger."""
_RATES = (0.1, 240.0)
_KEYFRAME_INTERVAL = 25  # A seek decodes from the keyframe before it.
# Untagged video is read as BT.601 or BT.709 by its size, which shifts its colours.
_COLORS = "colorprim=bt709:transfer=iec61966-2-1:colormatrix=smpte170m"
# With each frame in a fragment of its own, a file whose writer is killed still plays. Closing
# turns it into a plain MP4, which slide programs and editors take too.
_DURABLE = {"movflags": "hybrid_fragmented+frag_every_frame", "flush_packets": "1"}
_GIF_TICKS = 100
"""A GIF counts time in hundredths of a second."""
_FASTEST_GIF = 50.0
"""Browsers show a frame of under two hundredths of a second for a tenth."""


def playable(fps: float) -> float:
    """The nearest frame rate that encoders and browsers take."""
    return float(_rate(fps))


def _rate(fps: float) -> Fraction:
    return Fraction(min(max(_RATES[0], float(fps)), _RATES[1])).limit_denominator(1001)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold an interrupt back until the end. A lost packet would spoil the frames after it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[tuple[int, FrameType | None]] = []
    try:
        signal.signal(signal.SIGINT, lambda number, frame: held.append((number, frame)))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


if hasattr(os, "register_at_fork"):
    # A closed encoder keeps its threads until the garbage collector frees it. In a forked worker of
    # a vector env, that would wait for ever for threads which the worker does not have.
    os.register_at_fork(after_in_child=gc.freeze)


class Writer:
    """Encodes each frame as it comes, and keeps none."""

    def __init__(self, container: OutputContainer, stream: VideoStream, size: Size) -> None:
        self.size = size
        self.frames = 0
        self._container, self._stream = container, stream
        stream.codec_context.width, stream.codec_context.height = size
        # PyAV 14 crashes if the garbage collector meets a container that is still open.
        weakref.finalize(self, _close_quietly, container.close)

    def add(self, pixels: Pixels) -> None:
        """Take RGB or RGBA of any size. The caller may reuse the buffer afterwards."""
        pixels = np.ascontiguousarray(fit(pixels, self.size))
        with uninterrupted():
            self._container.mux(self._encode(pixels))
            self.frames += 1

    def close(self) -> None:
        with uninterrupted(), self._container:
            self._container.mux(self._stream.encode())

    def _encode(self, pixels: Pixels) -> Sequence[Packet[VideoStream]]:
        raise NotImplementedError


class Mp4Writer(Writer):
    """H.264.

    Args:
        file: A buffer, or a path. Through a Python file, PyAV would print errors of its own.
        size: Of the frames. An odd side gains a pixel.
        durable: Put each frame in the file at once.
    """

    threads: ClassVar[int] = 0
    """As many as there are cores. One takes longer, but a third less CPU time."""

    def __init__(
        self,
        file: io.BytesIO | Path,
        size: Size,
        fps: float,
        *,
        durable: bool = False,
        quality: int = QUALITY,
    ) -> None:
        import av

        target = str(file.absolute()) if isinstance(file, Path) else file
        container = av.open(target, "w", format="mp4", options=_DURABLE if durable else {})
        # On envs' flat pictures this is as quick as ultrafast, and a third smaller. B-frames would
        # make a browser's seeks in a fragmented file miss.
        options = {"preset": "superfast", "crf": str(quality)}
        options["x264-params"] = f"{_COLORS}:keyint={_KEYFRAME_INTERVAL}:bframes=0"
        if durable:
            options["tune"] = "zerolatency"
        stream = container.add_stream("libx264", rate=_rate(fps), options=options)
        stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.thread_type = "SLICE" if durable else "FRAME"
        stream.codec_context.thread_count = self.threads
        super().__init__(container, stream, (size[0] + size[0] % 2, size[1] + size[1] % 2))

    def _encode(self, pixels: Pixels) -> Sequence[Packet[VideoStream]]:
        import av

        frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24" if pixels.shape[2] == 3 else "rgba")
        frame.pts = self.frames
        return self._stream.encode(frame)


class GifWriter(Writer):
    """Each frame has a palette of its own, and is in the file at once."""

    def __init__(self, path: Path, size: Size, fps: float) -> None:
        import av

        container = av.open(str(path.absolute()), "w", format="gif", options={"flush_packets": "1"})
        # FFmpeg's search for what has changed compares the indices of unlike palettes.
        options = {"gifflags": "0"}
        stream = container.add_stream("gif", _GIF_TICKS, options=options)
        stream.codec_context.pix_fmt = "pal8"
        super().__init__(container, stream, size)
        self._ticks_a_frame = _GIF_TICKS / min(playable(fps), _FASTEST_GIF)

    def _encode(self, pixels: Pixels) -> Sequence[Packet[VideoStream]]:
        import av

        image = images.as_image(pixels).convert("RGB").quantize()
        colors = np.reshape(image.getpalette() or [], (-1, 3))
        palette = np.full((256, 4), 255, np.uint8)  # ARGB
        palette[: len(colors), 1:] = colors
        planes = np.asarray(image), palette
        frame = av.VideoFrame.from_ndarray(planes, format="pal8")  # type: ignore[arg-type]
        # The muxer holds a frame back until the next packet says when it ends, so an empty one
        # follows. No two packets may have one time, hence the extra tick for each frame.
        frame.pts = round(self.frames * self._ticks_a_frame) + self.frames
        end = av.Packet()
        end.stream = self._stream
        end.time_base = Fraction(1, _GIF_TICKS)
        end.pts = end.dts = round((self.frames + 1) * self._ticks_a_frame) + self.frames
        return [*self._stream.encode(frame), end]


def _close_quietly(close: Callable[[], None]) -> None:
    with suppress(Exception):
        close()


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fit(pixels: Pixels, size: Size) -> Pixels:
    """The picture in the middle of a white one of ``size``, shrunk only if it is too large."""
    if size_of(pixels) == size:
        return pixels
    width, height = size_of(pixels)
    if (scale := min(size[0] / width, size[1] / height)) < 1:
        width, height = max(int(width * scale), 1), max(int(height * scale), 1)
        pixels = resized(pixels, (width, height))
    across, down = size[0] - width, size[1] - height
    margins = ((down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0))
    if max(across, down) <= 1:  # A white line along a dark picture would show.
        return np.pad(pixels, margins, mode="edge")
    return np.pad(pixels, margins, constant_values=255)


def resized(pixels: Pixels, size: Size) -> Pixels:
    from PIL import Image

    return np.asarray(Image.fromarray(pixels[..., :3]).resize(size, Image.Resampling.HAMMING))


def read(source: bytes | Path, kind: str = "mp4") -> Iterator[Pixels]:
    """The RGB frames of an ``"mp4"`` or a ``"gif"``.

    The kind is never guessed: a file from a stranger's run could be a playlist of addresses.
    """
    import av

    opened = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    with opened as file, av.open(file, "r", format=kind) as video:
        converter = av.video.reformatter.VideoReformatter()
        for frame in video.decode(video=0):
            yield np.asarray(converter.reformat(frame, format="rgb24").to_ndarray(), np.uint8)


def first_frame(source: bytes) -> Pixels | None:
    """``None`` if the video is damaged."""
    import av

    with suppress(av.FFmpegError, LookupError, OSError):
        return next(read(source), None)
    return None


def as_html(source: bytes, width: int, poster: Pixels | None) -> str:
    """A video in the one form that an untrusted notebook lets through."""
    picture = ""
    if poster is not None:
        jpeg = images.encode(images.as_image(poster), "JPEG", quality=80, optimize=True)
        picture = f' poster="data:image/jpeg;base64,{b64encode(jpeg).decode()}"'
    return (
        f'<video controls muted playsinline width="{width:d}" style="max-width:100%"{picture} '
        f'src="data:video/mp4;base64,{b64encode(source).decode()}"></video>'
    )
