"""The shared figure, and its picture."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.dashboard.free_panel import FreePanel
from nbviz.dashboard.grid import Grid
from nbviz.dashboard.panel import ChartPanel
from nbviz.dashboard.plot import BuiltIn, paint
from nbviz.dashboard.subplot import Subplot
from nbviz.display import figures, style, text

_MESSAGE_LENGTH = 300


class DashboardFigure:
    """Gives each subplot its panels, and pastes their pixels together.

    Each panel is drawn on the figure's canvas and then copied out of it, so a panel that spills
    over its cell cannot mark a neighbour that is not being drawn.
    """

    def __init__(self, context: AgentContext, subplots: list[Subplot], grid: Grid) -> None:
        self._context, self._subplots, self._grid = context, subplots, grid
        self._panels: dict[tuple[Subplot, int], ChartPanel | FreePanel] = {}
        self._tight = False
        size, _ = grid.cells(0)
        self.figure = figures.new_figure(*size)
        self._pixels: Pixels = np.empty((0, 0, 4), dtype=np.uint8)
        why = "Nothing to show: no subplot has data for this phase."
        look = text.literal(why, color=style.MUTED)
        self._empty = self.figure.text(0.5, 0.5, why, ha="center", **look)

    def __len__(self) -> int:
        return len(self._panels)

    def draw(self, *, tight: bool) -> None:
        """Update the stale panels' artists. ``tight`` limits leave no room for data to come."""
        everything = self._arrange() or tight != self._tight
        self._tight = tight
        for subplot in self._subplots:
            stale, subplot.stale = subplot.stale, False
            if stale or everything:
                try:
                    self._draw_subplot(subplot, stale)
                except KeyboardInterrupt:
                    subplot.stale = True  # Half drawn; the last picture is still to come.
                    raise

    def pixels(self) -> Pixels | None:
        canvas: Any = self.figure.canvas
        renderer = canvas.get_renderer()
        scratch = np.asarray(renderer.buffer_rgba())
        for (subplot, page), panel in list(self._panels.items()):
            try:
                panel.render(renderer, scratch, self._pixels)
            except Exception as error:  # Bad mathtext, for one, shows only now.
                subplot.fail(error)
                self._draw_subplot(subplot, stale=False)
                self._panels[subplot, page].render(renderer, scratch, self._pixels)
        return self._pixels if self._panels else None

    def still(self) -> tuple[Pixels, int] | None:
        """The picture to keep, and how many times larger than a live one it is."""
        if not self._panels:
            return None
        try:
            return figures.sharp_pixels(self.figure), figures.SHARP
        except Exception:
            self.pixels()  # Finds the panel at fault, and shows its error instead.
            return figures.sharp_pixels(self.figure), figures.SHARP

    def _draw_subplot(self, subplot: Subplot, stale: bool) -> None:
        pages = [page for owner, page in self._panels if owner is subplot]
        subplot.draws += bool(pages)
        for page in pages:
            if subplot.failure is None:
                with subplot.guarded():
                    self._panels[subplot, page].draw(self._context, stale=stale, tight=self._tight)
        if subplot.failure is not None:
            subplot.stale = False
            for page in pages:
                cell = self._panels[subplot, page].cell
                self._panels[subplot, page].remove()
                panel = self._panels[subplot, page] = ChartPanel(self.figure, None, page)
                panel.place(cell)
                panel.say(f"{subplot.name} failed", subplot.failure[:_MESSAGE_LENGTH], style.ALARM)

    def _arrange(self) -> bool:
        """Add panels for data that has appeared. Says whether the layout changed."""
        wanted = [
            (subplot, n) for subplot in self._subplots for n in range(subplot.panels(self._context))
        ]
        if wanted == list(self._panels):
            return False
        (width, height), cells = self._grid.cells(len(wanted))
        self.figure.set_size_inches(width / style.DPI + 1e-9, height / style.DPI + 1e-9)
        self._pixels = np.full((height, width, 4), 255, dtype=np.uint8)
        if wanted and self._empty in self.figure.texts:
            self._empty.remove()
        old, self._panels = self._panels, {}
        for (subplot, page), cell in zip(wanted, cells, strict=True):
            self._panels[subplot, page] = panel = old.pop((subplot, page), None) or self._new(
                subplot, page
            )
            panel.place(cell)
        for panel in old.values():
            panel.remove()
        return True

    def _new(self, subplot: Subplot, page: int) -> ChartPanel | FreePanel:
        if subplot.keeps_artists and isinstance(subplot.plot, BuiltIn):
            return ChartPanel(self.figure, partial(paint, subplot.plot), page)
        return FreePanel(self.figure, subplot.plot)
