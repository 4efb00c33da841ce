"""The part of a chart that seldom changes: its place, limits, ticks, title and legend."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import (
    FixedLocator,
    Locator,
    LogLocator,
    MaxNLocator,
    NullLocator,
    SymmetricalLogLocator,
)

from nbviz.charts.grid import Box
from nbviz.charts.marks import LegendEntry
from nbviz.charts.scene import Ticks
from nbviz.curves.limits import Span
from nbviz.display import figures, style, text

LEFT, RIGHT, Y_LABEL = 56, 16, 18
_TITLE_LINE, _LEGEND_LINE, _HANDLE = 19, 17, 32
_X_TICK_ROOM, _Y_TICK_ROOM, _TICK_LINE = 62, 30, 13


@dataclass(frozen=True)
class AxesStyle:
    box: Box
    left: int
    right: int
    aspect: float | None
    """Its width over its height, where that must be kept."""
    centred: bool
    title: str
    subtitle: str
    title_color: str
    keys: tuple[LegendEntry, ...]
    note: str
    bare: bool
    lowest: bool
    x_label: str
    y_label: str
    x_limits: Span
    y_limits: Span
    y_scale: str
    x_ticks: Ticks | None
    y_ticks: Ticks | None
    whole_x: bool

    WORDS = (
        *("box", "left", "right", "aspect", "centred", "title", "subtitle", "title_color"),
        *("keys", "note", "bare", "lowest", "x_label", "y_label"),
    )
    """The fields that set the text around the axes, and with it their place."""

    def differs(self, other: AxesStyle | None, *names: str) -> bool:
        return any(getattr(self, name) != getattr(other, name, ...) for name in names)

    def apply(self, axes: Axes, before: AxesStyle | None) -> None:
        """Set the axes up, skipping the costly parts that are as they were ``before``."""
        if self.differs(before, *self.WORDS):
            self._apply_words(axes)
        if self.differs(before, "y_scale"):
            axes.set_yscale(self.y_scale)
        across = axes.bbox.width / _X_TICK_ROOM
        up = round(axes.bbox.height) / _Y_TICK_ROOM
        _set_ticks(axes.xaxis, self.x_ticks, self.x_limits, across, self.whole_x)
        _set_ticks(axes.yaxis, self.y_ticks, self.y_limits, up, False)
        axes.set_xlim(self.x_limits)
        axes.set_ylim(self.y_limits)

    def _apply_words(self, axes: Axes) -> None:
        box = self.box
        hidden = self.bare or bool(self.note)
        above, below = margins(self.title, self.subtitle, self.keys, box.width, hidden, self.lowest)
        left = RIGHT if hidden else self.left
        width, height = max(box.width - left - self.right, 2), max(box.height - above - below, 2)
        if self.aspect:
            width = max(int(min(width, height * self.aspect)), 1)
            height = max(round(width / self.aspect), 1)
        across, down = axes.figure.bbox.size
        bottom = down - box.top - above - height
        axes.set_position(
            ((box.left + left) / across, bottom / down, width / across, height / down)
        )
        axes.axison = not hidden
        axes.tick_params(axis="x", labelbottom=self.lowest)
        axes.set_xlabel(self.x_label * self.lowest, **text.literal(self.x_label, color=style.MUTED))
        axes.xaxis.set_label_coords(0.5, -20 / height)
        y_label = text.wrap(self.y_label, height + 30, lines=1)
        axes.set_ylabel(y_label, **text.literal(y_label, color=style.MUTED))
        axes.yaxis.set_label_coords((Y_LABEL - left) / width, 0.5)

        edge = (RIGHT - left) / width
        title = _title(self.title, box.width)
        look = text.literal(title, style.TITLE_SIZE, self.title_color)
        place: dict[str, Any] = {
            "x": edge,
            "y": 1 + (above - 7) / height,
            "ha": "left",
            "va": "top",
        }
        is_centred = self.centred and text.width(title) < width * 0.8
        centred: dict[str, Any] = {"x": 0.5, "ha": "center"} if is_centred else {}
        axes.set_title(title, loc="center", pad=0, **(place | centred), **look)
        if legend := axes.get_legend():
            legend.remove()
        if self.keys:
            labels, columns, _ = legend_layout(self.keys, box.width)
            spacing = {"handlelength": 1.2, "handletextpad": 0.4, "columnspacing": 0.9}
            padding = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.15}
            where = {"loc": "lower left", "bbox_to_anchor": (edge, 1 + 6 / height)}
            handles = [legend_handle(key) for key in self.keys]
            figures.add_legend(axes, handles, labels, ncols=columns, **spacing, **padding, **where)
        for old in [shown for shown in axes.texts if shown.get_gid() == "note"]:
            old.remove()
        if self.subtitle:
            words = _subtitle(self.subtitle, box.width)
            place["y"] -= _title_height(self.title, box.width) / height
            look = text.literal(words, color=style.MUTED)
            axes.text(s=words, transform=axes.transAxes, gid="note", **place, **look)
        if self.note:
            note = text.wrap(self.note, width - 24, lines=max(1, height // 16))
            look = text.literal(note, color=style.MUTED) | {"ha": "center", "va": "center"}
            axes.text(0.5, 0.5, note, transform=axes.transAxes, gid="note", **look)


def margins(
    title: str, subtitle: str, keys: tuple[LegendEntry, ...], width: int, bare: bool, lowest: bool
) -> Span:
    """The pixels needed above and below the plotting area."""
    above = 7 + (_title_height(title, width) or -6)
    if subtitle:
        above += _LEGEND_LINE * (_subtitle(subtitle, width).count("\n") + 1) + 6 * (not title)
    if keys:
        above += legend_layout(keys, width)[2] * _LEGEND_LINE + 3
    return max(above, 7), 40 if lowest and not bare else 7


@lru_cache(maxsize=256)
def left_margin(ticks: Ticks | None, span: Span, scale: str, height: int, name: int = 0) -> int:
    """The pixels needed beside a y axis of this height, whose label takes ``name`` of them."""
    if ticks == ():
        return RIGHT + name
    if ticks is not None:
        return int(max([LEFT, *(text.width(label) + 12 + name for _, label in ticks)]))
    if scale != "linear":  # Powers of ten are short.
        return LEFT + name
    places = _even_ticks(_count(height / _Y_TICK_ROOM), whole=False).tick_values(*span)
    labels = [figures.tick_label(place, span) for place in places]
    return int(max(LEFT, *(text.width(label) + 8 + name for label in labels)))


def _count(room: float) -> int:
    return max(2, min(int(room), 6))


def _even_ticks(count: int, *, whole: bool) -> MaxNLocator:
    return MaxNLocator(count, steps=[1, 2, 2.5, 5, 10], integer=whole)


def _title(title: str, width: int) -> str:
    return text.wrap(title, width - 2 * RIGHT, style.TITLE_SIZE, 2)


def _title_height(title: str, width: int) -> int:
    return _TITLE_LINE * (_title(title, width).count("\n") + 1) + 2 if title else 0


def _subtitle(subtitle: str, width: int) -> str:
    return text.wrap(subtitle, width - 2 * RIGHT, lines=3)


@lru_cache(maxsize=256)
def legend_layout(
    keys: tuple[LegendEntry, ...], width: int, handle: int = _HANDLE
) -> tuple[list[str], int, int]:
    """The wrapped labels, the most columns that fit, and the lines that those take."""
    room = width - RIGHT - 4
    remarks = [f" ({key.remark})" * bool(key.remark) for key in keys]
    labels = [
        text.wrap(key.label, max(room - handle - text.width(remark) * bool(remark), 60), lines=3)
        + remark
        for key, remark in zip(keys, remarks, strict=True)
    ]
    for rows in range(1, len(keys) + 1):
        count = math.ceil(len(keys) / rows)
        size, extra = divmod(len(keys), count)  # matplotlib fills the first columns the fullest.
        starts = [column * size + min(column, extra) for column in range(count + 1)]
        columns = [labels[start:end] for start, end in pairwise(starts)]
        if sum(max(map(text.width, column)) + handle for column in columns) - 10 <= room:
            break
    return labels, count, max("\n".join(column).count("\n") + 1 for column in columns)


def marker_look(marker: str) -> dict[str, Any]:
    ring = {"marker": "o", "markerfacecolor": style.PAPER, "markeredgewidth": 1.2, "markersize": 5}
    return {"linestyle": "", "marker": marker, "markersize": 7} | (ring if marker == "ring" else {})


def legend_handle(key: LegendEntry) -> Any:
    if key.mark == "band":
        area = key._replace(mark="area", alpha=0.3)
        line = key._replace(mark="-")
        return legend_handle(area), legend_handle(line)
    if key.mark == "area":
        return Patch(facecolor=key.color, alpha=key.alpha, linewidth=0)
    look: dict[str, Any] = {"linestyle": key.mark}
    if key.mark not in ("-", "--", ":", "-."):
        look = marker_look(key.mark) | {"markersize": 5}
    return Line2D([], [], color=key.color, alpha=key.alpha, linewidth=1.8, **look)


def _set_ticks(axis: Axis, ticks: Ticks | None, span: Span, room: float, whole: bool) -> None:
    count = _count(room)
    axis.set_minor_locator(NullLocator())
    if ticks is not None:
        axis.set_major_locator(FixedLocator([place for place, _ in ticks]))
        labels = [label for _, label in ticks]
        axis.set_ticklabels(labels, **text.literal("".join(labels), color=style.MUTED))
        return
    axis.set_major_formatter(figures.ShortNumbers())
    decades = math.log10(span[1] / span[0]) if axis.get_scale() == "log" else 0
    locator: Any = _even_ticks(count, whole=whole)
    if decades >= 1:
        locator = LogLocator(subs=(1, 3) if decades < 2 else (1,), numticks=count + 2)
    elif axis.get_scale() == "symlog":
        locator = SymmetricalLogLocator(axis.get_transform())
        locator.set_params(numticks=count + 1)
    axis.set_major_locator(locator if axis.get_scale() == "linear" else _Apart(locator))


class _Apart(Locator):
    """Leaves out the ticks of a y axis whose labels would touch, as they may on a log scale."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        self._locator.set_axis(axis)
        low, high = sorted(axis.get_view_interval())
        places = sorted(place for place in self._locator() if low <= place <= high)
        pixels = axis.axes.transData.transform([(0, place) for place in (*places, high)])[:, 1]
        least, kept, last = _TICK_LINE * axis.figure.dpi / style.DPI, [], -math.inf
        for place, pixel in zip(places, pixels, strict=False):
            if abs(pixel - last) >= least:
                kept.append(place)
                last = pixel
        return kept

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        self._locator.set_axis(self.axis)
        return self._locator.nonsingular(v0, v1)
