"""Earlier runs that are drawn behind a live curve, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nbviz.core.arrays import Floats


class BaselineCurve(NamedTuple):
    """The mean of a group's smoothed runs, and the lowest and highest: NaN for one run."""

    step: Floats
    center: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Baseline:
    """One group of runs."""

    label: str
    runs: int
    curves: dict[str, BaselineCurve]
    """Those of ``"return"``, ``"length"`` and ``"eval_return"`` that the runs have."""
    timed: dict[str, BaselineCurve]
    """The same with seconds in place of steps."""
