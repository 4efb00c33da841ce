"""A scene is a grid of panels, a panel a stack of charts, and a chart a set of marks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbviz.charts import marks
from nbviz.charts.axis_limits import Limits
from nbviz.charts.grid import Grid
from nbviz.charts.marks import FAINT, Dash, LegendEntry, Mark, Places
from nbviz.core.arrays import Floats, Pixels
from nbviz.core.completions import Snapshot
from nbviz.core.episode import Clip
from nbviz.curves.trace import BUCKETS, Trace, finite_or_nan
from nbviz.display import style

MarkT = TypeVar("MarkT")
Ticks: TypeAlias = tuple[tuple[float, str], ...]
Locate: TypeAlias = Callable[[NDArray[np.intp]], Places]
"""Gives the places of some rows of a series on other axes."""

LIVE_POINTS, KEPT_POINTS = 500, 5_000
"""How many of a series' newest points go beside its summary: while it grows, and at the end."""
QUICK_GROWTH = 8
"""A series that gains more points than this between two charts grows quickly."""
_WHOLE_LETTERS = 3
"""So many values fill whole letters of base64. A column that slides by them keeps its text."""


class Detail(NamedTuple):
    """How much of a long series a chart holds.

    Attributes:
        points: How many of its newest go beside its summary.
        quick_points: The same if it grows quickly, so that each update would send them all.
        buckets: Of the summary, at most.
    """

    points: int = KEPT_POINTS
    quick_points: int = KEPT_POINTS
    buckets: int = BUCKETS


@dataclass(eq=False)
class Chart:
    """One pair of axes. Each mark has a key, by which matplotlib reuses its artists.

    A mark with no label takes that of the newest legend entry of its colour.

    Attributes:
        note: Shown in place of the axes, to say why there is nothing to see.
        bare: No axes, as for a picture.
        fixed: The reader can neither zoom it nor change its scale.
        cropped: What lies beyond ``y_limits`` is left out on purpose, and is not marked.
        y_scale: "linear", "log", "symlog", or "auto": log for positive values of very
            different sizes.
        weight: Its share of the panel's height, against the other charts'.
        memory: For what a subplot has worked out. The next chart in this place gets the same dict.
    """

    title: str = ""
    subtitle: str = ""
    title_color: str = style.INK
    note: str = ""
    bare: bool = False
    fixed: bool = False
    x_label: str = ""
    y_label: str = ""
    cropped: bool = False
    x_limits: Limits = (None, None)
    y_limits: Limits = (None, None)
    y_scale: str = "linear"
    x_ticks: Ticks | None = None
    y_ticks: Ticks | None = None
    whole_x: bool = False
    weight: float = 1.0
    detail: Detail = field(default_factory=Detail)
    marks: dict[Hashable, Mark] = field(default_factory=dict)
    legend: list[LegendEntry] = field(default_factory=list)
    held_x: list[float] = field(default_factory=list)
    held_y: list[float] = field(default_factory=list)
    memory: dict[Any, Any] = field(default_factory=dict)

    def add(self, key: Hashable, mark: Mark) -> None:
        if isinstance(mark, marks.Colored) and not mark.label:
            alike = [entry.label for entry in self.legend if entry.color == mark.color]
            mark = replace(mark, label=alike[-1]) if alike else mark
        self.marks[key] = mark

    def mark_of(self, kind: type[MarkT]) -> MarkT | None:
        return next((mark for mark in self.marks.values() if isinstance(mark, kind)), None)

    def key(
        self, label: str, color: str, mark: str = "-", alpha: float = 1.0, remark: str = ""
    ) -> None:
        """Add an entry to the legend."""
        if (entry := LegendEntry(label, color, mark, alpha, remark)) not in self.legend:
            self.legend.append(entry)

    def include(self, x: ArrayLike, *values: ArrayLike) -> None:
        """Make the limits hold these."""
        for held, given in ((self.held_x, x), *((self.held_y, y) for y in values)):
            numbers = _floats(given).ravel()
            if len(numbers := numbers[np.isfinite(numbers)]):
                held += [float(numbers.min()), float(numbers.max())]

    def line(
        self,
        key: Hashable,
        x: ArrayLike,
        y: ArrayLike,
        color: str,
        *,
        label: str = "",
        linewidth: float = 1.8,
        linestyle: Dash = "-",
        alpha: float = 1.0,
        marker: str = "",
        zorder: float = 3,
        stairs: bool = False,
        hover: bool = True,
        detail: str = "",
    ) -> None:
        """A point that has no neighbour gets a dot; with ``marker``, so does each of a few."""
        look: dict[str, Any] = {"color": color, "label": label, "alpha": alpha, "order": zorder}
        look |= {"width": linewidth, "dash": linestyle, "dots": bool(marker), "detail": detail}
        self.add(key, marks.Line(_floats(x), finite_or_nan(_floats(y)), stairs, hover, **look))

    def points(
        self,
        key: Hashable,
        x: ArrayLike,
        y: ArrayLike,
        color: str,
        marker: str,
        *,
        label: str = "",
        places: Places | None = None,
    ) -> None:
        """Markers that are not joined, above the lines."""
        values = finite_or_nan(_floats(y))
        self.add(
            key, marks.Points(_floats(x), values, marker, places or {}, color=color, label=label)
        )

    def band(
        self,
        key: Hashable,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        color: str,
        *,
        label: str = "",
        alpha: float = FAINT,
        places: Places | None = None,
    ) -> None:
        """A faint area, broken where its edges are not finite."""
        edges = finite_or_nan(_floats(low)), finite_or_nan(_floats(high))
        self.add(
            key, marks.Band(_floats(x), *edges, places or {}, color=color, label=label, alpha=alpha)
        )

    def bars(
        self,
        key: Hashable,
        left: ArrayLike,
        width: float,
        top: ArrayLike,
        color: str,
        *,
        bottom: ArrayLike = 0.0,
        label: str = "",
        alpha: float = 1.0,
    ) -> None:
        tops = finite_or_nan(_floats(top))
        shape = _floats(left), float(width), np.broadcast_to(_floats(bottom), tops.shape), tops
        self.add(key, marks.Bars(*shape, color=color, label=label, alpha=alpha))

    def rule(
        self,
        key: Hashable,
        at: float,
        color: str,
        *,
        label: str = "",
        upright: bool = False,
        dash: Dash = "--",
    ) -> None:
        self.add(key, marks.Rule(float(at), upright, dash, color=color, label=label))

    def gaps(self, key: Hashable, x: ArrayLike) -> None:
        """Mark, along the foot of the chart, where values were NaN or infinite."""
        if len(places := _floats(x)):
            self.series(key, places, np.full(len(places), np.nan), style.ALARM, label="NaN or ∞")

    def image(self, key: Hashable, pixels: Pixels | None, *, plays: bool = False) -> None:
        self.bare = True
        self.add(key, marks.Image(pixels, plays))

    def images(self, key: Hashable, steps: Sequence[float], pictures: Sequence[bytes]) -> None:
        """PNG files under a slider. Each is sent to the browser once."""
        self.bare = True
        if len(pictures):
            self.add(key, marks.Images([float(step) for step in steps], list(pictures)))

    def series(
        self,
        key: Hashable,
        x: Floats | None,
        y: Floats,
        color: str,
        window: int = 1,
        *,
        label: str = "",
        linewidth: float = 1.8,
        linestyle: Dash = "-",
        alpha: float = 1.0,
        marker: str = "",
        zorder: float = 3,
        smooths: bool = True,
        mean_only: bool = False,
        detail: str = "",
        plays: bool = False,
        opens: bool = False,
        first_clip: int = 0,
        locate: Locate | None = None,
        metric: str = "",
    ) -> None:
        """A series of any length. With no ``x``, points count from 1.

        From one chart to the next it may grow, and have its last point replaced.
        """
        summary, start = None, 0
        if len(y) > self.detail.buckets:
            thinned = self._thinned(key, window)
            summary = thinned.trace.thin(x, y)
            start = self._first_exact(thinned, len(y))
        rows = np.arange(start, len(y))
        places = _floats(rows + 1) if x is None else x[start : len(y)]
        values = finite_or_nan(y[start:])
        if not (places[1:] >= places[:-1]).all():
            order = np.argsort(places, kind="stable")
            rows, places, values = rows[order], places[order], values[order]
        look: dict[str, Any] = {"color": color, "label": label, "alpha": alpha, "order": zorder}
        look |= {"width": linewidth, "dash": linestyle, "dots": bool(marker), "detail": detail}
        if locate is not None:
            look["places"] = locate(rows)
            look["summary_places"] = locate(summary.rows) if summary else {}
        look |= {"smooths": smooths, "mean_only": mean_only, "plays": plays, "metric": metric}
        look |= {"opens": opens, "first_clip": first_clip}
        self.add(key, marks.Series(places, values, rows, window, summary, not start, **look))
        if len(summary.gaps) if summary else np.isnan(values).any():
            self.key("NaN or ∞", style.ALARM, "x")

    def _thinned(self, key: Hashable, window: int) -> _LongSeries:
        buckets = self.detail.buckets
        axis = self.x_label, self.x_limits, buckets
        known: _LongSeries | None = self.memory.get(key)
        if known is None or known.axis != axis:
            known = self.memory[key] = _LongSeries(axis, Trace(window, self.x_limits, buckets))
        return known

    def _first_exact(self, series: _LongSeries, length: int) -> int:
        points, quick_points, _ = self.detail
        start = max(length - points, 0)
        if quick_points < points and 0 < series.length <= length:
            start = max(start, series.start)  # Points that have been left out do not come back.
            if length - series.length > QUICK_GROWTH:
                start = max(start, length - quick_points)
        series.length = length
        series.start = start - start % _WHOLE_LETTERS
        return series.start


@dataclass
class _LongSeries:
    """What a chart remembers of one. ``start`` was its first exact point."""

    axis: Hashable
    trace: Trace
    length: int = 0
    start: int = 0


@dataclass(eq=False)
class Panel:
    """Charts over one x axis, from the top down. Make a new one for new data: it is cached by id.

    Attributes:
        x_end: How far x will go, where that is known.
        ahead: How many times the data's width a movie's x axis leaves room for.
    """

    charts: Sequence[Chart]
    x_end: float | None = None
    ahead: float = 2.0


class Playable(NamedTuple):
    """``time`` is its evaluation's, which tells it from another that has had the same row."""

    clip: Clip
    caption: str
    time: float = 0.0


class Heading(NamedTuple):
    """What stands above all panels. An entry of its legend hides that label's marks in each."""

    title: str = ""
    subtitle: str = ""
    legend: tuple[LegendEntry, ...] = ()


class Slider(NamedTuple):
    """Below the panels. It chooses the position that each heatmap shows, and has its caption."""

    captions: Sequence[str]
    start: int


@dataclass(eq=False)
class Scene:
    """
    Attributes:
        clips: An episode of each evaluation that has one ready, by the clip's number.
        clip_note: Why a clip may be missing.
        clips_coming: Whether more are being rendered.
        closed: By its name, a panel for each metric that has none. The reader can open it.
        completions: A language model's, to read below the panels.
    """

    panels: Sequence[Panel]
    grid: Grid = field(default_factory=Grid)
    clips: Mapping[int, Playable] = field(default_factory=dict)
    clip_note: str = ""
    heading: Heading | None = None
    slider: Slider | None = None
    clips_coming: bool = False
    closed: Mapping[str, Panel] = field(default_factory=dict)
    completions: Snapshot | None = None


def marks_in(panels: Iterable[Panel]) -> Iterator[Mark]:
    return (mark for panel in panels for chart in panel.charts for mark in chart.marks.values())


def note(title: str, words: str, color: str = style.INK) -> Panel:
    """A panel of words alone."""
    return Panel([Chart(title=title, note=words, title_color=color)])


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)
