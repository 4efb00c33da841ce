"""A replay in a file: a page, an MP4 or a GIF."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.episode import Clip
from nbviz.display import clips, style, video
from nbviz.display.video import Size
from nbviz.playback import page
from nbviz.playback.data import EpisodeKey, ReplayData
from nbviz.storage import files

_CAPTION_HEIGHT = 30


def save(replay: ReplayData, path: Path) -> None:
    """``path`` gets the whole file, or stays as it was."""
    suffix = path.suffix.lower()
    if suffix not in (".html", ".htm", ".mp4", ".gif"):
        raise ValueError(f"A replay is saved as .html, .mp4 or .gif, and {path.name} is none.")
    by_key = {} if suffix.startswith(".htm") else _clips(replay)
    target = path.resolve()
    draft = files.partial(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            if by_key:
                _write_movie(replay, by_key, file, suffix)
            else:
                file.write(page.document(replay).encode(errors="replace"))
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _clips(replay: ReplayData) -> dict[EpisodeKey, Clip]:
    listed = replay.listed_episodes()
    by_key = {key: episode.clip for key, episode in listed.items() if episode.clip}
    lacking = [
        episode.why_no_frames or "It was not filmed."
        for episode in listed.values()
        if episode.clip is None or episode.why_no_frames
    ]
    if not by_key:
        why = lacking[0] if lacking else "Nothing was played."
        raise ValueError(f'There are no frames to save. {why} save("x.html") keeps the traces.')
    for key, clip in by_key.items():
        if not clip.texts and video.first_frame(clip.video) is None:
            raise ValueError(
                f"The stored video is damaged ({replay.label(key)}). Leave it out of at=."
            )
    if lacking:
        checks.warn(f"The movie lacks frames of {len(lacking):,} of its episodes. {lacking[0]}")
    return by_key


def _write_movie(
    replay: ReplayData, by_key: dict[EpisodeKey, Clip], file: IO[bytes], suffix: str
) -> None:
    first = next(iter(by_key.values()))
    captioned = replay.curve is not None
    if suffix == ".mp4" and len(by_key) == 1 and first.video and not captioned:
        file.write(first.video)
        return
    widths, heights = zip(*map(clips.size_of, by_key.values()), strict=True)
    size = (max(widths), max(heights))
    whole = (size[0], size[1] + _CAPTION_HEIGHT * captioned)
    fps = max(clip.fps for clip in by_key.values())
    writer = (
        video.GifWriter(Path(file.name), whole, fps)
        if suffix == ".gif"
        else video.Mp4Writer(Path(file.name), whole, fps)
    )
    try:
        for key, clip in by_key.items():
            frames = _captioned(replay, key, clip, size) if captioned else clips.pictures(clip)
            hold = fps / clip.fps  # A long episode keeps fewer of its frames, so each lasts longer.
            for index, pixels in enumerate(frames):
                for _ in range(round(index * hold), round((index + 1) * hold)):
                    writer.add(pixels)
    finally:
        writer.close()


def _captioned(replay: ReplayData, key: EpisodeKey, clip: Clip, size: Size) -> Iterator[Pixels]:
    """The frames, over a line that says when in the training they are from."""
    from matplotlib import get_data_path
    from PIL import Image, ImageDraw, ImageFont

    episode = replay.embedded[key]
    quantity = "mean return" if episode.frames_only else "return"
    words = f"{replay.label(key)} · {quantity} {episode.episode_return:.4g}"
    points = min(15, max(6, 1.7 * size[0] / len(words)))
    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", points)
    strip = Image.new("RGB", (size[0], _CAPTION_HEIGHT), style.INK)
    middle = (size[0] / 2, _CAPTION_HEIGHT / 2)
    ImageDraw.Draw(strip).text(middle, words, style.PAPER, font, anchor="mm")
    caption = np.asarray(strip)
    for pixels in clips.pictures(clip):
        yield np.concatenate([video.fit(pixels, size), caption])
