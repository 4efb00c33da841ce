"""The dashboard's view in the browser: its scene, the evaluations' clips, and its picture."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import perf_counter

from nbviz.charts import marks
from nbviz.charts.grid import Grid
from nbviz.charts.live import LiveView
from nbviz.charts.scene import Panel, Playable, Scene
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.internal import internal
from nbviz.core.text import short
from nbviz.display.viewer import Status, Viewer

_FIRST_PICTURE, _PICTURE_SHARE = 120.0, 0.004
"""The picture for a notebook saved in mid-run: seconds to the first, and its share of time."""
_WAIT, _LATE_WAIT = 1.0, 300.0
"""Seconds that the end of a run waits for its last clips, and that a thread then goes on to."""


class BrowserView:
    def __init__(self, context: AgentContext, grid: Grid) -> None:
        self._context, self._grid, self._view = context, grid, LiveView()
        self._panels: Sequence[Panel] = []
        self._playables: dict[int, Playable] = {}
        self._picture_due = perf_counter() + _FIRST_PICTURE
        self._new_picture = False

    def show(
        self, viewer: Viewer, panels: Sequence[Panel] | None, status: Status, *, anyway: bool
    ) -> None:
        """With no ``panels``, the last ones. With nothing new, it is sent only ``anyway``."""
        if anyway or (panels is not None and panels != self._panels):
            self._panels = self._panels if panels is None else panels
            viewer.page(self._view.set(self._scene(), status), whole=self._new_picture)
            viewer.status(Status(""))  # The view has the line, so that it can tell when it is old.
            self._new_picture = False

    def wants_picture(self) -> bool:
        return perf_counter() >= self._picture_due

    @contextmanager
    def taking_picture(self) -> Iterator[None]:
        start = perf_counter()
        yield
        now = perf_counter()
        self._picture_due = now + max((now - start) / _PICTURE_SHARE, _FIRST_PICTURE)

    def set_picture(self, pixels: Pixels | None, scale: int) -> None:
        if pixels is not None:
            self._view.set_picture(pixels, scale)
            self._new_picture = True

    def keep(self, viewer: Viewer, panels: Sequence[Panel], *, waits: bool) -> None:
        """Leave the view that stays. Clips that are not ready are added when they are."""
        self._panels, clips, done = panels, self._context.clips, True
        if not panels:
            viewer.remove_picture()
            return
        try:
            done = clips is None or not self._plays() or clips.wait(_WAIT if waits else 0)
        finally:
            viewer.page(self._view.set(self._scene(rendering=not done), final=True))
        if not done:
            name = "nbviz-last-clips"
            threading.Thread(target=self._add_late, args=[viewer], name=name, daemon=True).start()

    def _add_late(self, viewer: Viewer) -> None:
        clips = self._context.clips
        with suppress(Exception):  # The kernel may be closing, and the view is whole without them.
            done = clips is None or clips.wait(_LATE_WAIT)
            if viewer.shows(self._view):
                viewer.page(self._view.set(self._scene(rendering=not done), final=True))

    def _plays(self) -> bool:
        """Whether anything in the scene could start a clip."""
        return any(
            isinstance(mark, marks.Series | marks.Image) and mark.plays
            for panel in self._panels
            for chart in panel.charts
            for mark in chart.marks.values()
        )

    def _scene(self, *, rendering: bool = True) -> Scene:
        if not self._plays():
            return Scene(self._panels, self._grid)
        history, clips = internal(self._context.history), self._context.clips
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
        return Scene(self._panels, self._grid, self._playables, note)
