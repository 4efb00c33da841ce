"""The totals of the episodes that are under way in a batch of envs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core.events import Need
from nbviz.core.info import BatchTally, InfoRules, Summaries
from nbviz.core.numbers import to_numpy
from nbviz.envs import batches
from nbviz.envs.observations import small_values
from nbviz.run.recorded_envs import RecordedEnv
from nbviz.run.sample import MOST, Sample

Mask: TypeAlias = NDArray[np.bool_]

_TRACED = 16
"""How many sub-envs' actions and observations are kept, so that thousands cost no more."""
_FEW = 8


class Ended(NamedTuple):
    """A training episode, with its actions and observations if they were kept."""

    episode_return: float
    length: float
    actions: Sequence[object] = ()
    observations: Sequence[object] = ()
    info: Summaries | None = None
    """``None`` where its steps' ``info`` was not seen."""
    env: RecordedEnv | None = None
    """Has the whole episode, until it ends another."""


class BatchCounter:
    """Each env's return, length and ``info`` so far, and what callbacks need of its steps."""

    def __init__(self, size: int, needs: Need, info: InfoRules) -> None:
        self.infos = BatchTally(info, size)
        self.lengths = np.zeros(size, dtype=np.int64)
        self.envs: Sequence[RecordedEnv] = ()
        self._returns = np.zeros(size)
        traced = range(min(size, _TRACED))
        self._actions = [Sample() for _ in traced if Need.ACTIONS in needs]
        self._observations = [Sample() for _ in traced if Need.OBSERVATIONS in needs]
        self._next_actions: list[object] = []
        self._calls = 0

    def restart(self, index: int, observations: object) -> None:
        self._returns[index] = 0
        self.lengths[index] = 0
        self.infos.restart(index)
        if index < len(self._actions):
            self._actions[index] = Sample()
        if index < len(self._observations):
            self._observations[index] = Sample([small_values(batches.item(observations, index))])

    def keep_actions(self, actions: Any) -> None:
        """Before the step, in which the envs may change them in place."""
        if self._actions and not isinstance(actions, (dict, tuple)):
            self._next_actions = to_numpy(actions[:_TRACED]).tolist()

    def count(self, live: Mask, observations: object, rewards: object) -> int:
        """One step of the live envs. Returns how many those are."""
        steps = self._add(live, to_numpy(rewards).ravel())
        for index, action in enumerate(self._next_actions):
            if live.item(index):
                self._actions[index].append(action)
        self._next_actions = []
        for index, sample in enumerate(self._observations):
            if live[index]:
                sample.append(small_values(batches.item(observations, index)))
        self._calls += 1
        if not self._calls % MOST:
            for sample in (*self._actions, *self._observations):
                sample.thin()
        return steps

    def episode(self, index: int, final_observation: object) -> Ended:
        """``final_observation``, if there is one, replaces one from after a reset."""
        actions = self._actions[index].even() if index < len(self._actions) else ()
        observations = self._observations[index] if index < len(self._observations) else Sample()
        if observations and final_observation is not None:
            observations[-1] = small_values(final_observation)
        return Ended(
            float(self._returns[index]),
            int(self.lengths[index]),
            actions,
            observations.whole(),
            self.infos.summaries(index),
            self.envs[index] if self.envs else None,
        )

    def _add(self, live: Mask, rewards: NDArray[Any]) -> int:
        if len(live) > _FEW:
            np.add(self._returns, rewards, out=self._returns, where=live)
            self.lengths += live
            return int(np.count_nonzero(live))
        # Between a model's calls numpy is out of the cache, and plain Python takes half the time.
        returns, lengths = self._returns.data, self.lengths.data
        steps = 0
        for index, reward in enumerate(rewards.tolist()):
            if live.item(index):
                returns[index] += reward
                lengths[index] += 1
                steps += 1
        return steps
