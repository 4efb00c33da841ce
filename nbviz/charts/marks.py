"""What a chart can show, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.charts.map_marks import Arrows, Heatmap, Highlight
from nbviz.core.arrays import Floats, Pixels
from nbviz.curves.trace import Thinned

FAINT = 0.22
FEW = 30
"""Up to this many points, a line that asks for dots gets them."""

Dash: TypeAlias = Literal["-", "--", ":", "-."]
CLIPS_OF_A_SET = 2**20
"""A clip's number is its evaluation's row, plus this for each set before its own."""
FIRST_KEPT_CLIP = 2**30
"""That of a kept training episode is its row, plus this."""
Places: TypeAlias = Mapping[str, Floats]
"""The x of each point on other axes, by their labels. The browser offers them in a menu."""


class LegendEntry(NamedTuple):
    """``mark`` is "area", "band", a ``Dash``, or a marker of ``Points``.

    ``remark`` follows the label in brackets. It may change while the label's marks stay hidden.
    """

    label: str
    color: str
    mark: str = "-"
    alpha: float = 1.0
    remark: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Colored:
    """``label`` is the legend's entry that hides the mark, and its name under the cursor."""

    color: str
    label: str = ""
    alpha: float = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Stroked(Colored):
    width: float = 1.8
    dash: Dash = "-"
    dots: bool = False
    order: float = 3
    """Higher ones lie on top. Bands and bars are at 2."""
    detail: str = ""
    """What the cursor adds, to tell it from another mark with the same label."""


@dataclass(frozen=True, eq=False)
class Line(Stroked):
    """Drawn as it is, broken at NaN. ``x`` rises."""

    x: Floats
    y: Floats
    stairs: bool = False
    hover: bool = True
    places: Places = field(default_factory=dict)
    runs: Floats | None = None
    """For the centre of several runs, how many lie behind each point. The cursor says so."""


@dataclass(frozen=True, eq=False)
class Series(Stroked):
    """Logged values, faint under their running mean.

    Attributes:
        x: Of the newest points, rising.
        y: Their values, with NaN for those that are not finite.
        rows: The number of each in the whole series, from 0.
        summary: The whole series in buckets, if it is long.
        smooths: Whether the browser's smoothing control applies.
        mean_only: Leave the values out, where they would hide the means: 0 and 1, or many series.
        plays: Whether ``rows`` are evaluations, whose clips a click plays.
        opens: Whether a click opens the completions of that step.
        first_clip: The number of the clip of row 0.
        metric: Its name, if it is a logged metric. The reader can search for that.
    """

    x: Floats
    y: Floats
    rows: NDArray[np.intp]
    window: int = 1
    summary: Thinned | None = None
    whole: bool = True
    """Whether ``x`` and ``y`` hold every point."""
    smooths: bool = True
    mean_only: bool = False
    plays: bool = False
    opens: bool = False
    first_clip: int = 0
    metric: str = ""
    places: Places = field(default_factory=dict)
    summary_places: Places = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Band(Colored):
    x: Floats
    low: Floats
    high: Floats
    places: Places = field(default_factory=dict)
    stairs: bool = False


@dataclass(frozen=True, eq=False)
class Interval(Colored):
    """A tick at ``value`` on a level bar between its ``bounds``, under a name. ``row`` is its y."""

    row: float
    name: str
    value: float
    bounds: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Bars(Colored):
    left: Floats
    width: float
    bottom: Floats
    top: Floats


@dataclass(frozen=True, eq=False)
class Points(Colored):
    """``marker`` is one of "o", "ring", "x", "v", "^", "s" and "*".

    Attributes:
        rows: For training episodes that a click plays, the number of each one's clip. Only the
            browser draws such points.
        detail: What the cursor adds to the label.
    """

    x: Floats
    y: Floats
    marker: str = "o"
    places: Places = field(default_factory=dict)
    hover: bool = True
    rows: NDArray[np.intp] | None = None
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Rule(Colored):
    """A dashed line across the chart at a y, or up it at an x."""

    at: float
    upright: bool = False
    dash: Dash = "--"


@dataclass(frozen=True, eq=False)
class Image:
    """RGB pixels. With ``plays``, the browser shows the evaluations' clips in their place."""

    pixels: Pixels | None
    plays: bool = False
    density: int = 0
    """For a drawing of a whole panel, its pixels for each of the page's. Else 0."""


@dataclass(frozen=True, eq=False)
class Images:
    """PNG files over a training: the browser has a slider, and matplotlib draws the last."""

    steps: Sequence[float]
    pictures: Sequence[bytes]


MapMark: TypeAlias = Heatmap | Arrows | Highlight
Mark: TypeAlias = Line | Series | Band | Interval | Bars | Points | Rule | Image | Images | MapMark
