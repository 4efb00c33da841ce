"""Returns over training, and whether two sets of them differ by more than their noise."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.diagnosis import charts

_BLOCKS = 12
_DRAWN = 60


class Level(NamedTuple):
    """The mean of some returns, their deviation and their count."""

    mean: float
    deviation: float
    size: int

    @classmethod
    def of(cls, values: Floats) -> Level:
        deviation = float(values.std(ddof=1)) if len(values) > 1 else 0.0
        return cls(float(values.mean()), deviation, len(values))

    def above(self, other: Level, errors: float) -> bool:
        """Whether the mean is higher by more than this many standard errors."""
        error = math.hypot(*(one.deviation / math.sqrt(one.size) for one in (self, other)))
        return self.mean - other.mean > errors * error + rounding(self.mean, other.mean)


def rounding(*values: float) -> float:
    """A difference up to this may come from adding the same float32s in another order."""
    return 1e-6 * max(map(abs, values))


class Curve(NamedTuple):
    """Finite returns in the order of their steps: of episodes, or a tool's means of them."""

    steps: Floats
    values: Floats

    def part(self, start: float, end: float, least: int = 5) -> Level:
        """Between two shares of the steps, and further in where that holds too few."""
        first, last = self.steps[0], self.steps[-1]
        low = int(np.searchsorted(self.steps, first + start * (last - first), side="left"))
        high = int(np.searchsorted(self.steps, first + end * (last - first), side="right"))
        high = len(self.steps) if end >= 1 else high
        low = max(min(low, high - least), 0)
        return Level.of(self.values[low : max(high, low + least)])

    def blocks(self) -> list[tuple[float, Level]]:
        """The last step and the level of each of up to twelve equal spans of steps."""
        edges = np.linspace(self.steps[0], self.steps[-1], _BLOCKS + 1)[1:-1]
        cuts = np.searchsorted(self.steps, edges, side="right")
        parts = zip(np.split(self.steps, cuts), np.split(self.values, cuts), strict=True)
        return [(float(steps[-1]), Level.of(values)) for steps, values in parts if len(steps)]

    def draw(self, chart: Chart, label: str, color: str) -> None:
        steps, values = self
        if len(steps) > _DRAWN:
            steps = np.array([part[-1] for part in np.array_split(steps, _DRAWN)])
            values = np.array([part.mean() for part in np.array_split(values, _DRAWN)])
            label += ", averaged"
        charts.add_line(chart, label, values, color, steps)
