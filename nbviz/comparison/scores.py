"""Each run's final score on each task, normalised: what an aggregate is made from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nbviz.comparison import statistics
from nbviz.comparison.groups import Group, Panel
from nbviz.comparison.layout import metric_title
from nbviz.comparison.options import Options
from nbviz.comparison.statistics import STATISTICS, Estimate, Scores
from nbviz.comparison.summaries import Summary, smoothed_runs
from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.names import is_loss
from nbviz.core.numbers import to_scalar
from nbviz.core.problems import LogWarnings
from nbviz.curves.aligning import merge_ties

if TYPE_CHECKING:
    import pandas as pd

Normalization: TypeAlias = tuple[float, float] | Mapping[Any, tuple[float, float]]

_MOST_PAIRED = 12
"""With more groups than this, only the best is set against the others."""
_SHORT = 0.9
"""A run that has less than this share of the steps of its task's longest is named."""


@dataclass
class TaskScores:
    """``scores`` and ``legends`` are by the groups' labels."""

    scores: dict[str, Scores]
    legends: dict[str, str]
    styles: dict[str, int]
    options: Options
    ranges: set[tuple[float, float]]
    """Those that became 0 to 1. Empty if the scores are as logged."""
    steps: list[float]
    """At which each run was scored."""
    unit: str
    y_label: str
    windows: list[int]
    """How many points each run was smoothed over."""

    @cached_property
    def aggregates(self) -> dict[str, Estimate]:
        return {k: statistics.aggregates(v, self.options.seed) for k, v in self.scores.items()}

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """Of each pair once, the group with the better interquartile mean first."""
        sign = -1 if is_loss(self.options.metrics[0]) and not self.ranges else 1
        ranked = sorted(self.scores, key=lambda label: -sign * self.aggregates[label].value[0])
        signed = {label: [sign * task for task in tasks] for label, tasks in self.scores.items()}
        pairs = list(combinations(ranked, 2))
        return {
            (one, other): statistics.improvement(signed[one], signed[other], self.options.seed)
            for one, other in (pairs if len(ranked) <= _MOST_PAIRED else pairs[: len(ranked) - 1])
        }

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        rows: dict[str, dict[str, float]] = {}
        for label, tasks in self.scores.items():
            rows[label] = {"tasks": len(tasks), "runs": sum(map(len, tasks))}
            for name, *parts in zip(STATISTICS, *self.aggregates[label], strict=True):
                rows[label] |= _columns(name, *parts)
            for other in self.scores if len(self.scores) > 1 else ():
                rows[label] |= _columns(f"beats {other}", *self._beats(label, other))
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="group"))

    def _beats(self, one: str, other: str) -> list[float]:
        if (one, other) in self.improvements:
            return list(map(float, self.improvements[one, other]))
        value, low, high = map(float, self.improvements.get((other, one), [math.nan] * 3))
        return [1 - value, 1 - high, 1 - low]


def task_scores(
    groups: Sequence[Group],
    summaries: Sequence[Summary],
    options: Options,
    styles: dict[str, int],
    normalize: Normalization | None,
    at: float | None,
) -> TaskScores:
    """Of the one metric of the ``options``. It warns of all that makes the groups unlike."""
    notes = LogWarnings()
    at = None if at is None else to_scalar("at", at)
    summaries = [s for s in summaries if s.metric == options.metric and s.scores]
    by_key = {(group.label, group.panel): group for group in groups}
    found: dict[str, dict[Panel | None, Floats]] = {}
    for summary in summaries:
        rows = _steps_and_scores(summary, by_key[summary.label, summary.panel], options, at, notes)
        if len(rows):
            found.setdefault(summary.label, {})[summary.panel] = rows
    if not found:
        cause = "this comparison has no run" if at is None else f"no run spans step {at:,.0f}"
        raise ValueError(f"There is nothing to aggregate: {cause}.")
    tasks = _shared_tasks(found, notes)
    for task in tasks:
        _note_short_runs({label: own[task][:, 0] for label, own in found.items()}, task, notes)
    ranges = {task: _range_of(task, normalize) for task in tasks}
    if message := notes.message():
        checks.warn(f"This aggregate needs care.\n{message}")
    return TaskScores(
        {
            label: [(own[task][:, 1] - low) / (high - low) for task, (low, high) in ranges.items()]
            for label, own in found.items()
        },
        {summary.label: summary.legend for summary in summaries},
        styles,
        options,
        set() if normalize is None else set(ranges.values()),
        [step for own in found.values() for task in tasks for step in own[task][:, 0]],
        " or ".join(dict.fromkeys(unit for s in summaries for unit in s.step_units)),
        metric_title(options.metrics[0], summaries),
        [window for s in summaries if s.panel in tasks for window in s.windows],
    )


def _columns(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _steps_and_scores(
    summary: Summary, group: Group, options: Options, at: float | None, notes: LogWarnings
) -> Floats:
    """A row for each run."""
    if at is None:
        return np.array([(score.steps, score.final) for score in summary.scores])
    rows = []
    for run in smoothed_runs(group, options, []):
        step, smooth = merge_ties(run.points.step, run.smooth)
        # A run of exactly that length ends its last episode a little earlier.
        if step[0] <= at <= step[-1] + max(at / 50, 0):
            rows.append((at, np.interp(at, step, smooth)))
        else:
            span = f"{step[0]:,.0f} to {step[-1]:,.0f}"
            notes.add(f"{run.points.member.title} spans only the steps {span}, and is left out.")
    return np.array(rows)


def _shared_tasks(
    found: dict[str, dict[Panel | None, Floats]], notes: LogWarnings
) -> list[Panel | None]:
    """A group that lacks a hard task would otherwise look better than it is."""
    shared = []
    for task in dict.fromkeys(task for own in found.values() for task in own):
        if lacking := [label for label, own in found.items() if task not in own]:
            name = task.title if task else "A task"
            notes.add(f"{name} is left out for all, since {lacking[0]!r} has no run there.")
        else:
            shared.append(task)
    if not shared:
        raise ValueError(
            "No panel has runs of every group, so their scores do not compare. Leave out the "
            f"groups that lack most.\n{notes.message()}"
        )
    return shared


def _note_short_runs(steps: dict[str, Floats], task: Panel | None, notes: LogWarnings) -> None:
    longest = max(own.max() for own in steps.values())
    for label, own in steps.items():
        if own.min() < _SHORT * longest:
            notes.add(
                f"A run of {label!r}{f' on {task.title}' if task else ''} is scored at step "
                f"{own.min():,.0f}, and another run at {longest:,.0f}. Pass at= to score all at "
                "one step."
            )


def _range_of(task: Panel | None, normalize: Any) -> tuple[float, float]:
    if normalize is None:
        return 0.0, 1.0
    if isinstance(normalize, Mapping):
        if task is None:
            raise ValueError("This comparison has no panels, so normalize must be (low, high).")
        names = [task.value, str(task.value), f"{task.key}={task.value}"]
        if not (known := [name for name in names if name in normalize]):
            raise ValueError(
                f"normalize has no range for the panel {task.value!r}. Add its (low, high). It "
                f"has: {', '.join(map(repr, list(normalize)[:20]))}."
            )
        normalize = normalize[known[0]]
    if isinstance(normalize, str) or not hasattr(normalize, "__len__") or len(normalize) != 2:
        raise TypeError(
            f"normalize must be (low, high), or a dict of those by panel, not {normalize!r:.60}."
        )
    low, high = (to_scalar("normalize", end) for end in normalize)
    if not math.isfinite(high - low) or low == high:
        raise ValueError(f"normalize needs two different finite numbers, not {normalize!r}.")
    return low, high
