"""How a comparison is worked out and drawn."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nbviz.charts.axis_limits import Limits, checked_limits
from nbviz.core import checks
from nbviz.core.numbers import to_scalar
from nbviz.curves.bands import BANDS, CENTERS
from nbviz.curves.smoothing import METHODS

AXES = ("steps", "time", "episodes")


@dataclass
class Options:
    """The arguments of :func:`nbviz.compare`, checked."""

    metric: str | Sequence[str] = "return"
    smooth: str | None = "mean"
    window: int | None = None
    center: str = "mean"
    band: str | None = "ci"
    x: str = "steps"
    frame_skip: int = 1
    each_run: bool = False
    lengths: bool = False
    target: float | None = None
    title: str | None = None
    seed: int = 0
    xlim: Limits | None = None
    ylim: Limits | Mapping[str, Limits] | None = None

    def __post_init__(self) -> None:
        names = self.metric if isinstance(self.metric, list | tuple) else [self.metric]
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError(
                f"metric must be the name of a series or a list of those, not {self.metric!r:.60}."
            )
        if not isinstance(self.x, str):
            raise TypeError(
                f"x must be 'steps', 'time', 'episodes' or a column's name, not {self.x!r:.60}."
            )
        if self.xlim is not None:
            self.xlim = checked_limits("xlim", self.xlim)
        if isinstance(self.ylim, Mapping):
            for name in self.ylim:
                checks.choice("Each key of ylim", name, (*names, "length"))
            self.ylim = {k: checked_limits("ylim", v) for k, v in self.ylim.items()}
        elif self.ylim is not None:
            self.ylim = checked_limits("ylim", self.ylim)
        checks.choice("smooth", self.smooth, (*METHODS, None))
        checks.choice("center", self.center, CENTERS)
        checks.choice("band", self.band, (*BANDS, None))
        self.window = checks.optional_count("window", self.window)
        self.frame_skip = checks.count("frame_skip", self.frame_skip)
        self.seed = checks.count("seed", self.seed, least=0)
        if self.target is not None:
            self.target = to_scalar("target", self.target)
            if not math.isfinite(self.target):
                raise ValueError(f"target must be a finite number, not {self.target}.")
        if self.title is not None:
            self.title = str(self.title)

    @property
    def metrics(self) -> list[str]:
        return [self.metric] if isinstance(self.metric, str) else list(dict.fromkeys(self.metric))

    def of_metric(self, name: str) -> Options:
        """For one metric alone. The target is for the first. The strip of lengths stays plain."""
        is_main = name in self.metrics
        ylim = self.ylim if is_main else None
        if isinstance(self.ylim, Mapping):
            ylim = self.ylim.get(name)
        target = self.target if name == self.metrics[0] else None
        each_run = self.each_run and is_main
        return replace(self, metric=name, target=target, ylim=ylim, each_run=each_run)
