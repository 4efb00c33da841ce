"""Recording what the policy was given, and what its action depended on."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nbviz.core import checks
from nbviz.core.arrays import Array, Pixels
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip, Features, Views
from nbviz.core.numbers import to_numpy
from nbviz.display.clips import ClipRecorder
from nbviz.playback import pictures
from nbviz.playback.saliency import Saliency
from nbviz.policies.inspection import Inspector, Path, name_of, parts

_WHOLE = "obs"
_MOST_FEATURES = 512
_MOST_IMAGES = 6
_MOST_LETTERS = 2_000


class _Videos:
    """Videos by title that stay in step. One that has no picture for a frame gets a blank one.

    In a turn-based game, an agent observes only on its own turn.
    """

    def __init__(self, new_recorder: Callable[[], ClipRecorder]) -> None:
        self._new_recorder = new_recorder
        self._frames = 0
        self._recorders: dict[str, ClipRecorder] = {}
        self._blanks: dict[str, Pixels] = {}

    def add(self, shown: dict[str, Pixels]) -> None:
        for title, picture in shown.items():
            if title not in self._recorders and len(self._recorders) < _MOST_IMAGES:
                self._recorders[title] = self._new_recorder()
                self._blanks[title] = pictures.blank(picture)
                for _ in range(self._frames):
                    self._recorders[title].record(self._blanks[title].view)
        for title, recorder in self._recorders.items():
            recorder.record(shown.get(title, self._blanks[title]).view)
        self._frames += 1

    def finish(self) -> dict[str, Clip]:
        clips = {title: recorder.finish() for title, recorder in self._recorders.items()}
        return {title: clip for title, clip in clips.items() if clip is not None}


class ViewRecorder:
    """Follows one episode. A failure ends the views, and nothing else.

    Call ``add`` with each observation, ``record`` where that gets a frame, and then ``explain``.
    """

    def __init__(
        self,
        new_recorder: Callable[[], ClipRecorder],
        inspector: Inspector,
        *,
        shows_input: bool,
        saliency: Saliency | None,
    ) -> None:
        self._inspector = inspector
        self._shows_input = shows_input
        self._saliency = saliency
        self._preprocess = inspector.preprocessor() if shows_input or saliency else None
        self._seen = _Videos(new_recorder)
        self._heat = _Videos(new_recorder)
        self._shadings: defaultdict[Path | None, pictures.Shading] = defaultdict(pictures.Shading)
        self._recent: deque[dict[Path, Array]] = deque(maxlen=inspector.pending_stack)
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._observation: object = None
        self._given: object = None
        self._steps = 0
        self._sizes: dict[Path, int] = {}
        self._inputs: list[NDArray[np.float32]] = []
        self._effects: list[NDArray[np.float32]] = []
        self._unexplained = False

    def add(self, observation: object) -> None:
        self._observation = observation
        for path, part in parts(observation):
            if isinstance(part, str):
                texts = self._texts[name_of(path, "observation")]
                texts += [""] * (self._steps - len(texts)) + [part[:_MOST_LETTERS]]
        self._steps += 1
        if self._preprocess is not None:
            try:
                self._take(self._preprocess(observation))
            except Exception as error:
                self._give_up(error)

    def frame(self) -> Pixels | None:
        """The newest frame in the observation's first image."""
        for _, part in parts(self._observation):
            if pictures.is_image(getattr(part, "shape", None)):
                return self._shadings[None](pictures.tiles(to_numpy(part))[-1:])[0].copy()
        return None

    def record(self) -> None:
        if self._shows_input:
            try:
                self._seen.add({self._title(path): self._picture(path) for path in self._images()})
            except Exception as error:
                self._give_up(error)
        self._unexplained = self._saliency is not None

    def explain(self, action: object, *, pictures: bool) -> None:
        if self._saliency is None or not (pictures or self._sizes):
            return
        try:
            effects = self._saliency(self._given, action)
        except Exception as error:
            self._saliency = None
            self._unexplained = False
            checks.warn_failed("Saliency", error)
            return
        if self._sizes:
            self._effects.append(self._row(effects))
        if pictures:
            self._record_saliency(effects)

    def finish(self) -> Views:
        if self._unexplained:  # No action is chosen in the last state.
            self._record_saliency({})
        clips = {
            name: Clip(self._steps, EnvInfo.fps, texts=texts + [""] * (self._steps - len(texts)))
            for name, texts in self._texts.items()
        }
        clips |= self._seen.finish() | self._heat.finish()
        if not self._sizes or not self._inputs:
            return Views(clips)
        names = [
            f"{name_of(path, _WHOLE)}[{index}]" if size > 1 else name_of(path, "observation")
            for path, size in self._sizes.items()
            for index in range(size)
        ]
        inputs = Features(names, _table(self._inputs, len(names)))
        shown = inputs if self._shows_input else None
        if self._saliency is None or not self._effects:
            return Views(clips, shown)
        shares = Features(names, self._shares(inputs.rows, self._saliency))
        method = self._saliency.method.replace("gradient", "gradient × spread")
        return Views(clips, shown, shares, method + ", images aside" * bool(self._images()))

    def _give_up(self, error: Exception) -> None:
        self._preprocess = None
        self._saliency = None
        self._shows_input = False
        self._unexplained = False
        checks.warn_failed("The view of the observation", error)

    def _take(self, given: object) -> None:
        arrays = {path: to_numpy(part) for path, part in parts(given) if not isinstance(part, str)}
        arrays = {path: part.copy() for path, part in arrays.items() if part.dtype.kind in "biuf"}
        if not self._recent:
            # A library's frame stack starts as zeros.
            blank = {path: np.zeros_like(part) for path, part in arrays.items()}
            self._recent.extend([blank] * self._inspector.pending_stack)
        self._given = given
        self._recent.append(arrays)
        features = {at: part for at, part in arrays.items() if not pictures.is_image(part.shape)}
        if len(self._recent) > 1:
            features = {
                at: np.concatenate([one[at] for one in self._recent], -1) for at in features
            }
        for path, part in features.items():
            size = min(part.size, _MOST_FEATURES - sum(self._sizes.values()))
            if size and path not in self._sizes:
                self._sizes[path] = size
        self._inputs.append(self._row(features))

    def _row(self, arrays: dict[Path, Array]) -> NDArray[np.float32]:
        row = np.full(sum(self._sizes.values()), np.nan, np.float32)
        start = 0
        for path, size in self._sizes.items():
            values = np.ravel(arrays.get(path, ()))[:size]
            row[start : start + len(values)] = values
            start += size
        return row

    def _shares(self, inputs: NDArray[np.float32], saliency: Saliency) -> NDArray[np.float32]:
        """A gradient is per unit, so it is scaled by how far its feature moved in the episode."""
        smooth = np.repeat(
            [at not in saliency.discrete for at in self._sizes], [*self._sizes.values()]
        )
        with np.errstate(all="ignore"):
            spread = inputs.astype(np.float64).std(axis=0)
            moved = smooth & (spread > 0)
            usual = np.median(spread[moved]) if moved.any() else 1.0
            scales = np.where(moved, spread, np.where(smooth, usual, 1))
            effects = _table(self._effects, len(scales)) * scales
            totals = effects.sum(axis=1, keepdims=True)
            return np.asarray(effects / np.where(totals == 0, 1, totals), np.float32)

    def _images(self) -> list[Path]:
        newest = self._recent[-1] if self._recent else {}
        return [path for path, part in newest.items() if pictures.is_image(part.shape)][
            :_MOST_IMAGES
        ]

    def _title(self, path: Path) -> str:
        shape = "×".join(map(str, self._recent[-1][path].shape))
        stack = f"the last {len(self._recent)} of " if len(self._recent) > 1 else ""
        return f"{name_of(path, 'Observation')} · {stack}{shape}"

    def _shaded(self, path: Path) -> list[Pixels]:
        stacked = self._inspector.frame_stack
        each = [tile for one in self._recent for tile in pictures.tiles(one[path], stacked)]
        return self._shadings[path](each)

    def _picture(self, path: Path) -> Pixels:
        return pictures.grid(self._shaded(path))

    def _record_saliency(self, effects: dict[Path, Array]) -> None:
        assert self._saliency is not None
        self._unexplained = False
        shown = {}
        for path in self._images():
            effect = effects.get(path, np.zeros(self._recent[-1][path].shape))
            heat = pictures.tiles(effect, self._inspector.frame_stack)
            method = "trying other values" if path in self._saliency.discrete else "input gradient"
            title = f"Saliency{f' of {name_of(path, _WHOLE)}' if path else ''} · {method}"
            shown[title] = pictures.grid(pictures.overlaid(self._shaded(path), heat))
        self._heat.add(shown)


def _table(rows: list[NDArray[np.float32]], width: int) -> NDArray[np.float32]:
    """Earlier rows lack the parts that had not turned up yet."""
    table = np.full((len(rows), width), np.nan, np.float32)
    for whole, row in zip(table, rows, strict=True):
        whole[: len(row)] = row
    return table
