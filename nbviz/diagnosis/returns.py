"""Returns over training, and whether two sets of them differ by more than their noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats
from nbviz.diagnosis import charts

_DRAWN = 60
_MOST_GROUPS, _GROUP = 60, 10
"""Returns are weighed in groups, of about ten or more. One by one, a long episode would count for
more than a short one of the same policy, and the mean would not be that policy's return."""


class Level(NamedTuple):
    """The mean of some returns, their deviation, and how many of equal weight they are worth."""

    mean: float
    deviation: float
    size: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Level:
        """
        >>> Level.of(np.array([0.0, 4.0]), np.array([1.0, 3.0]))
        Level(mean=3.0, deviation=2.8284271247461903, size=1.6)
        """
        weights = np.ones(len(values)) if weights is None else weights
        mean = float(np.average(values, weights=weights))
        size = float(weights.sum() ** 2 / (weights**2).sum())
        if len(values) < 2:
            return cls(mean, 0.0, size)
        variance = np.average((values - mean) ** 2, weights=weights) * size / (size - 1)
        return cls(mean, float(np.sqrt(variance)), size)

    def above(self, other: Level, errors: float) -> bool:
        """Whether the mean is higher by more than this many standard errors."""
        error = math.hypot(*(one.deviation / math.sqrt(one.size) for one in (self, other)))
        return self.mean - other.mean > errors * error + rounding(self.mean, other.mean)


def rounding(*values: float) -> float:
    """A difference up to this may come from adding the same float32s in another order."""
    return 1e-6 * max(map(abs, values))


@dataclass
class Curve:
    """Finite returns in the order of their steps: of episodes, or a tool's means of them."""

    steps: Floats
    values: Floats

    @cached_property
    def weights(self) -> Floats:
        """The steps that each return stands for, so that a few endless episodes are not outvoted.

        >>> Curve(np.r_[1:20, 100.0], np.zeros(20)).weights[-2:].round(1).tolist()
        [1.2, 81.0]
        """
        count = len(self.steps)
        if count < 2 or self.steps[-1] == self.steps[0]:
            return np.ones(count)
        gaps = np.diff(self.steps, prepend=self.steps[0])
        gaps[0] = gaps.sum() / (count - 1)
        groups = self.spans(min(max(count // _GROUP, 1), _MOST_GROUPS))
        return np.concatenate([np.full(len(gaps[one]), gaps[one].mean()) for one in groups])

    def level(self, part: slice) -> Level:
        return Level.of(self.values[part], self.weights[part])

    def part(self, start: float, end: float, least: int = 5) -> Level:
        """Between two shares of the steps, and further in where that holds too few."""
        first, last = self.steps[0], self.steps[-1]
        low = int(np.searchsorted(self.steps, first + start * (last - first), side="left"))
        high = int(np.searchsorted(self.steps, first + end * (last - first), side="right"))
        high = len(self.steps) if end >= 1 else high
        low = max(min(low, high - least), 0)
        return self.level(slice(low, max(high, low + least)))

    def spans(self, count: int) -> list[slice]:
        """The returns of each of so many equal spans of steps, less the spans that have none."""
        edges = np.linspace(self.steps[0], self.steps[-1], count + 1)[1:-1]
        cuts = [0, *np.searchsorted(self.steps, edges, side="right").tolist(), len(self.steps)]
        return [slice(low, high) for low, high in pairwise(cuts) if low < high]

    def draw(self, chart: Chart, label: str, color: str) -> None:
        steps, values = self.steps, self.values
        if len(steps) > _DRAWN:
            spans = self.spans(_DRAWN)
            steps = np.array([steps[span][-1] for span in spans])
            values = np.array([self.level(span).mean for span in spans])
            label += ", averaged"
        charts.add_line(chart, label, values, color, steps)
