"""A finding's small chart, as a scene that the shared renderers draw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbviz.charts.grid import Grid
from nbviz.charts.marks import FEW
from nbviz.charts.scene import Chart, Panel, Scene
from nbviz.core.arrays import Floats
from nbviz.display import style
from nbviz.plot.sources import action_ticks

WIDTH, HEIGHT = 380, 230


def scene_of(chart: Chart) -> Scene:
    return Scene([Panel([chart])], Grid(panel_size=(WIDTH, HEIGHT)))


def over_training(title: str) -> Chart:
    return Chart(title, x_label="step", whole_x=True)


def over_episode(title: str) -> Chart:
    return Chart(title, x_label="step of the episode", whole_x=True)


def add_line(chart: Chart, label: str, y: Floats, color: str, x: Floats | None = None) -> None:
    """With no ``x``, the points count from 0."""
    chart.key(label, color)
    places = np.arange(len(y)) if x is None else x
    chart.line(label, places, y, color, linewidth=1.5, marker="o" * (len(y) <= FEW))


def add_level(chart: Chart, label: str, *values: float) -> None:
    chart.key(label, style.MUTED, "--")
    for value in values:
        chart.rule((label, value), value, style.MUTED)


def add_moment(chart: Chart, label: str, at: float) -> None:
    chart.key(label, style.ALARM, "--")
    chart.rule(label, at, style.ALARM, upright=True)
    chart.include(at)


def bars(title: str, x_label: str, names: Sequence[str], heights: Floats, color: str) -> Chart:
    ticks = action_ticks(tuple(names), WIDTH)
    has_room = not any("\n" in label for _, label in ticks)
    chart = Chart(title, x_label=x_label * has_room, x_ticks=ticks, y_limits=(0, None))
    chart.x_limits = (-0.6, len(names) - 0.4)
    chart.bars("", np.arange(len(names)) - 0.35, 0.7, heights, color)
    return chart
