"""From a run's ``baseline`` to the curves that are drawn behind its own."""

from __future__ import annotations

from typing import Any

from nbviz.comparison.groups import Group, Grouping
from nbviz.comparison.layout import broken
from nbviz.comparison.options import Options
from nbviz.comparison.patterns import NoMatchError
from nbviz.comparison.result import Comparison
from nbviz.comparison.summaries import Summary, summarize
from nbviz.core import checks
from nbviz.core.baselines import Baseline, BaselineCurve
from nbviz.core.problems import LogWarnings

_METRICS = ("return", "length", "eval_return")


def baselines_of(given: Any) -> list[Baseline]:
    """A loop's first run has no earlier ones, so an empty list or pattern is no error."""
    if isinstance(given, list | tuple | dict) and not given:
        return []
    try:
        groups = given.groups if isinstance(given, Comparison) else Grouping(given).find()
    except (TypeError, ValueError) as error:
        raise type(error)(f"baseline is anything that compare takes. {error}") from None
    for error_ in (cause for group in groups for cause in group.absent):
        if not isinstance(error_, NoMatchError):
            raise FileNotFoundError(f"The baseline cannot be read. {error_}")
    notes = LogWarnings()
    found = [baseline for group in groups if (baseline := _baseline(group, notes))]
    if message := notes.message():
        checks.warn(f"The baseline lacks some data, or needs care.\n{message}")
    return found


def _baseline(group: Group, notes: LogWarnings) -> Baseline | None:
    summaries = {
        x: {metric: summarize(group, Options(metric, band="minmax", x=x)) for metric in _METRICS}
        for x in ("steps", "time")
    }
    returns = summaries["steps"]["return"]
    for problem in returns.problems:
        notes.add(problem)
    if not returns.scores:
        return None
    if returns.units != ["steps"]:
        notes.add(
            f"{group.label!r} is left out, since it counts {' and '.join(returns.units)}, and the "
            "live curve counts steps. Pass it as a table with a column named step."
        )
        return None
    steps, timed = (
        {metric: _curve(summary) for metric, summary in each.items() if summary.scores}
        for each in summaries.values()
    )
    if returns.evaluated == len(returns.scores):  # They must not pass for training episodes.
        steps, timed = ({k: v for k, v in c.items() if k == "eval_return"} for c in (steps, timed))
    label = "baseline" if returns.legend in ("run", "table") else returns.legend
    label += f", {group.panel.title}" if group.panel else ""
    return Baseline(label, len(returns.scores), steps, timed)


def _curve(summary: Summary) -> BaselineCurve:
    return BaselineCurve._make(broken(summary, *summary.spread[:3]))
