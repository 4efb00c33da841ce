"""What a check gives: a finding, a measurement that is none, or the reason that it cannot run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nbviz.charts.scene import Chart
from nbviz.core.text import short


class Unchecked(Exception):
    """The run lacks what a check needs. The message says what, and how to get it."""


class Finding(NamedTuple):
    step: float
    measured: str
    advice: str
    chart: Chart
    examples: Sequence[str] = ()
    """Lines of what a language model wrote, with nothing unprintable in them."""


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
