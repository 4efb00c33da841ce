"""From what a user passes to ``log_evaluation`` to its result and its clip."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from os import PathLike

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.episode import Clip, Logged
from nbviz.core.numbers import to_scalar
from nbviz.display.clips import ClipRecorder
from nbviz.run import columns, media_arguments


def logged(returns: object, mean: object, std: object, frames: object, fps: object) -> Logged:
    """Everything is checked before the run is told of anything."""
    if (returns is None) == (mean is None) or (returns is not None and std is not None):
        raise TypeError(
            "log_evaluation takes either returns, one for each episode, or their mean= with an "
            "optional std=."
        )
    if returns is None:
        each = np.empty(0)
        average = to_scalar("mean", mean)
        deviation = math.nan if std is None else to_scalar("std", std)
    else:
        each = np.ma.compressed(columns.numbers("returns", returns))
        if not len(each):
            raise ValueError("returns is empty. Log an evaluation once an episode has ended.")
        with np.errstate(invalid="ignore"):  # An infinite return has no deviation.
            average, deviation = float(each.mean()), float(each.std())
    if deviation < 0:
        raise ValueError(f"std is a standard deviation, so it cannot be {deviation:g}.")
    rate = checks.positive("fps", to_scalar("fps", fps))
    return Logged(each, average, deviation, None if frames is None else _clip(frames, rate))


def _clip(frames: object, fps: float) -> Clip | None:
    is_one_picture = len(getattr(frames, "shape", ())) == 2 or _ends_in_channels(frames)
    is_other = isinstance(frames, str | bytes | PathLike | Mapping)
    if is_one_picture or is_other or not isinstance(frames, Iterable):
        raise TypeError(
            "frames must be a list of pictures or of texts, or an array of (frames, height, "
            f"width, channels), not {getattr(frames, 'shape', frames)!r:.60}."
        )
    recorder = ClipRecorder(fps)
    for number, frame in enumerate(frames):
        recorder.add(frame if isinstance(frame, str) else _rgb(f"frames[{number}]", frame))
    return recorder.finish()


def _ends_in_channels(frames: object) -> bool:
    shape: tuple[int, ...] = getattr(frames, "shape", ())
    return len(shape) == 3 and shape[2] in (1, 3, 4)


def _rgb(name: str, frame: object) -> Pixels:
    return np.asarray(media_arguments.as_picture(name, frame).convert("RGB"))
