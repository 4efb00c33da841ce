"""An experiment's results: a curve and a row of a table for each training."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import ipywidgets
import numpy as np

from nbviz.charts.axis_limits import Limits
from nbviz.charts.live import LiveView
from nbviz.comparison.result import Comparison
from nbviz.comparison.summaries import Summary
from nbviz.run.run import Run

_FAR, _SHOWN = 8, 3
"""In sizes of the final values: the range of curves that gets cut, and what stays beyond them."""
_CELL = "padding:0 .8em;line-height:1.9;border-bottom:1px solid #8884;text-align:{}"


def readable(comparison: Comparison) -> Comparison:
    """With a y axis that tells the runs' ends apart."""
    options = comparison.options
    if options.ylim is None and (ylim := _limits(comparison.summaries)) is not None:
        return Comparison(comparison.groups, replace(options, ylim=ylim), {}, keep_empty=False)
    return comparison


def _limits(summaries: Sequence[Summary]) -> Limits | None:
    """Around the curves' last quarters, where what came before would flatten those."""
    whole = [summary for summary in summaries if not summary.cut_short] or summaries
    ends = np.concatenate([one.spread.center[len(one.grid) * 3 // 4 :] for one in whole])
    values = np.concatenate([one.spread.center for one in summaries])
    if not (ends := ends[np.isfinite(ends)]).size:
        return None
    size = max(float(np.ptp(ends)), float(np.abs(ends).max()))
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    if not size or most - least <= _FAR * size:
        return None
    low, high = max(least, ends.min() - _SHOWN * size), min(most, ends.max() + _SHOWN * size)
    return low - size / 10, high + size / 10


class Results:
    """
    Attributes:
        box: The table above the chart. It is empty until there is a run.
    """

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._view, self._table = LiveView(), ipywidgets.HTML()
        self.box = ipywidgets.VBox()

    def show(self, runs: Mapping[str, Run], comparison: Comparison | None) -> None:
        """``comparison`` is of those runs that have a curve."""
        self._table.value = _as_html(_rows(runs, comparison, self._metric))
        parts = [self._table] if runs else []
        if comparison is not None:
            parts.append(self._view.set(comparison.scene, final=True).widget())
        self.box.children = parts


def _rows(runs: Mapping[str, Run], comparison: Comparison | None, metric: str) -> list[list[str]]:
    scores = {} if comparison is None else comparison.table.to_dict("index")
    evaluated = metric != "eval_return" and any(len(r.history.evaluations) for r in runs.values())
    rows = [["settings", "steps", f"final {metric}", f"best {metric}", "window"]]
    rows[0] += ["last evaluation"] * evaluated
    for label, run in runs.items():
        row = [label, f"{run.step:,}" + " (interrupted)" * (run.history.status == "interrupted")]
        own = scores.get(label, {})
        row += [_number(own.get(name, math.nan)) for name in ("final", "best", "final_window")]
        if evaluated:
            means = run.history.evaluations.return_mean
            row.append(_number(means.iloc[-1] if len(means) else math.nan))
        rows.append(row)
    return rows


def _number(value: float) -> str:
    """
    >>> [_number(value) for value in (-13.04, 12345.6, math.nan)]
    ['−13.04', '12,346', '–']
    """
    if math.isnan(value):
        return "–"
    return (f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:.4g}").replace("-", "−")


def _as_html(rows: list[list[str]]) -> str:
    def line(row: list[str], tag: str) -> str:
        looks = (_CELL.format("right" if place else "left") for place in range(len(row)))
        cells = (
            f'<{tag} style="{look}">{html.escape(text)}</{tag}>'
            for look, text in zip(looks, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head, *body = rows
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
        '<table style="border-collapse:collapse;font-variant-numeric:tabular-nums">'
        f"{line(head, 'th')}{''.join(line(row, 'td') for row in body)}</table>"
        "Final is the mean of a run's last points, as many as its window. Best is the best such "
        "mean.</div>"
    )
