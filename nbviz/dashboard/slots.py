"""The dashboard's cells, each with the newest description of its subplot."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from nbviz.charts import scene
from nbviz.charts.grid import Box, Grid
from nbviz.charts.marks import Image
from nbviz.charts.scene import KEPT_POINTS, LIVE_POINTS, QUICK_GROWTH, Chart, Detail, Panel
from nbviz.core.context import AgentContext
from nbviz.dashboard.panel import ChartPanel
from nbviz.dashboard.plot import BuiltIn, paint, version_of
from nbviz.dashboard.subplot import Subplot
from nbviz.display import style
from nbviz.display.images import Picture

_MESSAGE_LENGTH = 300
_KEPT_IN_ALL = 30_000
"""Points, which many long series share, so that a saved view stays small."""
_QUICK_IN_ALL, _FEWEST_POINTS = 300, 21
"""Points, which the series that grow quickly share, so that an update stays small."""
_FIRST_SECONDS = 8.0
"""A young run's x axis leaves room for this long in a movie, since each jump costs a redraw."""


@dataclass(eq=False)
class Slot:
    """``panel`` is ``None`` for a subplot that only matplotlib can draw."""

    subplot: Subplot
    page: int
    painter: ChartPanel
    panel: Panel | None = None

    @property
    def cell(self) -> Box:
        return self.painter.cell

    def cut_from(self, picture: Picture) -> Panel:
        """Its cell of the whole figure's picture, as a panel."""
        pixels, scale = picture
        rows, columns = (slice(side.start * scale, side.stop * scale) for side in self.cell.area)
        image = Image(pixels[rows, columns, :3].copy(), density=scale)
        return Panel([Chart(bare=True, marks={"": image})])

    def show_failure(self) -> None:
        words = (self.subplot.failure or "")[:_MESSAGE_LENGTH]
        self.panel = scene.note(f"{self.subplot.name} failed", words, style.ALARM)


class Slots:
    """Gives each subplot the cells that its data needs, and has the stale ones described again."""

    def __init__(self, context: AgentContext, subplots: list[Subplot], grid: Grid) -> None:
        self._context, self._subplots, self.grid = context, subplots, grid
        self.all: list[Slot] = []
        self._counts: dict[Subplot, int] = {}
        self._versions: dict[Subplot, Hashable] = {}
        self._lengths: list[int] = []
        self._final = False

    def update(self, *, final: bool) -> None:
        everything = self._arrange(recount=final) or final != self._final
        self._final = final
        if everything:
            self._versions.clear()
        detail = self._detail()
        for subplot in self._subplots:
            if subplot.in_marks and (subplot.stale or everything):
                subplot.stale = False
                try:
                    self._describe(subplot, detail)
                except KeyboardInterrupt:
                    subplot.stale = True  # Half described; the last picture is still to come.
                    raise

    def of(self, subplot: Subplot) -> list[Slot]:
        return [slot for slot in self.all if slot.subplot is subplot]

    def _describe(self, subplot: Subplot, detail: Detail) -> None:
        train = self._context.train
        young = _FIRST_SECONDS / max(train.time - train.start[1], 0.25) if train else 0
        plot = subplot.plot
        slots = self.of(subplot)
        if slots and subplot.failure is None and isinstance(plot, BuiltIn):
            with subplot.guarded():
                version = version_of(plot, self._context)
                if version is not None and version == self._versions.get(subplot):
                    return
                painter = partial(paint, plot, context=self._context)
                for slot in slots:
                    slot.panel = slot.painter.describe(painter, detail)
                    slot.panel.ahead = max(2.0, young)
                self._versions[subplot] = version
        if subplot.failure is not None:
            subplot.stale = False
            for slot in self.of(subplot):
                slot.show_failure()

    def _detail(self) -> Detail:
        history = self._context.history_data
        tables = (history.episodes, history.episodes, *history.metrics.values())
        before, self._lengths = self._lengths, [len(table) for table in tables]
        if self._final:
            long = sum(length > LIVE_POINTS for length in self._lengths)
            return Detail(min(max(_KEPT_IN_ALL // max(long, 1), LIVE_POINTS), KEPT_POINTS))
        quick = sum(
            new - old > QUICK_GROWTH for old, new in zip(before, self._lengths, strict=False)
        )
        return Detail(LIVE_POINTS, max(_QUICK_IN_ALL // max(quick, 1), _FEWEST_POINTS))

    def _arrange(self, *, recount: bool) -> bool:
        """Add cells for data that has appeared. Says whether the layout changed."""
        for subplot in self._subplots:
            if subplot.stale or recount or subplot not in self._counts:
                self._counts[subplot] = subplot.panels(self._context)
        wanted = [(subplot, n) for subplot, count in self._counts.items() for n in range(count)]
        old = {(slot.subplot, slot.page): slot for slot in self.all}
        if wanted == list(old):
            return False
        slots = []
        for (subplot, page), cell in zip(wanted, self.grid.cells(len(wanted))[1], strict=True):
            blank = ChartPanel(page, cell)
            slots.append(old.get((subplot, page)) or Slot(subplot, page, blank))
            slots[-1].painter.cell = cell
        self.all = slots
        return True
