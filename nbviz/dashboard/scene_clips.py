"""The evaluations' clips in a dashboard's scene."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from nbviz.charts import marks
from nbviz.charts.scene import Panel, Playable, Scene
from nbviz.core.context import AgentContext, Clips
from nbviz.core.episode import Clip
from nbviz.core.history import HistoryData
from nbviz.core.text import short

_WAIT, _LATE_WAIT = 1.0, 300.0
"""Seconds that the end of a run waits for its last clips, and that a thread then goes on to."""
_LATE_INTERVAL = 1.0
"""Seconds between two showings of late clips, at the least, since each sends the whole view."""


class SceneClips:
    """Adds the clips that are ready to a dashboard's scene."""

    def __init__(self, context: AgentContext) -> None:
        self._context = context
        self._playables: dict[int, Playable] = {}
        self._kept = Scene([])

    def kept(self, scene: Scene, *, waits: bool) -> Scene:
        """The same as ``added``, for the scene that stays."""
        if waits and _can_play(scene.panels):
            self._wait(_WAIT)
        self._kept = self.added(scene)
        return self._kept

    def add_late(self, show: Callable[[Scene], None]) -> None:
        """If the kept scene lacks clips, have a thread show it again as they come."""
        if self._kept.clips_coming:
            name = "nbviz-last-clips"
            threading.Thread(target=self._show_late, args=[show], name=name, daemon=True).start()

    def added(self, scene: Scene) -> Scene:
        if not _can_play(scene.panels):
            return scene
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
                self._wait(_LATE_INTERVAL)
                scene = self.added(shown)
                if scene.clips_coming and monotonic() >= deadline:
                    note = "Some clips took too long. Use nbviz.replay(run)."
                    scene = replace(scene, clip_note=note, clips_coming=False)
                if scene.clips.keys() != shown.clips.keys() or not scene.clips_coming:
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


def _can_play(panels: Sequence[Panel]) -> bool:
    """Whether anything in them could start a clip."""
    return any(
        isinstance(mark, marks.Series | marks.Image) and mark.plays
        for panel in panels
        for chart in panel.charts
        for mark in chart.marks.values()
    )
