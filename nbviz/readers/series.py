"""One curve out of a history, whichever tool named it."""

from __future__ import annotations

import difflib

import numpy as np

from nbviz.core import names
from nbviz.core.arrays import Floats
from nbviz.core.completion_curves import curves_among
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.core.table import Table

_LISTED = 60
_EPISODE_COLUMNS = {"return": "episode_return", "length": "length"}


class MissingSeriesError(LogError):
    """A history has no such series, or none yet."""


def series(history: History, metric: str) -> tuple[Floats, Floats, Floats]:
    """The steps, times and values of one series, in the order of the steps.

    ``metric`` is a logged name, ``"return"``, ``"length"`` or ``"eval_return"``. The first two
    come from training where it was logged, and otherwise from the evaluations. Points whose value
    is NaN are left out; times are NaN where the log has none. The arrays may be views: don't
    write to them.
    """
    found = _find(internal(history), metric)
    if found is None:
        raise MissingSeriesError(_missing(history, metric))
    table, column = found
    columns = table.columns()
    step, time, value = (columns[table.names.index(name)] for name in ("step", "time", column))
    if (missing := np.isnan(value)).any():
        step, time, value = step[~missing], time[~missing], value[~missing]
    if (step[1:] < step[:-1]).any():
        order = np.argsort(step, kind="stable")
        step, time, value = step[order], time[order], value[order]
    return step, time, value


def series_names(history: History) -> list[str]:
    """Every ``metric`` for which :func:`series` has an answer."""
    known = dict.fromkeys(["return", "length", "eval_return", *sorted(internal(history).metrics)])
    for set_name, further in internal(history).other_sets.items():
        known |= {f"{set_name}/{name}": None for name in ("eval_return", *further.metrics)}
    return [name for name in known if _find(internal(history), name)]


def logged_as(history: HistoryData, curve: str) -> str | None:
    """The metric that holds one of the vocabulary's ``CURVES``, if the names leave no doubt."""
    if curve in history.aliases:
        return history.aliases[curve]
    if curve == "return" and (curves := curves_among(history.metrics)):
        return curves.reward
    likeliest = names.likeliest(history.metrics, curve)
    return likeliest[0] if len(likeliest) == 1 else None


def _find(history: HistoryData, metric: str) -> tuple[Table, str] | None:
    def logged(*spellings: str | None) -> list[tuple[Table, str]]:
        return [(history.metrics[name], "value") for name in spellings if name in history.metrics]

    history, metric = history.in_set(metric)
    episodes, evaluations = history.episodes, history.evaluations
    places = logged(metric, names.TUNE_PREFIX + metric)
    if metric in ("return", "length"):
        places = [(episodes, _EPISODE_COLUMNS[metric]), *logged(logged_as(history, metric))]
        if not names.likeliest(history.metrics, metric)[1:]:  # Evaluations do not settle a doubt.
            places.append((evaluations, f"{metric}_mean"))
            places += logged(logged_as(history, f"eval_{metric}"))
    elif metric == "eval_return":
        places = [(evaluations, "return_mean"), *logged(logged_as(history, metric))]
    elif metric in ("episode_return", "episode_length"):
        places.append((episodes, _EPISODE_COLUMNS[metric.removeprefix("episode_")]))
    return next((place for place in places if not np.isnan(place[0][place[1]]).all()), None)


def _missing(history: History, metric: str) -> str:
    run = "The run" if (title := internal(history).name) is None else f"The run {title!r}"
    known = series_names(history)
    if not known:
        return f"{run} has no series {metric!r}: it has logged nothing yet."
    likely = difflib.get_close_matches(str(metric), known)
    if metric in ("return", "eval_return"):
        likely = list(filter(names.mentions_return, known))
    ordered = list(dict.fromkeys(likely + known))
    more = f" and {len(ordered) - _LISTED:,} more" if len(ordered) > _LISTED else ""
    listed = ", ".join(map(repr, ordered[:_LISTED]))
    return (
        f"{run} has no series {metric!r}. Choose a metric from: {listed}{more}. Pass it as metric=."
    )
