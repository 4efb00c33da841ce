"""A value map's snapshots, under a slider over training time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import ipywidgets

from nbviz.core.context import AgentContext
from nbviz.dashboard.grid import Grid
from nbviz.dashboard.panel import ChartPanel
from nbviz.dashboard.plot import BuiltIn
from nbviz.display import figures, images


class _Page(BuiltIn):
    def __init__(self, paint: Callable[[ChartPanel], None]) -> None:
        super().__init__("", None)
        self._painter = paint

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        self._painter(panel)


def over_time(steps: Sequence[int], pages: int, paint: Callable[[ChartPanel, int], None]) -> Any:
    """A slider that starts at the last of ``steps``. ``paint`` draws a panel for an index."""
    (width, height), cells = Grid().cells(pages)
    figure, last = figures.new_figure(width, height), len(steps) - 1
    drawing = threading.Lock()  # Some kernels handle a widget's events on other threads.
    wanted = last
    page = _Page(lambda panel: paint(panel, wanted))
    panels = [ChartPanel(figure, page, number) for number in range(pages)]
    for panel, cell in zip(panels, cells, strict=True):
        panel.place(cell)

    @lru_cache(maxsize=128)
    def picture(index: int) -> bytes:
        nonlocal wanted
        wanted = index
        for panel in panels:
            panel.draw(AgentContext(), stale=True, tight=True)
        return images.png(figures.sharp_pixels(figure))

    slider = ipywidgets.IntSlider(last, 0, last, description="Evaluation", readout=False)
    label = ipywidgets.Label()
    image = ipywidgets.Image(format="png", width=width, layout={"max_width": "100%"})

    def show(_: object = None) -> None:
        with drawing:
            index = slider.value
            image.value, label.value = picture(index), f"step {steps[index]:,}"

    slider.observe(show, "value")
    show()
    return ipywidgets.VBox([ipywidgets.HBox([slider, label]), image])
