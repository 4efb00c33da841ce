"""The dashboard as a matplotlib figure, and its pixels."""

from __future__ import annotations

import numpy as np

from nbviz.charts.drawing.panel_axes import PanelAxes
from nbviz.charts.scene import Panel
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.dashboard.free_panel import FreePanel
from nbviz.dashboard.slots import Slot, Slots
from nbviz.dashboard.subplot import Subplot
from nbviz.display import figures, style, text
from nbviz.display.images import Picture


class DashboardFigure:
    """Gives each slot its axes, and pastes their pixels together.

    Each panel is drawn on the figure's canvas and then copied out of it, so a panel that spills
    over its cell cannot mark a neighbour that is not being drawn.
    """

    def __init__(self, context: AgentContext, slots: Slots) -> None:
        self._context, self._slots = context, slots
        self._views: dict[Slot, PanelAxes | FreePanel] = {}
        self._images: dict[Slot, Panel] = {}
        self._tight = False
        size, _ = slots.grid.cells(0)
        self.figure = figures.new_figure(*size)
        self._pixels: Pixels = np.empty((0, 0, 4), dtype=np.uint8)
        why = "Nothing to show: no subplot has data for this phase."
        look = text.literal(why, color=style.MUTED)
        self._empty = self.figure.text(0.5, 0.5, why, ha="center", **look)

    def draw(self, *, tight: bool, marks: bool = True) -> None:
        """Update the artists; with no ``marks``, only those that the browser cannot draw."""
        everything = self._arrange() or tight != self._tight
        self._tight = tight
        for subplot in dict.fromkeys(slot.subplot for slot in self._views):
            if not subplot.in_marks and (subplot.stale or everything):
                stale, subplot.stale = subplot.stale, False
                try:
                    with subplot.guarded():
                        self._draw_own(subplot, stale)
                except KeyboardInterrupt:
                    subplot.stale = True  # Half drawn; the last picture is still to come.
                    raise
                if subplot.failure is not None:
                    self._show_failure(subplot)
            elif subplot.in_marks and marks:
                try:
                    self._draw_marks(subplot)
                except Exception as error:
                    subplot.fail(error)
                    self._show_failure(subplot)

    def pixels(self) -> Pixels | None:
        for slot in self._views:
            self._render(slot)
        return self._pixels if self._views else None

    def image(self, slot: Slot) -> Panel:
        """A slot that only matplotlib can draw, for a scene."""
        if slot not in self._images:
            self._render(slot)
            self._images[slot] = slot.cut_from(Picture(self._pixels, 1))
        return slot.panel or self._images[slot]

    def still(self) -> Picture | None:
        """The sharp picture to keep."""
        if not self._views:
            return None
        try:
            return figures.sharp(self.figure)
        except Exception:
            self.pixels()  # Finds the panel at fault, and shows its error instead.
            return figures.sharp(self.figure)

    def _render(self, slot: Slot) -> None:
        renderer = figures.renderer_of(self.figure)
        scratch = np.asarray(renderer.buffer_rgba())
        try:
            self._views[slot].render(renderer, scratch, self._pixels)
        except Exception as error:  # Bad mathtext, for one, shows only now.
            slot.subplot.fail(error)
            self._show_failure(slot.subplot)
            self._views[slot].render(renderer, scratch, self._pixels)

    def _draw_own(self, subplot: Subplot, stale: bool) -> None:
        for slot in self._slots.of(subplot):
            self._images.pop(slot, None)
            if isinstance(view := self._views[slot], FreePanel):
                view.draw(self._context, stale=stale)

    def _draw_marks(self, subplot: Subplot) -> None:
        for slot in self._slots.of(subplot):
            view = self._views[slot]
            if not isinstance(view, PanelAxes):  # A user's subplot whose hook has failed.
                self._show_failure(subplot)
            elif slot.panel is not None:
                view.draw(slot.panel, tight=self._tight)

    def _show_failure(self, subplot: Subplot) -> None:
        subplot.stale = False
        for slot in self._slots.of(subplot):
            slot.show_failure()
            self._views[slot].remove()
            self._views[slot] = PanelAxes(self.figure, slot.cell)
        self._draw_marks(subplot)

    def _arrange(self) -> bool:
        """Follow the slots. Says whether the layout changed."""
        slots = self._slots.all
        if slots == list(self._views):
            return False
        (width, height), _ = self._slots.grid.cells(len(slots))
        self.figure.set_size_inches(width / style.DPI + 1e-9, height / style.DPI + 1e-9)
        self._pixels = np.full((height, width, 4), 255, dtype=np.uint8)
        if slots and self._empty in self.figure.texts:
            self._empty.remove()
        old, self._views = self._views, {}
        for slot in slots:
            self._views[slot] = old.pop(slot) if slot in old else self._new(slot)
            self._views[slot].place(slot.cell)
        for view in old.values():
            view.remove()
        return True

    def _new(self, slot: Slot) -> PanelAxes | FreePanel:
        if not slot.subplot.in_marks:
            return FreePanel(self.figure, slot.subplot.plot)
        view = PanelAxes(self.figure, slot.cell)
        # Now, so that the figure's axes are in the order of the panels.
        view.charts(len(slot.panel.charts) if slot.panel else 1)
        return view
