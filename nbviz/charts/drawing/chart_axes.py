"""One pair of axes that keeps its artists and its background between draws."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from nbviz.charts import marks, ranges
from nbviz.charts.drawing import axes_style
from nbviz.charts.drawing.axes_style import AxesStyle
from nbviz.charts.drawing.background import CachedBackground
from nbviz.charts.drawing.heatmap import BAR_ROOM, HeatmapDrawing
from nbviz.charts.drawing.picture import Picture
from nbviz.charts.grid import Box
from nbviz.charts.map_marks import Arrows, Heatmap, Highlight
from nbviz.charts.marks import FAINT, FEW, LegendEntry, Mark
from nbviz.charts.scene import Chart
from nbviz.core.arrays import Floats, Pixels
from nbviz.curves import limits
from nbviz.curves.limits import Span
from nbviz.display import figures, images, style, text

ArtistT = TypeVar("ArtistT", bound=Artist)


class ChartAxes:
    """Draws one chart after another: ``load``, ``fit``, ``finish``, and for pixels ``render``.

    A mark whose key was there before reuses its artist, and one that is left out is removed.
    While the :class:`AxesStyle` stays the same, the background is pasted instead of drawn.
    """

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        figures.style_axes(axes)
        axes.set_autoscale_on(False)
        self._chart = Chart()
        self._title = ""
        self._keys: tuple[LegendEntry, ...] = ()
        self._artists: dict[Hashable, Any] = {}
        self._declared: set[Hashable] = set()
        self._style: AxesStyle | None = None
        self._background = CachedBackground(axes)
        self._x: Span = (0.0, 1.0)
        self._y: tuple[str, Span] = ("linear", (0.0, 1.0))
        self._rendered = False

    def artist(self, key: Hashable, make: Callable[[], ArtistT]) -> ArtistT:
        """The artist under this key. ``make`` adds it to ``axes`` the first time."""
        self._declared.add(key)
        if key not in self._artists:
            self._artists[key] = make()
        artist: ArtistT = self._artists[key]
        return artist

    def shapes(self, key: Hashable, polygons: Sequence[Floats] | Floats, **look: Any) -> Any:
        def make() -> Any:
            return self.axes.add_collection(PolyCollection([], zorder=2, **look), autolim=False)

        shapes = self.artist(key, make)
        shapes.set_verts(polygons)
        return shapes

    def text(self, key: Hashable) -> Any:
        return self.artist(key, lambda: self.axes.text(0, 0, ""))

    def load(self, chart: Chart, x_limits: Span, *, tight: bool) -> None:
        """Set the artists and choose the limits. ``tight`` ones leave no room for data to come."""
        self._chart = chart
        self._x = ranges.pinned(x_limits, chart.x_limits)
        self._title = chart.title
        only_for_clicks = set()
        for key, mark in chart.marks.items():
            if isinstance(mark, marks.Points) and mark.rows is not None:
                only_for_clicks.add(mark.label)
            else:
                self._draw((key, getattr(mark, "color", None)), mark)
        self._y = self._y_axis(tight)
        self._keys = tuple(key for key in chart.legend if key.label not in only_for_clicks)
        below, above = ranges.off_scale(chart, self._x, self._y[1])
        self._along_edge("below", below, 0.025, "v", style.MUTED)
        self._along_edge("above", above, 0.975, "^", style.MUTED)
        if len(below) or len(above):
            self._keys += (LegendEntry("off the scale", style.MUTED, "^" if len(above) else "v"),)

    def margins(self, width: int, *, lowest: bool) -> tuple[int, int]:
        chart = self._chart
        hidden = chart.bare or bool(chart.note)
        around = axes_style.margins(self._title, chart.subtitle, self._keys, width, hidden, lowest)
        return int(around[0]), int(around[1])

    def fit(self, height: int, *, tight: bool) -> int:
        """The margin for the y axis's labels, which shrinks only at the end."""
        (y_scale, y_limits), ticks = self._y, self._chart.y_ticks
        name = axes_style.Y_LABEL * bool(self._chart.y_label)
        needed = axes_style.left_margin(ticks, y_limits, y_scale, height, name)
        live = ticks is None and not tight
        return max(needed, self._style.left) if self._style and live else needed

    def finish(self, box: Box, left: int, *, lowest: bool) -> None:
        chart, (y_scale, y_limits) = self._chart, self._y
        heatmap = None if chart.note else chart.mark_of(Heatmap)
        x_limits, aspect = self._x, None
        if heatmap and chart.bare:
            rows, columns = heatmap.values.shape[1:3]
            x_limits, y_limits, aspect = (0, columns), (rows, 0), columns / rows
        wanted = AxesStyle(
            box=box,
            left=left,
            right=BAR_ROOM if heatmap else axes_style.RIGHT,
            aspect=aspect,
            centred=bool(chart.y_label) and not chart.fixed,
            title=self._title,
            subtitle=chart.subtitle,
            title_color=chart.title_color,
            keys=self._keys,
            note=chart.note,
            bare=chart.bare,
            lowest=lowest,
            x_label=chart.x_label,
            y_label=chart.y_label,
            x_limits=x_limits,
            y_limits=y_limits,
            y_scale=y_scale,
            x_ticks=chart.x_ticks,
            y_ticks=chart.y_ticks,
            whole_x=chart.whole_x,
        )
        if wanted != self._style:
            before, self._style = self._style, None  # In case of an interrupt in between.
            self._background.outdate(before, wanted)
            wanted.apply(self.axes, before)
            self._style = wanted
        if heatmap:  # What fits in a cell is known only now.
            drawing = HeatmapDrawing(self, heatmap, square=chart.bare)
            drawing.draw(chart.mark_of(Arrows), chart.mark_of(Highlight))
        for key, mark in chart.marks.items():
            if isinstance(mark, marks.Interval):
                self._interval(key, mark)
        for key in self._artists.keys() - self._declared:
            self._artists.pop(key).remove()
        self._declared = set()
        self._rendered = False

    def invalidate(self) -> None:
        self._style = None
        self._background.outdate()

    def render(self, renderer: RendererAgg, scratch: Pixels, target: Pixels) -> None:
        if self._rendered or self._style is None:
            return
        area = self._style.box.area
        artists = sorted(self._artists.values(), key=lambda artist: artist.get_zorder())
        self._background.paint(renderer, scratch[area], self._style, artists)
        for artist in artists:
            artist.draw(renderer)
        target[area] = scratch[area]
        self._rendered = True

    def _draw(self, key: Hashable, mark: Mark) -> None:
        match mark:
            case marks.Series():
                self._series(key, mark)
            case marks.Line():
                stairs = "steps-post" if mark.stairs else "default"
                self._line(key, mark.x, mark.y, mark, drawstyle=stairs)
            case marks.Band():
                x, low, high = mark.x, mark.low, mark.high
                if mark.stairs:
                    x, low, high = x.repeat(2)[1:], low.repeat(2)[:-1], high.repeat(2)[:-1]
                self._band(key, x, low, high, mark.color, mark.alpha)
            case marks.Bars():
                left, right = mark.left, mark.left + mark.width
                heights = [mark.bottom, mark.top, mark.top, mark.bottom]
                shown = np.array([[left, left, right, right], heights]).T[np.isfinite(mark.top)]
                self.shapes(key, shown, facecolor=mark.color, linewidth=0, alpha=mark.alpha)
            case marks.Points():
                look = axes_style.marker_look(mark.marker)
                self._plain(key, color=mark.color, zorder=5, **look).set_data(mark.x, mark.y)
            case marks.Rule():
                axes, data = self.axes, ([0, 1], [mark.at] * 2)
                across = axes.get_xaxis_transform() if mark.upright else axes.get_yaxis_transform()
                look = {"color": mark.color, "linewidth": 1, "linestyle": mark.dash, "zorder": 1.8}
                rule = self._plain(key, transform=across, **look)
                rule.set_data(*(data[::-1] if mark.upright else data))
            case marks.Image(pixels) if pixels is not None:
                self.artist(key, lambda: Picture(self.axes)).pixels = pixels
            case marks.Images():
                self._title += f", step {mark.steps[-1]:,.0f}"
                self.artist(key, lambda: Picture(self.axes)).pixels = images.read(mark.pictures[-1])

    def _plain(self, key: Hashable, **look: Any) -> Any:
        return self.artist(key, lambda: self.axes.add_line(Line2D([], [], **look)))

    def _interval(self, key: Hashable, mark: marks.Interval) -> None:
        width, height = self.axes.bbox.size
        pixel = abs(self._y[1][1] - self._y[1][0]) / height
        top, bottom = mark.row - pixel, mark.row + 13 * pixel
        if mark.bounds:
            low, high = mark.bounds
            bar = np.array([[(low, top), (low, bottom), (high, bottom), (high, top)]])
            self.shapes((key, "bar"), bar, facecolor=mark.color, linewidth=0, alpha=0.7)
        tick = self._plain((key, "value"), color=style.INK, linewidth=1.5, solid_capstyle="butt")
        tick.set(data=([mark.value] * 2, [top, bottom]), zorder=3)
        label = self.text((key, "name"))
        label.set(text=mark.name, va="baseline", **text.literal(mark.name, color=style.MUTED))
        label.set(position=(5 / width, top - 4 * pixel), transform=self.axes.get_yaxis_transform())

    def _series(self, key: Hashable, series: marks.Series) -> None:
        shown = ranges.drawn(series, self._x)
        color = series.color
        if shown.summarized and not series.mean_only:
            self._band((key, "spread"), shown.x, shown.low, shown.high, color, FAINT)
        elif series.window > 1 and not series.mean_only:
            faint = marks.Stroked(color=color, alpha=FAINT * 1.4, width=1.0, order=2, dots=True)
            self._line((key, "values"), shown.x, shown.low, faint)
        self._line((key, "mean"), shown.x, shown.smooth, series)
        self._along_edge((key, "gaps"), shown.gaps, 0.06, "x", style.ALARM)

    def _line(self, key: Hashable, x: Floats, y: Floats, pen: marks.Stroked, **look: Any) -> None:
        look |= {"linewidth": pen.width, "linestyle": pen.dash, "zorder": pen.order}
        line = self._plain(key, color=pen.color, markersize=4, markeredgewidth=0, **look)
        known = _fenced(np.isfinite(y))
        lone = known[1:-1] & ~known[:-2] & ~known[2:]
        dots = known[1:-1] if pen.dots and len(y) <= FEW else lone
        line.set_data(x, y)
        line.set_alpha(pen.alpha)
        line.set_markevery(dots)
        if line.get_label() != (label := pen.label or "_"):
            line.set_label(label)
        if (marker := "o" if dots.any() else "") != line.get_marker():
            line.set_marker(marker)

    def _band(
        self, key: Hashable, x: Floats, low: Floats, high: Floats, color: str, alpha: float
    ) -> None:
        known = _fenced(np.isfinite(low) & np.isfinite(high))
        starts, ends = np.flatnonzero(np.diff(known)).reshape(-1, 2).T
        lower = np.column_stack([x, low])
        upper = np.column_stack([x, high])
        runs = [
            np.vstack([lower[a:b], upper[a:b][::-1]]) for a, b in zip(starts, ends, strict=True)
        ]
        self.shapes(key, runs, facecolor=color, edgecolor=color, alpha=alpha)
        # A lone point has no area, so its edge is drawn wide.
        self._artists[key].set_linewidth([0.5 if len(run) > 2 else 4 for run in runs] or 0.5)

    def _along_edge(self, key: Hashable, x: Floats, share: float, marker: str, color: str) -> None:
        if len(x):
            look = {"linestyle": "", "marker": marker, "markersize": 5, "zorder": 5, "color": color}
            line = self._plain(key, transform=self.axes.get_xaxis_transform(), **look)
            line.set_data(x, np.full(len(x), share))

    def _y_axis(self, tight: bool) -> tuple[str, Span]:
        was_log = not tight and self._style is not None and self._style.y_scale == "log"
        scale, span = ranges.y_span(self._chart, self._x, stay_log=was_log)
        current = None
        if self._style is not None and self._style.y_scale == scale and not tight:
            low, high = self._style.y_limits
            current = (math.log10(low), math.log10(high)) if scale == "log" else (low, high)
        found = limits.with_headroom(*span, current)
        if self._style is not None and found is current:
            found = self._style.y_limits
        elif scale == "log":
            found = (10 ** max(found[0], -300), 10 ** min(found[1], 300))
        return scale, ranges.pinned(found, self._chart.y_limits)


def _fenced(known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.concatenate([[False], known, [False]])
