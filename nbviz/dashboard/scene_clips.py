"""The evaluations' clips in a dashboard's scene."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from nbviz.charts import marks
from nbviz.charts.grid import Grid
from nbviz.charts.scene import Panel, Playable, Scene
from nbviz.core.context import AgentContext
from nbviz.core.text import short

_WAIT, _LATE_WAIT = 1.0, 300.0
"""Seconds that the end of a run waits for its last clips, and that a thread then goes on to."""


class SceneClips:
    """Makes a scene of a dashboard's panels and the clips that are ready."""

    def __init__(self, context: AgentContext, grid: Grid) -> None:
        self._context, self._grid = context, grid
        self._playables: dict[int, Playable] = {}
        self._lacking: Sequence[Panel] = []
        """The panels of a kept scene whose clips were not all ready."""

    def kept_scene(self, panels: Sequence[Panel], *, waits: bool) -> Scene:
        done = not _can_play(panels) or self._wait(_WAIT if waits else 0)
        self._lacking = [] if done else panels
        return self.scene(panels, rendering=not done)

    def add_late(self, show: Callable[[Scene], None]) -> None:
        """If the kept scene lacks clips, have a thread show it again once they are ready."""
        if self._lacking:
            name = "nbviz-last-clips"
            threading.Thread(target=self._show_late, args=[show], name=name, daemon=True).start()

    def scene(self, panels: Sequence[Panel], *, rendering: bool = True) -> Scene:
        if not _can_play(panels):
            return Scene(panels, self._grid)
        history, clips = self._context.history_data, self._context.clips
        if clips is None:  # Only episodes that were filmed as they were played.
            firsts = {
                row: one.episodes[0] for row, one in enumerate(history.played) if one.episodes
            }
            ready = {row: clip for row, one in firsts.items() if (clip := one.clip)}
            note = ""
        else:
            ready = dict(clips.ready())
            note = clips.failure or ("Clips are being rendered." if rendering else "")
        for row in ready.keys() - self._playables.keys():
            if clips is None:
                which = f"Episode 1 · return {short(firsts[row].episode_return, 4)}"
            else:
                which = clips.caption(row)
            step = history.evaluations["step"][row]
            self._playables[row] = Playable(ready[row], f"Step {step:,.0f} · {which}")
        self._playables = {row: self._playables[row] for row in ready}
        return Scene(panels, self._grid, self._playables, note)

    def _wait(self, seconds: float) -> bool:
        """Says whether all clips are ready."""
        clips = self._context.clips
        return clips is None or clips.wait(seconds)

    def _show_late(self, show: Callable[[Scene], None]) -> None:
        with suppress(Exception):  # The kernel may be closing, and the view is whole without them.
            done = self._wait(_LATE_WAIT)
            show(self.scene(self._lacking, rendering=not done))


def _can_play(panels: Sequence[Panel]) -> bool:
    """Whether anything in them could start a clip."""
    return any(
        isinstance(mark, marks.Series | marks.Image) and mark.plays
        for panel in panels
        for chart in panel.charts
        for mark in chart.marks.values()
    )
