"""Filming the dashboard."""

from __future__ import annotations

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.episode import Clip
from nbviz.core.events import PLAY_EVENTS, PlotType
from nbviz.core.text import plural
from nbviz.dashboard.settings import Listener, Observer, View
from nbviz.display import clips, video
from nbviz.display.movie_file import KINDS, MovieFile, kind_of
from nbviz.display.viewer import NotebookViewer

_TRAINING_FPS = 10.0
_WITHIN_ITERATIONS = PlotType.TRAIN_EPISODE | PlotType.TRAIN_METRICS
_SPREAD = 100
"""About how many frames a loop with no iterations gets."""
_OPEN_ENDED_GAP = 1 / 80
"""Where the end is unknown: the steps between frames, as a share of the steps so far."""


class _Options(NamedTuple):
    path: Path | None
    fps: float | None
    plot_type: PlotType | None
    every: int


class Movie(Observer):
    """Films the dashboard: one frame for each event, however often the live picture refreshes.

    Frames go straight to the file, which plays even if the process is killed. A resumed run adds
    to its movie.

    Args:
        path: Ends in ``.mp4`` or ``.gif``. With none, the movie appears in the cell.
        fps: Frames a second. By default 10, and in a play the play's own rate.
        plot_type: The events to film. By default iterations, evaluations, played steps and played
            episodes, where a subplot uses them. A loop with no iterations gets about a hundred
            frames, spread over its steps.
        every: Film only the first of each so many of those events, and the last of all.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        fps: float | None = None,
        plot_type: PlotType | None = None,
        every: int = 1,
    ) -> None:
        file = None if path is None else checks.as_path("path", path)
        if file is not None and kind_of(file) not in KINDS:
            raise ValueError(f"A movie's name must end in .mp4 or .gif, and {path} does not.")
        if plot_type is not None and not isinstance(plot_type, PlotType):
            raise TypeError(f"plot_type must be flags of nbviz.PlotType, not {plot_type!r}.")
        rate = None if fps is None else checks.positive("fps", fps)
        self._options = _Options(file, rate, plot_type, checks.count("every", every))
        self._recordings: dict[AgentContext, _Recording] = {}

    def on_train_end(self, context: AgentContext) -> None:
        if (recording := self._recordings.pop(context, None)) is not None:
            recording.finish()

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_play:
            self.on_train_end(context)

    def _listener_for(self, view: View) -> Listener | None:
        if self._options.path is None and not isinstance(view.place, NotebookViewer):
            checks.warn('There is no cell to show the movie in. Give it a path: Movie("run.mp4").')
            return None
        recording = self._recordings[view.context] = _Recording(self._options, view)
        return recording.notice


class _Recording:
    """One movie of one run. It is kept apart so that a list of callbacks can serve many runs."""

    def __init__(self, options: _Options, view: View) -> None:
        self._options, self._view, self._context = options, view, view.context
        used = view.plot_type
        self._filmed = used & (PLAY_EVENTS | PlotType.TRAIN_ITERATION | PlotType.TRAIN_EVAL)
        self._sampled = used & _WITHIN_ITERATIONS
        if self._sampled:  # A subplot that shows what iterations bring uses them too.
            self._filmed |= PlotType.TRAIN_ITERATION
        if options.plot_type is not None:
            self._filmed, self._sampled = options.plot_type, PlotType.NONE
        self._cleanup = ExitStack()
        self._file: MovieFile | None = None
        self._events = 0
        self._samples: dict[int, int] = {}
        """The step of each frame that was filmed only for want of iterations, by its number."""
        self._next_sample = 0.0
        self._behind = self._failed = False

    def notice(self, event: PlotType) -> None:
        train = self._context.train
        if event in self._filmed:
            self._behind = self._events % self._options.every != 0
            self._events += 1
            if not self._behind:
                self._add_frame()
        elif event in self._sampled and train is not None and not train.iterating:
            self._behind = True
            if train.step >= self._next_sample:
                self._sample(train.step, train.start[0], train.total_steps)

    def finish(self) -> None:
        with self._cleanup:
            if self._behind:
                self._add_frame()
            nothing_new = self._file is None and self._context.storage.resumed
            if self._failed or nothing_new:
                return
            if self._file is None:
                checks.warn(
                    "The movie has no frames, so nothing was written. It films the events that its "
                    "subplots use, and none came. Add a subplot, or pass Movie(plot_type=...)."
                )
                return
            try:
                self._file.finish(self._surplus(self._file.frames))
                if self._options.path is None and isinstance(self._view.place, NotebookViewer):
                    self._view.place.html(_embedded(self._file, self._fps()))
            except Exception as error:
                self._fail(error)

    def _sample(self, step: int, start: int, total: int | None) -> None:
        if total is not None and total > start:
            gap = (total - start) / _SPREAD
            self._next_sample = start + ((step - start) // gap + 1) * gap
        else:
            self._next_sample = step + max(1, (step - start) * _OPEN_ENDED_GAP)
        if self._add_frame() and self._file is not None:
            self._samples[self._file.frames - 1] = step - start

    def _surplus(self, frames: int) -> set[int]:
        """The samples that turned out to be too dense, or to be no more than a warm-up."""
        train = self._context.train
        if train is not None and train.iterating and self._events:
            return set(self._samples)
        if len(self._samples) <= 1.2 * _SPREAD:
            return set()
        gap = max(self._samples.values()) / _SPREAD
        firsts = {step // gap: frame for frame, step in reversed(self._samples.items())}
        return set(self._samples) - set(firsts.values()) - {frames - 1}

    def _add_frame(self) -> bool:
        self._behind = False
        if self._failed:
            return False
        try:
            if (pixels := self._view.pixels()) is not None:
                self._file = self._file or self._open()
                self._file.add(pixels)
                return True
        except Exception as error:
            self._fail(error)
        return False

    def _open(self) -> MovieFile:
        path = self._options.path
        if path is None:
            path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "movie.mp4"
        return MovieFile(path, self._fps(), keep=self._context.storage.resumed)

    def _fps(self) -> float:
        info = self._context.env_info
        return self._options.fps or (info.fps if self._context.is_play and info else _TRAINING_FPS)

    def _fail(self, error: Exception) -> None:
        """A movie that cannot be written never ends a run."""
        self._failed = True
        kept = self._file.abandon() if self._file else 0
        fate = f"It keeps its first {plural(kept, 'frame')}" if kept else "No file was made"
        name = self._options.path or "for the cell"
        checks.warn(f"Writing the movie {name} failed: {error}. {fate}, and the run goes on.")


def _embedded(file: MovieFile, fps: float) -> str:
    data = file.path.read_bytes()
    note = ""
    poster = video.first_frame(data)
    if poster is None:
        raise ValueError("it cannot be read back")
    width, height = video.size_of(poster)
    limit = (clips.CELL_BUDGET - 500_000) * 3 // 4  # Less the poster, and before base64.
    if len(data) > limit:
        whole = Clip(file.frames, fps, data, width=width, height=height)
        small = clips.fitted(whole, limit, steps=file.frames - 1, least_side=960)
        data = small.video if small else b""
        note = (
            f"<div>To stay within {clips.CELL_BUDGET / 1e6:g} MB, this movie is shrunk, and shows "
            f"{small.frames if small else 0:,} of {file.frames:,} frames. Give Movie a path to "
            "keep it whole.</div>"
        )
    return video.as_html(data, width, poster) + note
