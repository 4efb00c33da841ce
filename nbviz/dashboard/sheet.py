"""The shared figure, and its picture."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.dashboard.free_panel import FreePanel
from nbviz.dashboard.grid import Grid
from nbviz.dashboard.panel import ChartPanel
from nbviz.dashboard.plot import BuiltIn
from nbviz.dashboard.slot import Slot
from nbviz.display import figures, style, text

_MESSAGE_LENGTH = 300


class Sheet:
    """Gives each subplot its panels, and pastes their pixels together.

    Each panel is drawn on the figure's canvas and then copied out of it, so a panel that spills
    over its cell cannot mark a neighbour that is not being drawn.
    """

    def __init__(self, context: AgentContext, slots: list[Slot], grid: Grid) -> None:
        self._context, self._slots, self._grid = context, slots, grid
        self._panels: dict[tuple[Slot, int], ChartPanel | FreePanel] = {}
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
        for slot in self._slots:
            stale, slot.stale = slot.stale, False
            if stale or everything:
                try:
                    self._draw_slot(slot, stale)
                except KeyboardInterrupt:
                    slot.stale = True  # Half drawn; the last picture is still to come.
                    raise

    def pixels(self) -> Pixels | None:
        canvas: Any = self.figure.canvas
        renderer = canvas.get_renderer()
        scratch = np.asarray(renderer.buffer_rgba())
        for (slot, page), panel in list(self._panels.items()):
            try:
                panel.render(renderer, scratch, self._pixels)
            except Exception as error:  # Bad mathtext, for one, shows only now.
                slot.fail(error)
                self._draw_slot(slot, stale=False)
                self._panels[slot, page].render(renderer, scratch, self._pixels)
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

    def _draw_slot(self, slot: Slot, stale: bool) -> None:
        pages = [page for owner, page in self._panels if owner is slot]
        slot.draws += bool(pages)
        for page in pages:
            if slot.failure is None:
                with slot.guarded():
                    self._panels[slot, page].draw(self._context, stale=stale, tight=self._tight)
        if slot.failure is not None:
            slot.stale = False
            for page in pages:
                cell = self._panels[slot, page].cell
                self._panels[slot, page].remove()
                panel = self._panels[slot, page] = ChartPanel(self.figure, None, page)
                panel.place(cell)
                panel.say(f"{slot.name} failed", slot.failure[:_MESSAGE_LENGTH], style.ALARM)

    def _arrange(self) -> bool:
        """Add panels for data that has appeared. Says whether the layout changed."""
        wanted = [(slot, n) for slot in self._slots for n in range(slot.panels(self._context))]
        if wanted == list(self._panels):
            return False
        (width, height), cells = self._grid.cells(len(wanted))
        self.figure.set_size_inches(width / style.DPI + 1e-9, height / style.DPI + 1e-9)
        self._pixels = np.full((height, width, 4), 255, dtype=np.uint8)
        if wanted and self._empty in self.figure.texts:
            self._empty.remove()
        old, self._panels = self._panels, {}
        for (slot, page), cell in zip(wanted, cells, strict=True):
            self._panels[slot, page] = panel = old.pop((slot, page), None) or self._new(slot, page)
            panel.place(cell)
        for panel in old.values():
            panel.remove()
        return True

    def _new(self, slot: Slot, page: int) -> ChartPanel | FreePanel:
        if slot.keeps_artists and isinstance(slot.plot, BuiltIn):
            return ChartPanel(self.figure, slot.plot, page)
        return FreePanel(self.figure, slot.plot)
