"""The numbers of a comparison: each run smoothed, and each group aligned and summed up."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbviz.comparison.groups import Group
from nbviz.comparison.options import Options
from nbviz.comparison.sources import Member
from nbviz.core.arrays import Floats
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.names import is_loss
from nbviz.curves.aligning import common_grid, merge_ties, on_grid
from nbviz.curves.bands import Spread, spread
from nbviz.curves.smoothing import smoothed, usual_window
from nbviz.readers.series import MissingSeriesError, series

_LARGEST = 1e150  # Sums and axis limits overflow near the largest float.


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

    def row(self, options: Options) -> dict[str, float]:
        """The group's line of the table."""
        scores = np.array(self.scores).reshape(-1, len(RunScore._fields))
        steps, waits = scores[:, 0], scores[:, 3]
        row: dict[str, float] = {"runs": len(scores)}
        row |= {"steps": round(max(steps, default=0)), "min_steps": round(min(steps, default=0))}
        ends = spread(scores[:, 1:3], options.center, "ci", options.seed)
        for i, name in enumerate(("final", "best")):
            row |= {name: ends.center[i], f"{name}_low": ends.low[i], f"{name}_high": ends.high[i]}
        if options.target is not None:
            # Runs that never got there count as slowest: leaving them out would flatter the group.
            wait = float(np.median(waits)) if len(waits) else math.inf
            row["reached"] = int(np.isfinite(waits).sum())
            row["steps_to_target"] = wait if math.isfinite(wait) else math.nan
        return row


def summarize(group: Group, options: Options) -> Summary:
    problems, runs = group.absent + group.problems, []
    for member in group.members:
        if member.problem:
            problems.append(member.problem)
        if member.history is not None:
            try:
                runs.append(_smoothed_run(member, member.history, options, problems))
            except MissingSeriesError as error:
                problems.append(str(error))
    grid = common_grid([r.x for r in runs], whole=options.x == "steps") if runs else np.empty(0)
    values = np.array([on_grid(grid, r.x, r.y) for r in runs]).reshape(len(runs), len(grid))
    return Summary(
        group.label,
        grid * (options.frame_skip if options.x == "steps" else 1),
        values,
        spread(values, options.center, options.band, options.seed),
        scores=[run.score for run in runs],
        windows=[run.window for run in runs],
        evaluated=sum(run.evaluated for run in runs),
        problems=problems,
    )


class Summarizer:
    """Summarizes a group, or gives its last summary if its runs and options are as before."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], tuple[Group, Options, Summary]] = {}

    def __call__(self, group: Group, options: Options) -> Summary:
        key = group.label, options.metric
        if key not in self._last or self._last[key][:2] != (group, options):
            self._last[key] = group, options, summarize(group, options)
        return self._last[key][2]


class _SmoothedRun(NamedTuple):
    x: Floats
    y: Floats
    score: RunScore
    window: int
    evaluated: bool


def _smoothed_run(
    member: Member, history: History, options: Options, problems: list[str]
) -> _SmoothedRun:
    run = f"The run {member.name}" if member.name else "A run"
    step, time, value = series(history, options.metric)
    evaluated = options.metric == "return" and _is_of_evaluations(history, value)
    x = step if options.x == "steps" else time
    if not (usable := np.isfinite(value) & np.isfinite(x) & np.isfinite(step)).all():
        if options.x == "time" and np.isnan(x).all():
            raise MissingSeriesError(f"{run} logged no times. Compare it by steps.")
        cause = f"{options.metric!r} or its {'step' if options.x == 'steps' else 'time'}"
        if not usable.any():
            raise MissingSeriesError(f"{run} has no point where {cause} is finite.")
        problems.append(
            f"{run}: left out {np.count_nonzero(~usable):,} of {len(usable):,} points, where "
            f"{cause} is not finite."
        )
        step, x, value = step[usable], x[usable], value[usable]
    if options.x == "time":
        x = np.maximum.accumulate(x)  # A clock that was set back does not reorder a run.
    method = options.smooth
    window = 1 if method is None else options.window or usual_window(method, len(value))
    smooth = smoothed(value.clip(-_LARGEST, _LARGEST), method, window)
    score = _score(step, smooth, window, options)
    return _SmoothedRun(*merge_ties(x, smooth), score, window, evaluated)


def _score(step: Floats, smooth: Floats, window: int, options: Options) -> RunScore:
    # Only full windows count, or one lucky first episode would be a run's best.
    full = np.searchsorted(step, step[min(window, len(step)) - 1])
    step, smooth = merge_ties(step[full:], smooth[full:])
    lower_is_better = is_loss(options.metric)
    best, wait = smooth.min() if lower_is_better else smooth.max(), math.inf
    if options.target is not None:
        reached = smooth <= options.target if lower_is_better else smooth >= options.target
        wait = step[reached.argmax()] if reached.any() else math.inf
    return RunScore(float(step[-1]), float(smooth[-1]), float(best), float(wait))


def _is_of_evaluations(history: History, returns: Floats) -> bool:
    if len(internal(history).episodes):
        return False
    try:
        return np.array_equal(series(history, "eval_return")[2], returns)
    except MissingSeriesError:
        return False
