"""The numbers of a comparison: each run smoothed, and each group aligned and summed up."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbviz.comparison import group_checks
from nbviz.comparison.groups import Group, Panel
from nbviz.comparison.options import Options
from nbviz.comparison.parts import join_parts
from nbviz.comparison.points import Points, points_of
from nbviz.comparison.tables import printable
from nbviz.core.arrays import Floats
from nbviz.core.names import is_loss
from nbviz.curves.aligning import common_grid, merge_ties, on_grid
from nbviz.curves.bands import Spread, spread
from nbviz.curves.smoothing import smoothed, window_for
from nbviz.readers.results import LARGEST, full_windows
from nbviz.readers.series import MissingSeriesError

_CUT_SHORT: dict[str | None, str] = {
    "interrupted": "was interrupted",
    "failed": "failed or was killed",
}


class RunScore(NamedTuple):
    """Of one run. ``steps_to_target`` is infinite if it never got there."""

    steps: float
    final: float
    best: float
    steps_to_target: float


@dataclass
class Summary:
    """Of one group. With no run to show, the arrays are empty and ``problems`` says why."""

    label: str
    grid: Floats
    values: Floats
    """A row for each run and a column for each place of the grid; NaN where a run is absent."""
    spread: Spread
    scores: list[RunScore] = field(default_factory=list)
    windows: list[int] = field(default_factory=list)
    evaluated: int = 0
    """How many of the runs logged no training returns, so that their evaluations are used."""
    problems: list[str] = field(default_factory=list)
    metric: str = "return"
    panel: Panel | None = None
    legend: str = ""
    units: list[str] = field(default_factory=list)
    """What the runs' x counts. More than one is a fault."""
    step_units: list[str] = field(default_factory=list)
    """What their scores' ``steps`` count."""
    cut_short: int = 0
    """How many of the runs were interrupted, or failed."""
    envs: int = 1
    y_labels: list[str] = field(default_factory=list)
    """What the runs' values are: the metric, or the lone series of a table."""

    def row(self, options: Options) -> dict[str, float]:
        """The group's line of the table."""
        scores = np.array(self.scores).reshape(-1, len(RunScore._fields))
        steps, waits = scores[:, 0], scores[:, 3]
        row: dict[str, float] = {"runs": len(scores)}
        row |= {"steps": round(max(steps, default=0)), "min_steps": round(min(steps, default=0))}
        ends = spread(scores[:, 1:3], options.center, "ci", options.seed)
        for i, name in enumerate(("final", "best")):
            row |= {name: ends.center[i], f"{name}_low": ends.low[i], f"{name}_high": ends.high[i]}
        row["final_window"] = max(self.windows, default=0)
        row["min_final_window"] = min(self.windows, default=0)
        if options.target is not None:
            # Runs that never got there count as slowest: leaving them out would flatter the group.
            wait = float(np.median(waits)) if len(waits) else math.inf
            row["reached"] = int(np.isfinite(waits).sum())
            row["steps_to_target"] = wait if math.isfinite(wait) else math.nan
        return row


def summarize(group: Group, options: Options) -> Summary:
    """Of the first metric of the ``options``."""
    problems = list(group.problems)
    runs = smoothed_runs(group, options, problems)
    members = [run.points.member for run in runs]
    cut_short = [run for run in runs if run.points.member.status in _CUT_SHORT]
    for run in cut_short:
        member = run.points.member
        of_group = "" if member.name else f" of the group {group.label!r}"
        problems.append(
            f"{member.title}{of_group} was cut short: it {_CUT_SHORT[member.status]}, and its "
            f"curve ends at step {run.score.steps:,.0f}."
        )
    if mixed := group_checks.different_envs(members):
        problems.append(group_checks.mixed_envs_warning(group.label, *mixed))
    methods = group_checks.mixed_methods_warning(group.label, members)
    seeds = None if methods else group_checks.repeated_seed_warning(group.label, members)
    arrays = group_checks.steps_as_run_warning(group.label, [run.points for run in runs])
    problems += filter(None, [methods, seeds, arrays])
    units = list(dict.fromkeys(run.points.unit for run in runs))
    whole = options.x in ("steps", "episodes")
    grid = common_grid([run.x for run in runs], whole=whole) if runs else np.empty(0)
    values = np.array([on_grid(grid, r.x, r.y) for r in runs]).reshape(len(runs), len(grid))
    return Summary(
        group.label,
        grid * (options.frame_skip if units == ["steps"] else 1),
        values,
        spread(values, options.center, options.band, options.seed),
        scores=[run.score for run in runs],
        windows=[run.window for run in runs],
        evaluated=sum(run.points.evaluated for run in runs),
        problems=problems,
        metric=options.metrics[0],
        panel=group.panel,
        legend=printable(group.legend or group.label),
        units=units,
        step_units=list(dict.fromkeys(run.points.step_unit for run in runs)),
        cut_short=len(cut_short),
        y_labels=list(dict.fromkeys(run.points.y_label for run in runs)),
        envs=len(mixed[1]) if mixed else 1,
    )


class Summarizer:
    """Summarizes a group, or gives its last summary if its runs and options are as before."""

    def __init__(self) -> None:
        self._last: dict[tuple[object, ...], tuple[Group, Options, Summary]] = {}

    def __call__(self, group: Group, options: Options) -> Summary:
        key = group.label, group.panel, options.metrics[0]
        if key not in self._last or self._last[key][:2] != (group, options):
            self._last[key] = group, options, summarize(group, options)
        return self._last[key][2]


class SmoothedRun(NamedTuple):
    points: Points
    smooth: Floats
    """A value for each of the points."""
    x: Floats
    y: Floats
    score: RunScore
    window: int


def smoothed_runs(group: Group, options: Options, problems: list[str]) -> list[SmoothedRun]:
    found = []
    for member in group.members:
        if member.problem:
            problems.append(member.problem)
        if (history := member.history) is not None:
            try:
                found.append(points_of(member, history, options.metrics[0], options.x, problems))
            except MissingSeriesError as error:
                problems.append(str(error))
    return [_smoothed_run(points, options) for points in join_parts(found, options.x, problems)]


def _smoothed_run(points: Points, options: Options) -> SmoothedRun:
    method, x = options.smooth, points.x
    window = window_for(len(x), method, options.window)
    y = smooth = smoothed(points.value.clip(-LARGEST, LARGEST), method, window)
    if (x[1:] < x[:-1]).any():  # A column such as a falling learning rate.
        order = np.argsort(x, kind="stable")
        x, y = x[order], y[order]
    score = _score(points.step, smooth, window, options)
    return SmoothedRun(points, smooth, *merge_ties(x, y), score, window)


def _score(step: Floats, smooth: Floats, window: int, options: Options) -> RunScore:
    step, smooth = full_windows(step, smooth, window)
    lower_is_better = is_loss(options.metrics[0])
    best = smooth.min() if lower_is_better else smooth.max()
    wait = math.inf
    if options.target is not None:
        reached = smooth <= options.target if lower_is_better else smooth >= options.target
        wait = step[reached.argmax()] if reached.any() else math.inf
    return RunScore(float(step[-1]), float(smooth[-1]), float(best), float(wait))
