"""A cell in which a user's subplot draws what it likes."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from nbviz.charts.grid import Box
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.events import PLAY_EVENTS, TRAIN_EVENTS
from nbviz.dashboard.plot import Plot
from nbviz.display import figures, style, text

_MARGINS = (52, 40, 16, 42)  # Left, bottom, right and top, as in the built-in panels.
_EDGE = 5


class FreePanel:
    def __init__(self, figure: Figure, plot: Plot) -> None:
        self._figure, self._plot = figure, plot
        self._main = figure.add_axes((0, 0, 1, 1))
        self._extra: list[Axes] = []
        """Twin axes and colour bars."""
        self._frame = Bbox.unit()
        """What all of them were placed in, as a share of the figure."""
        self._drawn = self._rendered = False
        self.cell = Box(0, 0, 1, 1)

    def place(self, cell: Box) -> None:
        self.cell, self._rendered = cell, False
        self._move(self._inset(*_MARGINS))
        if self._drawn:
            self._fit()

    def draw(self, context: AgentContext, *, stale: bool) -> None:
        if not stale:
            if not self._drawn:
                self._wait(context)
            return
        self._clear()
        before = set(self._figure.axes)
        try:
            self._plot.draw(self._main, context)
        finally:
            self._extra = [axes for axes in self._figure.axes if axes not in before]
        self._drawn = True
        self._fit()

    def render(self, renderer: RendererAgg, scratch: Pixels, target: Pixels) -> None:
        if not self._rendered:
            scratch[self.cell.area] = 255
            for axes in sorted((self._main, *self._extra), key=Axes.get_zorder):
                axes.draw(renderer)
            target[self.cell.area] = scratch[self.cell.area]
            self._rendered = True

    def remove(self) -> None:
        self._remove_extra()
        if self._main in self._figure.axes:
            self._main.remove()

    def _wait(self, context: AgentContext) -> None:
        self._clear()
        self._main.set_axis_off()
        events = self._plot.plot_type & (PLAY_EVENTS if context.is_play else TRAIN_EVENTS)
        names = " or ".join(str(event.name) for event in events)
        why = text.wrap(
            f"{type(self._plot).__name__} is waiting for {names}.", self.cell.width - 80
        )
        self._main.text(0.5, 0.5, why, ha="center", **text.literal(why, color=style.MUTED))

    def _clear(self) -> None:
        self._remove_extra()
        axes = self._main
        axes.clear()
        axes.tick_params(reset=True, which="both")
        axes.set(aspect="auto", adjustable="box", anchor="C", box_aspect=None, axes_locator=None)
        axes.set_frame_on(True)
        self._frame = self._inset(*_MARGINS)
        axes.set_position(self._frame)
        figures.style_axes(axes)
        axes.set_prop_cycle(color=style.PALETTE)
        self._rendered = False

    def _remove_extra(self) -> None:
        for axes in reversed(self._extra):
            if axes in self._figure.axes:
                self._figure.delaxes(axes)
        self._extra = []

    def _fit(self) -> None:
        """Shrink the axes until their labels lie inside the cell."""
        renderer = figures.renderer_of(self._figure)
        boxes = [axes.get_tightbbox(renderer) for axes in (self._main, *self._extra)]
        used = Bbox.union([box for box in boxes if box is not None] or [self._main.bbox])
        room = self._inset(*[_EDGE] * 4).transformed(self._figure.transFigure)
        over = (room.x0 - used.x0, room.y0 - used.y0, used.x1 - room.x1, used.y1 - room.y1)
        if max(over) > 0:
            most = min(self.cell.width, self.cell.height) / 4
            more = [min(max(amount, 0), most) for amount in over]
            self._move(self._inset(*(a + b for a, b in zip(_MARGINS, more, strict=True))))

    def _move(self, frame: Bbox) -> None:
        old, self._frame = self._frame, frame
        places = [(axes, axes.get_position(original=True)) for axes in (self._main, *self._extra)]
        for axes, place in places:
            axes.set_position(
                Bbox((place.get_points() - old.p0) / old.size * frame.size + frame.p0)
            )

    def _inset(self, left: float, bottom: float, right: float, top: float) -> Bbox:
        width, height = self._figure.bbox.size
        cell = self.cell
        return Bbox.from_extents(
            (cell.left + left) / width,
            1 - (cell.top + cell.height - bottom) / height,
            (cell.left + cell.width - right) / width,
            1 - (cell.top + top) / height,
        )
