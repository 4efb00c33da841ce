"""Writing an episode down as it is played."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from nbviz.adapters.observations import checksum, small_values
from nbviz.core.episode import REASONS, Decision, Episode


class Recorder:
    """Fills one :class:`Episode`. It copies what it keeps, since envs reuse their buffers."""

    def __init__(self, seed: int | None, observation: Any, gamma: float | None = None) -> None:
        self.episode = Episode(seed)
        self.episode._gamma = None if gamma is None else float(gamma)
        self._reasons: dict[str, dict[int, Any]] = {}
        first = small_values(observation)
        self._width = None if first is None else first.size
        self._observe(observation)

    def add(self, decision: Decision, observation: Any, reward: float) -> None:
        """One step: the decision behind it, and what followed."""
        episode, action = self.episode, decision.action
        for name in REASONS:
            if (reason := getattr(decision, name)) is not None:
                self._reasons.setdefault(name, {})[len(episode)] = reason
        self._observe(observation)
        episode._actions.append(action if type(action) is int else copy.deepcopy(action))
        episode._rewards.append(reward)
        episode.episode_return += reward

    def finish(self, terminated: bool) -> Episode:
        """Pack the lists into arrays. An episode that did not terminate was cut off."""
        episode = self.episode
        episode.terminated, episode.truncated = terminated, not terminated
        episode._actions, episode._rewards = episode.actions, episode.rewards
        episode._observations = np.array(episode._observations, dtype=np.float64)
        episode._checksums = np.array(episode._checksums, dtype=np.uint32)
        for name, given in self._reasons.items():
            shapes = {np.shape(reason) for reason in given.values()}
            if len(shapes) > 1:
                raise ValueError(
                    f"The policy's {name} changed in size during an episode. "
                    "Give one number for every action, and NaN for one that is not allowed."
                )
            rows = np.full((len(episode), *shapes.pop()), np.nan, dtype=np.float32)
            rows[list(given)] = list(given.values())
            episode._reasons[name] = rows
        return episode

    def _observe(self, observation: Any) -> None:
        if self._width is None:
            self.episode._checksums.append(checksum(observation))
            return
        values = small_values(observation)
        if values is None or values.size != self._width:  # As in a Sequence or Graph space.
            values = np.full(self._width, np.nan)
        self.episode._observations.append(values)
