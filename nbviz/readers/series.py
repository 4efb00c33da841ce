"""One curve out of a history, whichever tool named it."""

from __future__ import annotations

import difflib
import re

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import History, HistoryData
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.core.table import Table

TUNE_PREFIX = "ray/tune/"
_LISTED = 60

_RETURNS = (
    "episode_return",  # nbviz through Tune
    "rollout/ep_rew_mean",  # SB3
    "eprewmean",  # baselines
    "EpRewMean",
    "mean 100 episode reward",
    "rollout/return",
    "ep_reward_mean",  # Stable-Baselines 2
    "ep_rewmean",
    "episode_reward",
    "AverageEpRet",  # Spinning Up
    "env_runners/episode_return_mean",  # RLlib
    "env_runners/episode_reward_mean",
    "episode_return_mean",
    "episode_reward_mean",
    "sampler_results/episode_reward_mean",
    "charts/episodic_return",  # CleanRL
    "charts/episode_reward",
    "charts/avg_episodic_return",
    "Environment/Cumulative Reward",  # ML-Agents
    "Metrics/AverageReturn",  # TF-Agents
    "Train/mean_reward",  # RSL-RL
    "training/returns_stat/mean",  # Tianshou
    "episode/score",  # Dreamer
    "train_return",
)
_LENGTHS = (
    "episode_length",
    "rollout/ep_len_mean",
    "eplenmean",
    "EpLenMean",
    "ep_len_mean",
    "EpLen",
    "env_runners/episode_len_mean",
    "episode_len_mean",
    "sampler_results/episode_len_mean",
    "charts/episodic_length",
    "charts/avg_episodic_length",
    "Environment/Episode Length",
    "Metrics/AverageEpisodeLength",
    "Train/mean_episode_length",
    "training/lens_stat/mean",
    "episode/length",
)
_EVAL_RETURNS = (
    "eval_return",
    "eval/mean_reward",
    "eval_eprewmean",
    "eval/return",
    "AverageTestEpRet",
    "evaluation/env_runners/episode_return_mean",
    "evaluation/env_runners/episode_reward_mean",
    "evaluation/episode_reward_mean",
    "eval/episodic_return",
    "eval/Metrics/AverageReturn",
    "eval/episode_return",
    "test/episode_return",
    "test/returns_stat/mean",
)
_EVAL_LENGTHS = (
    "eval/mean_ep_length",
    "eval_eplenmean",
    "TestEpLen",
    "evaluation/env_runners/episode_len_mean",
    "evaluation/episode_len_mean",
    "eval/episode_length",
    "test/lens_stat/mean",
)
_KNOWN = {
    "return": _RETURNS,
    "length": _LENGTHS,
    "eval_return": _EVAL_RETURNS,
    "eval_length": _EVAL_LENGTHS,
}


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
    names = dict.fromkeys(["return", "length", "eval_return", *sorted(internal(history).metrics)])
    return [name for name in names if _find(internal(history), name)]


def known_return(history: HistoryData) -> str | None:
    """The metric that a known tool logs its training return under, if the history has one."""
    return next((name for name in ("return", *_RETURNS) if name in history.metrics), None)


def logged_as(history: HistoryData, curve: str) -> str | None:
    """The metric that holds ``"return"`` or ``"length"``, or either with ``eval_`` in front."""
    spellings = (one for name in (curve, *_KNOWN[curve]) for one in (name, TUNE_PREFIX + name))
    return next((name for name in spellings if name in history.metrics), history.aliases.get(curve))


def _find(history: HistoryData, metric: str) -> tuple[Table, str] | None:
    def logged(*names: str) -> list[tuple[Table, str]]:
        spellings = (spelling for name in names for spelling in (name, TUNE_PREFIX + name))
        return [(history.metrics[name], "value") for name in spellings if name in history.metrics]

    episodes, evaluations = history.episodes, history.evaluations
    alias = logged(history.aliases[metric]) if metric in history.aliases else []
    if metric == "return":
        places = [(episodes, "episode_return"), *logged(metric, *_RETURNS), *alias]
        places += [(evaluations, "return_mean"), *logged(*_EVAL_RETURNS)]
    elif metric == "length":
        places = [(episodes, "length"), *logged(metric, *_LENGTHS), *alias]
        places += [(evaluations, "length_mean"), *logged(*_EVAL_LENGTHS)]
    elif metric == "eval_return":
        places = [(evaluations, "return_mean"), *logged(*_EVAL_RETURNS), *alias]
    else:
        places = logged(metric)
        if metric in ("episode_return", "episode_length"):
            places.append((episodes, "length" if metric == "episode_length" else metric))
    return next((place for place in places if not np.isnan(place[0][place[1]]).all()), None)


def _missing(history: History, metric: str) -> str:
    run = "The run" if (title := internal(history).name) is None else f"The run {title!r}"
    names = series_names(history)
    if not names:
        return f"{run} has no series {metric!r}: it has logged nothing yet."
    likely = difflib.get_close_matches(str(metric), names)
    if metric in ("return", "eval_return"):
        likely = [name for name in names if re.search("rew|ret|score", name.lower())]
    ordered = list(dict.fromkeys(likely + names))
    more = f" and {len(ordered) - _LISTED:,} more" if len(ordered) > _LISTED else ""
    listed = ", ".join(map(repr, ordered[:_LISTED]))
    return (
        f"{run} has no series {metric!r}. Choose a metric from: {listed}{more}. Pass it as metric=."
    )
