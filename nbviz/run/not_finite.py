"""The one thing that a live run says by itself: a reward, observation or loss is not finite."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from nbviz.core import checks, names
from nbviz.core.arrays import Floats
from nbviz.core.context import TrainState
from nbviz.core.history import HistoryData
from nbviz.envs.observations import leaves

_FEW = 64
_EVERY = 20
"""The fewest steps of each env between two looks at observations."""


class NotFiniteAlarm:
    """Warns once in a run, since one NaN soon brings many."""

    def __init__(self, history: HistoryData, train: TrainState) -> None:
        self._history = history
        self._train = train
        self._warned = False
        self._next_look = 0

    def check_return(self, value: float, step: float) -> None:
        if not math.isfinite(value):
            self._warn(
                f"A reward was NaN or infinite in the episode that ended at step {step:,.0f}: "
                f"its return is {value}."
            )

    def check_returns(self, values: Floats, steps: Floats) -> None:
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            self.check_return(values[row], steps[row])

    def check_rewards(self, rewards: object, steps: int = 1) -> None:
        """Of ``steps`` steps that are about to be reported."""
        self._check("reward", rewards, steps)

    def check_observation(self, observation: object, steps: int = 1) -> None:
        """At the end of an episode, where a look at each step would cost too much.

        A state that is NaN tends to stay so until then.
        """
        if self._train.step >= self._next_look:
            self._next_look = self._train.step + _EVERY * steps
            if type(observation) is not np.ndarray or _is_suspect(observation):
                self._check("observation", observation, steps)

    def check_batch(self, observations: object, rewards: object, steps: int) -> None:
        """At each step of a vector env. Only numpy's arrays: a tensor may be on a GPU."""
        if _is_suspect(rewards):
            self._check("reward", rewards, steps)
        for part in observations.values() if isinstance(observations, dict) else [observations]:
            if _is_suspect(part):
                self._check("observation", part, steps)

    def check_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        """Many loops log NaN, the mean of no losses, until their first update. That may pass."""
        for name, value in metrics.items():
            if math.isfinite(value) or self._warned or not names.is_loss(name):
                continue
            values = self._history.metrics[name]["value"]
            if math.isinf(value) or (len(values) > 1 and math.isfinite(values[-2])):
                self._warn_of_loss(name, value, step)

    def check_columns(self, names_logged: Iterable[str], count: int) -> None:
        """The same for the last ``count`` values of each of these metrics."""
        for name in filter(names.is_loss, names_logged):
            table = self._history.metrics[name]
            steps, values = table["step"][-count - 1 :], table["value"][-count - 1 :]
            finite = np.isfinite(values)
            turned = np.isinf(values) | (~finite & np.r_[False, finite[:-1]])
            for row in np.flatnonzero(turned)[:1]:
                self._warn_of_loss(name, values[row], steps[row])

    def check_at_end(self) -> None:
        for name, table in self._history.metrics.items():
            if names.is_loss(name) and len(table) and np.isnan(table["value"]).all():
                self._warn(f"The loss {name!r} has been NaN since step {table['step'][0]:,.0f}.")

    def _check(self, what: str, values: object, steps: int) -> None:
        if not (what in self._history.not_finite or _is_finite(values)):
            self._history.not_finite[what] = step = self._train.step + steps
            self._warn(first_seen(what, step))

    def _warn_of_loss(self, name: str, value: float, step: float) -> None:
        word = "NaN" if math.isnan(value) else "infinite"
        self._warn(f"The loss {name!r} became {word} at step {step:,.0f}.")

    def _warn(self, what: str) -> None:
        if not self._warned:
            self._warned = True
            checks.warn(
                f"{what} An agent that learns from such a number is usually ruined by it. "
                "nbviz.diagnose(run) shows more, under not_finite."
            )


def first_seen(what: str, step: int) -> str:
    return f"The env gave a NaN or infinite {what}, first seen at step {step:,} of the training."


def _is_suspect(values: object) -> bool:
    """Between a model's calls numpy is out of the cache, so Python sums a few numbers sooner."""
    if type(values) is not np.ndarray or values.dtype.kind != "f":
        return False
    return values.size > _FEW or not math.isfinite(sum(values.ravel().tolist()))


def _is_finite(values: object) -> bool:
    if type(values) is np.ndarray:  # At each step, and counting takes half the time of all().
        return values.dtype.kind != "f" or int(np.count_nonzero(np.isfinite(values))) == values.size
    try:
        return all(map(_is_finite, map(np.asarray, leaves(values))))
    except (TypeError, ValueError, RuntimeError):  # It is no array, and so holds no NaN to find.
        return True
