"""One pair of axes that keeps its artists and its background between draws."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from nbviz.core.arrays import Floats, Pixels
from nbviz.curves import limits
from nbviz.curves.limits import Span
from nbviz.curves.trace import BUCKETS, Trace
from nbviz.dashboard import axes_style
from nbviz.dashboard.axes_style import AxesStyle, LegendEntry, Ticks
from nbviz.dashboard.background import CachedBackground
from nbviz.dashboard.grid import Box
from nbviz.display import figures, style

ArtistT = TypeVar("ArtistT", bound=Artist)

FAINT = 0.22
_MOST_DECADES = 7
_FEW = 30
"""Up to this many points, each gets a dot."""


class Chart:
    """At each draw a subplot declares all that is to be seen, each mark under a key of its own.

    A mark whose key was there before reuses its artist, and one that is left out is removed. The
    attributes that ``begin`` resets are the :class:`AxesStyle`: while they stay the same, the
    background is pasted instead of drawn.
    """

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        figures.style_axes(axes)
        axes.set_autoscale_on(False)
        self.memory: dict[Any, Any] = {}
        """For what a subplot has worked out and would not like to work out again."""
        self._artists: dict[Hashable, Any] = {}
        self._style: AxesStyle | None = None
        self._background = CachedBackground(axes)
        self._y: tuple[str, Span] = ("linear", (0.0, 1.0))
        self._rendered = False
        self.begin()

    def begin(self) -> None:
        self.title = self.x_label = ""
        self.title_color = style.INK
        self.note = ""
        """Shown in place of the axes, to say why there is nothing to see."""
        self.bare = False
        """No axes, as for a picture."""
        self.x_limits: tuple[float | None, float | None] = (None, None)
        self.y_limits: tuple[float | None, float | None] = (None, None)
        self.y_scale = "linear"
        """Or "log", "symlog", or "auto": log for positive values of very different sizes."""
        self.x_ticks: Ticks | None = None
        self.y_ticks: Ticks | None = None
        self.whole_x = False
        self.x_span: Span | None = None
        self._keys: list[LegendEntry] = []
        self._values: list[Floats] = []
        self._declared: set[Hashable] = set()

    def artist(self, key: Hashable, make: Callable[[], ArtistT]) -> ArtistT:
        """The artist under this key. ``make`` adds it to ``axes`` the first time."""
        self._declared.add(key)
        if key not in self._artists:
            self._artists[key] = make()
        artist: ArtistT = self._artists[key]
        return artist

    def key(self, label: str, color: str, mark: str = "-", alpha: float = 1.0) -> None:
        """Add an entry to the legend."""
        if (entry := LegendEntry(label, color, mark, alpha)) not in self._keys:
            self._keys.append(entry)

    def include(self, x: ArrayLike, *values: ArrayLike) -> None:
        """Make the limits hold these."""
        places = np.asarray(x, dtype=np.float64)
        if len(places := places[np.isfinite(places)]):
            low, high = self.x_span or (math.inf, -math.inf)
            self.x_span = min(low, float(places.min())), max(high, float(places.max()))
        self._values += [np.asarray(y, dtype=np.float64).ravel() for y in values]

    def line(self, key: Hashable, x: Floats, y: Floats, color: str, **look: Any) -> None:
        """A line. A point that has no neighbour to join gets a dot, or it would not be seen."""
        look = {"linewidth": 1.8, "markersize": 4, "markeredgewidth": 0, "zorder": 3, **look}
        line: Any = self.artist(key, lambda: self.axes.add_line(Line2D([], [], **look)))
        known = _fenced(np.isfinite(y))
        dots = known[1:-1] if look.get("marker") and len(y) <= _FEW else None
        dots = known[1:-1] & ~known[:-2] & ~known[2:] if dots is None else dots
        line.set_data(x, y)
        line.set_color(color)
        line.set_markevery(dots)
        if (marker := "o" if dots.any() else "") != line.get_marker():
            line.set_marker(marker)
        self.include(x, y)

    def points(self, key: Hashable, x: Floats, y: Floats, color: str, marker: str) -> None:
        """Markers that are not joined, above the lines."""
        look: dict[str, Any] = {"linestyle": "", "marker": marker, "markersize": 7, "zorder": 5}
        marks = self.artist(key, lambda: self.axes.add_line(Line2D([], [], color=color, **look)))
        marks.set_data(x, y)

    def band(self, key: Hashable, x: Floats, low: Floats, high: Floats, color: str) -> None:
        """A faint area, broken where its edges are not finite."""
        known = _fenced(np.isfinite(low) & np.isfinite(high))
        starts, ends = np.flatnonzero(np.diff(known)).reshape(-1, 2).T
        lower, upper = np.column_stack([x, low]), np.column_stack([x, high])
        runs = [
            np.vstack([lower[a:b], upper[a:b][::-1]]) for a, b in zip(starts, ends, strict=True)
        ]
        # The edge keeps a lone spike, which has no area, in sight.
        self.shapes(key, runs, facecolor=color, edgecolor=color, alpha=FAINT, linewidth=0.5)
        self.include(x, low, high)

    def bars(
        self, key: Hashable, left: Floats, width: float, top: Floats, color: str, **look: Any
    ) -> None:
        """Upright bars, from ``bottom`` (0 unless it is in ``look``) to ``top``."""
        bottom = np.broadcast_to(look.pop("bottom", 0.0), top.shape)
        corners = [(left, bottom), (left, top), (left + width, top), (left + width, bottom)]
        shown = np.array(corners).transpose(2, 0, 1)[np.isfinite(top)]
        self.shapes(key, shown, facecolor=color, linewidth=0, **look)
        self.include([], bottom, top)

    def shapes(self, key: Hashable, polygons: Sequence[Floats] | Floats, **look: Any) -> None:
        def make() -> Any:
            return self.axes.add_collection(PolyCollection([], zorder=2, **look), autolim=False)

        self.artist(key, make).set_verts(polygons)

    def gaps(self, key: Hashable, x: Floats) -> None:
        """Mark, along the foot of the chart, where values were NaN or infinite."""
        if len(x):
            look: dict[str, Any] = {"linestyle": "", "marker": "x", "markersize": 5, "zorder": 5}
            look |= {"color": style.ALARM, "transform": self.axes.get_xaxis_transform()}
            marks = self.artist(key, lambda: self.axes.add_line(Line2D([], [], **look)))
            marks.set_data(x, np.full(len(x), 0.06))
            self.include(x)
            self.key("NaN or ∞", style.ALARM, "x")

    def series(
        self, key: Hashable, x: Floats | None, y: Floats, color: str, window: int = 1, **look: Any
    ) -> None:
        """A growing series of any length: its values faint, under their running mean."""
        x_label, trace = self.memory.get(key, (None, None))
        if x_label != self.x_label:  # What it has kept was placed along another axis.
            _, trace = self.memory[key] = self.x_label, Trace(window)
        thinned = trace.thin(x, y)
        if len(y) > BUCKETS:
            self.band((key, "spread"), thinned.x, thinned.low, thinned.high, color)
        elif window > 1:
            faint = {"alpha": FAINT * 1.4, "linewidth": 1.0, "zorder": 2, "marker": "o"}
            self.line((key, "values"), thinned.x, thinned.low, color, **faint)
        self.line((key, "mean"), thinned.x, thinned.smooth, color, **look)
        self.gaps((key, "gaps"), thinned.gaps)

    def margins(self, width: int, *, lowest: bool) -> tuple[int, int]:
        hidden = self.bare or bool(self.note)
        above, below = axes_style.margins(self.title, tuple(self._keys), width, hidden, lowest)
        return int(above), int(below)

    def fit(self, height: int, *, tight: bool) -> int:
        """Choose the y axis. Returns the margin for its labels, which shrinks only at the end."""
        y_scale, y_limits = self._y = self._y_axis(tight)
        needed = axes_style.left_margin(self.y_ticks, y_limits, y_scale, height)
        live = self.y_ticks is None and not tight
        return max(needed, self._style.left) if self._style and live else needed

    def finish(self, box: Box, left: int, x_limits: Span | None, *, lowest: bool) -> None:
        for key in self._artists.keys() - self._declared:
            self._artists.pop(key).remove()
        y_scale, y_limits = self._y
        wanted = AxesStyle(
            box=box,
            left=left,
            title=self.title,
            title_color=self.title_color,
            keys=tuple(self._keys),
            note=self.note,
            bare=self.bare,
            lowest=lowest,
            x_label=self.x_label,
            x_limits=_pinned(x_limits or (0.0, 1.0), self.x_limits),
            y_limits=y_limits,
            y_scale=y_scale,
            x_ticks=self.x_ticks,
            y_ticks=self.y_ticks,
            whole_x=self.whole_x,
        )
        if wanted != self._style:
            before, self._style = self._style, None  # In case of an interrupt in between.
            self._background.outdate(before, wanted)
            wanted.apply(self.axes, before)
            self._style = wanted
        self._rendered = False

    def invalidate(self) -> None:
        self._style = None
        self._background.outdate()

    def render(self, renderer: Any, scratch: Pixels, target: Pixels) -> None:
        if self._rendered or self._style is None:
            return
        area = self._style.box.area
        marks = sorted(self._artists.values(), key=lambda mark: mark.get_zorder())
        self._background.paint(renderer, scratch[area], self._style, marks)
        for mark in marks:
            mark.draw(renderer)
        target[area] = scratch[area]
        self._rendered = True

    def _y_axis(self, tight: bool) -> tuple[str, Span]:
        values = np.concatenate([np.empty(0), *self._values])
        values = np.clip(values[np.isfinite(values)], -1e150, 1e150)
        scale = self.y_scale
        if scale == "auto":
            wide = len(values) and values.min() > 0 and values.max() > 100 * np.median(values)
            stays = self._style and self._style.y_scale == "log" and (values > 0).all()
            scale = "log" if wide or stays else "linear"
        if scale == "log":
            values = np.log10(values[values > 0])
            if self.y_scale == "auto" and len(values):  # What has all but vanished is cut off.
                values = np.maximum(values, values.max() - _MOST_DECADES)
        current = None
        if self._style is not None and self._style.y_scale == scale and not tight:
            low, high = self._style.y_limits
            current = (math.log10(low), math.log10(high)) if scale == "log" else (low, high)
        span = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        found = limits.roomy(*span, current)
        if self._style is not None and found is current:
            found = self._style.y_limits
        elif scale == "log":
            found = (10 ** max(found[0], -300), 10 ** min(found[1], 300))
        return scale, _pinned(found, self.y_limits)


def _fenced(known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.concatenate([[False], known, [False]])


def _pinned(found: Span, pins: tuple[float | None, float | None]) -> Span:
    """Limits with the user's own put in. A free end gives way if the data lies beyond a pin."""
    low, high = (free if pin is None else pin for free, pin in zip(found, pins, strict=True))
    if low < high or None not in pins:
        return low, high
    return (low, low + (abs(low) or 1)) if pins[1] is None else (high - (abs(high) / 2 or 1), high)
