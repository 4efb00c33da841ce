"""A value map's snapshots, under a slider over training time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import ipywidgets

from nbviz.charts.drawing.panel_axes import PanelAxes
from nbviz.charts.grid import Grid
from nbviz.dashboard.panel import ChartPanel
from nbviz.display import figures, images


def over_time(steps: Sequence[int], pages: int, paint: Callable[[ChartPanel, int], None]) -> Any:
    """A slider that starts at the last of ``steps``. ``paint`` draws a panel for an index."""
    (width, height), cells = Grid().cells(pages)
    figure, last = figures.new_figure(width, height), len(steps) - 1
    drawing = threading.Lock()  # Some kernels handle a widget's events on other threads.
    panels = [ChartPanel(page, cell, PanelAxes(figure, cell)) for page, cell in enumerate(cells)]

    @lru_cache(maxsize=128)
    def picture(index: int) -> bytes:
        for panel in panels:
            panel.draw(lambda blank: paint(blank, index), tight=True)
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
