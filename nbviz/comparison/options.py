"""How a comparison is worked out and drawn."""

from __future__ import annotations

import math
from dataclasses import dataclass

from nbviz.core import checks
from nbviz.core.numbers import to_scalar
from nbviz.curves.bands import BANDS, CENTERS
from nbviz.curves.smoothing import METHODS

AXES = ("steps", "time")


@dataclass
class Options:
    """The arguments of :func:`nbviz.compare`, checked."""

    metric: str = "return"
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

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str):
            raise TypeError(f"metric must be the name of one series, not {self.metric!r:.60}.")
        checks.choice("smooth", self.smooth, (*METHODS, None))
        checks.choice("center", self.center, CENTERS)
        checks.choice("band", self.band, (*BANDS, None))
        checks.choice("x", self.x, AXES)
        self.window = checks.optional_count("window", self.window)
        self.frame_skip = checks.count("frame_skip", self.frame_skip)
        self.seed = checks.count("seed", self.seed, least=0)
        if self.target is not None:
            self.target = to_scalar("target", self.target)
            if not math.isfinite(self.target):
                raise ValueError(f"target must be a finite number, not {self.target}.")
        if self.title is not None:
            self.title = str(self.title)
