"""What each panel of a comparison holds, and its words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nbviz.charts.ranges import pinned
from nbviz.comparison.options import Options
from nbviz.comparison.summaries import Summary
from nbviz.comparison.tables import extent, printable
from nbviz.core.arrays import Floats
from nbviz.curves.bands import Spread
from nbviz.curves.limits import Span

CENTER_NAMES = {"mean": "mean", "median": "median", "iqm": "interquartile mean"}
METHOD_NAMES = {"mean": "moving mean", "median": "moving median", "ema": "exponential average"}
BAND_NAMES = {
    "ci": "95% bootstrap confidence interval",
    "std": "±1 standard deviation",
    "minmax": "min to max",
    "split": "means of the runs above and below",
}
_TITLES = {"return": "Return", "length": "Length", "eval_return": "Evaluation return"}
_SLIGHT = 0.02
"""Runs whose ends are within this share of the x axis count as equally long."""
_MOST_PANELS = 120


@dataclass
class Cell:
    """One pair of axes: one metric in one panel."""

    title: str
    metric: str
    y_label: str
    summaries: list[Summary]
    options: Options
    span: Span
    x_label: str
    lacks_runs: bool
    """Whether runs are absent for more than the episode or so by which all runs differ."""

    @property
    def shown(self) -> list[Summary]:
        return [summary for summary in self.summaries if summary.scores]

    @property
    def note(self) -> str:
        """Why nothing is shown."""
        causes = [problem for summary in self.summaries for problem in summary.problems]
        return printable(f"Nothing to draw. {causes[0]}" if causes else "No group is chosen.")


def cells(summaries: Sequence[Summary], options: Options) -> list[Cell]:
    """Metric by metric, and within one, panel by panel."""
    panels = list(dict.fromkeys(summary.panel for summary in summaries)) or [None]
    metrics = list(dict.fromkeys([*options.metrics, *(summary.metric for summary in summaries)]))
    if len(panels) * len(metrics) > _MOST_PANELS:
        raise ValueError(
            f"That is {len(panels) * len(metrics):,} panels, and a figure holds {_MOST_PANELS}. "
            "Compare fewer at once, or use the table and aggregate(), which take any number."
        )
    made = []
    for metric in metrics:
        y_label = metric_title(metric, summaries)
        for panel in panels:
            beside = [s for s in summaries if s.panel == panel and s.scores]
            own = [s for s in summaries if (s.panel, s.metric) == (panel, metric)]
            span = _x_span(beside, options)
            slight = (span[1] - span[0]) * _SLIGHT
            made.append(
                Cell(
                    panel.title if panel else y_label,
                    metric,
                    y_label,
                    [_trim_ragged_end(summary, slight) for summary in own],
                    options.of_metric(metric),
                    span,
                    _x_label(own if any(s.scores for s in own) else beside, options),
                    any(_lacks_runs(summary, slight) for summary in own if summary.scores),
                )
            )
    return made


def columns_for(cells: Sequence[Cell]) -> int:
    """With several metrics and a few panels, each metric has a row."""
    panels = sum(cell.metric == cells[0].metric for cell in cells)
    if 1 < panels <= 4 and panels < len(cells):
        return panels
    count = len(cells)
    return (
        count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4 if count <= 24 else 5
    )


def metric_title(metric: str, summaries: Sequence[Summary]) -> str:
    names = dict.fromkeys(name for s in summaries if s.metric == metric for name in s.y_labels)
    if len(names) > 2:
        return "Value"
    return printable(" or ".join(_TITLES.get(name, name) for name in names or [metric]))


def method_line(summaries: Sequence[Summary], options: Options) -> str:
    """How the lines were made."""
    parts = []
    if any(len(summary.scores) > 1 for summary in summaries):
        parts.append(f"{CENTER_NAMES[options.center]} over runs")
    windows = [window for summary in summaries for window in summary.windows]
    if options.smooth is not None and max(windows, default=1) > 1:
        each = "each run " * bool(parts)
        parts.append(
            f"{each}smoothed by {METHOD_NAMES[options.smooth]} of {extent(windows)} points"
        )
    return "; ".join(parts)


def count_of_runs(counts: Sequence[int]) -> str:
    return "1 run" if set(counts) == {1} else f"{extent(counts)} runs"


def legend_labels(summaries: Sequence[Summary]) -> dict[str, tuple[str, str]]:
    """For each group's label, its name and what is to be said of its runs."""
    by_label: dict[str, list[Summary]] = {}
    for summary in summaries:
        by_label.setdefault(summary.label, []).append(summary)
    labels = {}
    for label, parts in by_label.items():
        parts = [part for part in parts if part.scores] or parts
        counts = [len(part.scores) for part in parts]
        words = [count_of_runs(counts)]
        first = [part for part in parts if part.metric == parts[0].metric]
        if evaluated := sum(part.evaluated for part in parts):
            some = evaluated < sum(len(part.scores) for part in parts if part.metric == "return")
            words.append(f"{f'{evaluated} of them ' * some}from evaluations")
        if cut_short := sum(part.cut_short for part in first):
            words.append(f"{cut_short:,} cut short" if max(counts) > 1 else "cut short")
        if (envs := max(part.envs for part in parts)) > 1:
            words.append(f"{envs:,} different envs")
        labels[label] = parts[0].legend, ", ".join(words)
    return labels


def early_ends(summary: Summary) -> NDArray[np.intp]:
    """The places of the grid at which a run ends while another goes on."""
    present = ~np.isnan(summary.values)
    return np.flatnonzero((present[:, :-1] & ~present[:, 1:]).any(axis=0))


def broken(summary: Summary, *columns: NDArray[np.float64 | np.int64]) -> list[Floats]:
    """The grid, and these columns of it with a NaN between runs that do not overlap."""
    present = ~np.isnan(summary.values)
    x = summary.grid
    breaks = np.flatnonzero(~(present[:, 1:] & present[:, :-1]).any(axis=0)) + 1
    gapped = (np.insert(column.astype(np.float64), breaks, np.nan) for column in columns)
    return [np.insert(x, breaks, (x[breaks - 1] + x[breaks]) / 2), *gapped]


def runs_between(summary: Summary) -> NDArray[np.int64]:
    """How many runs there are from each place of the grid to the next."""
    present = ~np.isnan(summary.values)
    counts: NDArray[np.int64] = np.r_[(present[:, 1:] & present[:, :-1]).sum(axis=0), 0]
    return counts


def _x_span(shown: Sequence[Summary], options: Options) -> Span:
    first = min((summary.grid[0] for summary in shown), default=0.0)
    last = max((summary.grid[-1] for summary in shown), default=1.0)
    start = 0.0 if 0 <= first <= last / 4 or first == last > 0 else first
    return pinned((start, last + (last - start or 1.0) * 0.015), options.xlim or (None, None))


def _x_label(summaries: Sequence[Summary], options: Options) -> str:
    names = {"time": "time (seconds)"}
    if options.frame_skip != 1:
        names["steps"] = f"frames ({options.frame_skip} a step)"
    units = dict.fromkeys(unit for summary in summaries for unit in summary.units) or [options.x]
    return printable(" or ".join(names.get(unit, unit) for unit in units))


def _trim_ragged_end(summary: Summary, slight: float) -> Summary:
    """Cut at the first run to end within ``slight`` of the longest.

    Runs of one length still end an episode or so apart, and the centre of those left would jump
    about. ``curves`` keeps those places.
    """
    ends = early_ends(summary)
    if not len(ends) or not len(late := ends[summary.grid[ends] >= summary.grid[-1] - slight]):
        return summary
    kept = slice(late[0] + 1)
    spread = Spread._make(part[kept] for part in summary.spread)
    return replace(summary, grid=summary.grid[kept], values=summary.values[:, kept], spread=spread)


def _lacks_runs(summary: Summary, slight: float) -> bool:
    complete = summary.grid[summary.spread.runs == len(summary.scores)]
    if not len(complete):
        return True
    return bool(max(complete[0] - summary.grid[0], summary.grid[-1] - complete[-1]) > slight)
