"""What a check gives: a finding, a measurement that is none, or the reason that it cannot run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nbviz.core.arrays import Floats
from nbviz.core.text import short
from nbviz.display import style


class Unchecked(Exception):
    """The run lacks what a check needs. The message says what, and how to get it."""


class Series(NamedTuple):
    label: str
    x: Floats
    y: Floats
    color: str = style.TRAINING
    mark: Literal["line", "bars", "level"] = "line"
    """A level is a dashed line across the chart at each ``y``."""


class Sketch(NamedTuple):
    """A finding's chart, as data.

    Attributes:
        names: The labels of x = 0, 1, 2 and so on.
        at: An x to mark.
    """

    title: str
    x_label: str
    series: Sequence[Series]
    names: Sequence[str] = ()
    at: float | None = None


class Finding(NamedTuple):
    step: float
    measured: str
    advice: str
    sketch: Sketch


class Outcome(NamedTuple):
    """Of one check. ``note`` is what it measured without a finding, or why it could not run."""

    kind: str
    finding: Finding | None = None
    note: str = ""
    checked: bool = True


def number(value: float) -> str:
    """
    >>> [number(value) for value in (-1234.5, 9.3333, 2.5e7)]
    ['-1,234', '9.33', '25M']
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else short(value)
