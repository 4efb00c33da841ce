"""The clips of evaluations and of kept training episodes, in a dashboard's scene."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from nbviz.charts import marks
from nbviz.charts.scene import Panel, Playable, Scene, marks_in
from nbviz.core.context import AgentContext, Clips
from nbviz.core.episode import Clip
from nbviz.core.history import HistoryData
from nbviz.core.kept import REPLAY, KeptEpisode
from nbviz.core.text import short

_WAIT, _LATE_WAIT = 1.0, 300.0
"""Seconds that the end of a run waits for its last clips, and that a thread then goes on to."""
_LATE_INTERVAL = 1.0
"""Seconds between two showings of late clips, at the least, since each sends the whole view."""
_EMPTY_CLIP = Clip(frames=1, fps=1, texts=[""])


class SceneClips:
    """Adds the clips that are ready to a dashboard's scene."""

    def __init__(self, context: AgentContext) -> None:
        self._context = context
        self._playables: dict[int, Playable] = {}
        self._kept = Scene([])

    def kept(self, scene: Scene, *, waits: bool) -> Scene:
        """The same as ``added``, for the scene that stays."""
        if self._context.kept_clips is not None and _has_kept(scene.panels):
            self._context.kept_clips.hurry()
        if waits and _can_play(scene.panels):
            self._wait(_WAIT)
        self._kept = self._with_clips(scene)
        return self._kept

    def add_late(self, show: Callable[[Scene], None]) -> None:
        """If the kept scene lacks clips, have a thread show it again as they come."""
        if self._kept.clips_coming:
            name = "nbviz-last-clips"
            threading.Thread(target=self._show_late, args=[show], name=name, daemon=True).start()

    def added(self, scene: Scene) -> Scene:
        """Call this on the thread that steps the env, which may have to be copied."""
        if self._context.kept_clips is not None and _has_kept(scene.panels):
            self._context.kept_clips.update()
        return self._with_clips(scene)

    def _with_clips(self, scene: Scene) -> Scene:
        scene = replace(scene, clips={}, clips_coming=False)
        if _can_play(scene.panels):
            scene = self._with_evaluations(scene)
        return self._with_kept(scene) if _has_kept(scene.panels) else scene

    def _with_kept(self, scene: Scene) -> Scene:
        source = self._context.kept_clips
        history = self._context.history_data
        coming = source is not None and not source.wait(0)
        lacks = "It has no clip yet." if coming or history.status == "running" else REPLAY
        clips = dict(scene.clips)
        for kept in history.kept:
            made = source.of(kept) if source else None
            clips[marks.FIRST_KEPT_CLIP + kept.row] = _kept_playable(kept, made or lacks)
        return replace(scene, clips=clips, clips_coming=scene.clips_coming or coming)

    def _with_evaluations(self, scene: Scene) -> Scene:
        coming = not self._wait(0)  # First, or a clip that is finished meanwhile would be missed.
        self._playables = dict(self._ready())
        failures = (clips.failure for *_, clips in self._sets() if clips is not None)
        note = next(filter(None, failures), "Clips are being rendered." if coming else "")
        return replace(scene, clips=self._playables, clip_note=note, clips_coming=coming)

    def _sets(self) -> Iterator[tuple[int, HistoryData, Clips | None]]:
        """Each with the number of its first clip."""
        context = self._context
        for place, (name, history) in enumerate(context.history_data.sets().items()):
            clips = context.further_clips.get(name) if place else context.clips
            yield place * marks.CLIPS_OF_A_SET, history, clips

    def _ready(self) -> Iterator[tuple[int, Playable]]:
        for first, history, clips in self._sets():
            for row, clip in (_filmed(history) if clips is None else clips.ready()).items():
                time = float(history.evaluations["time"][row])
                playable = self._playables.get(first + row)
                if playable is None or playable.time != time:
                    playable = Playable(clip, _caption(history, clips, row), time)
                yield first + row, playable

    def _wait(self, seconds: float) -> bool:
        """Says whether all clips are ready."""
        deadline = monotonic() + seconds
        sources = [clips for *_, clips in self._sets() if clips is not None]
        are_ready = [clips.wait(max(deadline - monotonic(), 0)) for clips in sources]
        return all(are_ready)

    def _show_late(self, show: Callable[[Scene], None]) -> None:
        shown, deadline = self._kept, monotonic() + _LATE_WAIT
        with suppress(Exception):  # The kernel may be closing, and the view is whole without them.
            while shown.clips_coming:
                if self._wait(_LATE_INTERVAL) and self._context.kept_clips is not None:
                    self._context.kept_clips.wait(_LATE_INTERVAL)
                scene = self._with_clips(shown)
                if scene.clips_coming and monotonic() >= deadline:
                    note = "Some clips took too long. Use nbviz.replay(run)."
                    scene = replace(scene, clip_note=note, clips_coming=False)
                if _versions(scene) != _versions(shown) or not scene.clips_coming:
                    show(scene)
                shown = scene


def _filmed(history: HistoryData) -> dict[int, Clip]:
    """Those that were filmed as they ran."""
    played = enumerate(history.played)
    return {row: clip for row, one in played if one.episodes and (clip := one.episodes[0].clip)}


def _caption(history: HistoryData, clips: Clips | None, row: int) -> str:
    if clips is None:
        which = f"Episode 1 · return {short(history.played[row].episodes[0].episode_return, 4)}"
    else:
        which = clips.caption(row)
    parts = [history.set_name, f"Step {history.evaluations['step'][row]:,.0f}", which]
    return " · ".join(filter(None, parts))


def _kept_playable(kept: KeptEpisode, made: Clip | str) -> Playable:
    """A sentence stands in the caption of an empty clip, whose time tells it from any other."""
    played = kept.played
    caption = f"{kept.label} · step {played.step:,} · return {short(kept.episode_return, 4)}"
    if isinstance(made, Clip):
        return Playable(made, caption, played.time)
    return Playable(_EMPTY_CLIP, f"{caption}. {made}", -played.time - len(made))


def _versions(scene: Scene) -> dict[int, float]:
    return {number: playable.time for number, playable in scene.clips.items()}


def _has_kept(panels: Sequence[Panel]) -> bool:
    return any(
        isinstance(mark, marks.Points) and mark.rows is not None for mark in marks_in(panels)
    )


def _can_play(panels: Sequence[Panel]) -> bool:
    """Whether anything in them could start an evaluation's clip."""
    return any(
        isinstance(mark, marks.Series | marks.Image) and mark.plays for mark in marks_in(panels)
    )
