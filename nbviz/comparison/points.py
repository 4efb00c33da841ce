"""One run's points of one metric, along the chosen x axis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nbviz.comparison.options import AXES
from nbviz.comparison.sources import Member
from nbviz.comparison.table_inputs import POINTS
from nbviz.core.arrays import Floats
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.curves.aligning import merge_ties
from nbviz.readers.column_names import EPISODES, pick
from nbviz.readers.series import MissingSeriesError, series, series_names

_EACH_EPISODE = ("charts/episodic_return", "episode/score")
"""CleanRL and Dreamer log these once an episode. Other scripts may skip some."""


@dataclass
class Points:
    """In the order of training, and all finite."""

    member: Member
    step: Floats
    x: Floats
    value: Floats
    unit: str
    """What ``x`` counts."""
    step_unit: str
    y_label: str
    evaluated: bool
    """Whether evaluations stand in for the training returns that the run did not log."""


def points_of(
    member: Member, history: History, metric: str, axis: str, problems: list[str]
) -> Points:
    """Raises ``MissingSeriesError`` if the run has none."""
    data = internal(history)
    try:
        step, time, value = series(history, metric)
    except MissingSeriesError as error:
        if member.path is None or series_names(history):
            raise
        raise MissingSeriesError(f"{member.title} has logged nothing, and is left out.") from error
    step_unit = data.x_label_at(step.max(initial=0))
    evaluated = metric == "return" and not len(data.episodes) and _is_of_evaluations(history, value)
    if axis == "steps":
        x, unit = step, step_unit
    elif axis == "time":
        x, unit = time, axis
        if np.isnan(x).all():
            raise MissingSeriesError(f"{member.title} logged no times. Compare it by steps.")
    else:
        x = _episodes(member, history, step) if axis == "episodes" else _column(history, axis, step)
        unit = axis
    if not (usable := np.isfinite(value) & np.isfinite(x) & np.isfinite(step)).all():
        cause = f"{metric!r} or its {'step' if axis == 'steps' else axis}"
        if not usable.any():
            raise MissingSeriesError(f"{member.title} has no point where {cause} is finite.")
        # A column that is logged less often has no value yet at the first points.
        if lost := np.count_nonzero(~usable if axis in AXES else ~np.isfinite(value)):
            problems.append(
                f"{member.title}: left out {lost:,} of {len(usable):,} points, where {cause} is "
                "not finite."
            )
        step, x, value = step[usable], x[usable], value[usable]
    if axis == "time":
        x = np.maximum.accumulate(x)  # A clock that was set back does not reorder a run.
    elif axis not in AXES and step_unit != "steps" and (np.diff(x) >= 0).all():
        step, step_unit = x, axis  # The log has no better count of its progress.
    y_label = (metric == "return" and data.y_label) or metric
    return Points(member, step, x, value, unit, step_unit, y_label, evaluated)


def _episodes(member: Member, history: History, step: Floats) -> Floats:
    """How many training episodes had ended at each step."""
    data = internal(history)
    if data.x_label in ("episodes", POINTS):
        return step
    ends = np.sort(data.episodes["step"])
    count = pick(data.metrics, EPISODES)
    # A table may lack some episodes, and then has their numbers.
    if count and (
        not len(ends)
        or np.ptp(data.metrics[count]["value"]) >= len(ends) == len(data.metrics[count])
    ):
        return _column(history, count, step)
    if not len(ends):
        if not (name := pick(data.metrics, _EACH_EPISODE)):
            raise MissingSeriesError(
                f"{member.title} did not log its episodes or their number. Compare it by steps, or "
                "pass x= the name of the column that counts them."
            )
        ends = series(history, name)[0]
    if np.array_equal(ends, step):  # Episodes that end at one step still count one by one.
        return np.arange(1.0, len(step) + 1)
    return np.searchsorted(ends, step, side="right").astype(np.float64)


def _column(history: History, name: str, step: Floats) -> Floats:
    """A logged series at these steps, and NaN outside those at which it was logged."""
    data = internal(history)
    try:
        own, _, values = series(history, name)
    except MissingSeriesError:
        if name.lower().rstrip("s") in ("step", data.x_label.rstrip("s")):
            return step
        names = ", ".join(map(repr, [*AXES, *list(data.metrics)[:60]]))
        raise MissingSeriesError(
            f"The run {data.name!r} has no column {name!r}. Choose x from: {names}."
        ) from None
    if np.array_equal(own, step):
        return values
    found: Floats = np.interp(step, *merge_ties(own, values), left=np.nan, right=np.nan)
    return found


def _is_of_evaluations(history: History, returns: Floats) -> bool:
    try:
        return np.array_equal(series(history, "eval_return")[2], returns)
    except MissingSeriesError:
        return False
