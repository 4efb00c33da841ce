"""Writing an episode down as it is played."""

from __future__ import annotations

import copy
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import REASONS, Decision, Episode
from nbviz.core.numbers import to_numpy
from nbviz.envs.observations import checksum, leaves, small_values

MOST_INFOS = 16
"""How many numeric ``info`` entries are kept without being asked for."""
_BY_AGENT = ("reward/", "turn/")
"""Entries of a multi-agent env, which are all kept."""


class Recorder:
    """Fills one :class:`Episode`. It copies what it keeps, since envs reuse their buffers."""

    def __init__(self, seed: int | None, observation: object, gamma: float | None = None) -> None:
        self.episode = Episode(seed)
        self.episode.gamma = None if gamma is None else float(gamma)
        self._reasons: dict[str, dict[int, Any]] = {}
        first = small_values(observation)
        self._width = None if first is None else first.size
        self._observe(observation)

    def add(self, decision: Decision, observation: object, reward: float) -> None:
        """One step: the decision behind it, and what followed."""
        episode, action = self.episode, decision.action
        for name in REASONS:
            if (reason := getattr(decision, name)) is not None:
                self._reasons.setdefault(name, {})[len(episode)] = reason
        self._observe(observation)
        episode.action_rows.append(action if type(action) is int else copy.deepcopy(action))
        episode.reward_rows.append(reward)
        episode.episode_return += reward

    def finish(self, terminated: bool, *, capped: bool = False) -> Episode:
        """Pack the lists into arrays. An episode that did not terminate was cut off."""
        episode = self.episode
        episode.terminated, episode.truncated = terminated, not terminated
        episode.capped = capped
        steps = len(episode)  # An interrupt may have left a part of one more.
        del episode.action_rows[steps:], episode.observation_rows[steps + 1 :]
        del episode.checksums[steps + 1 :]
        episode.action_rows, episode.reward_rows = episode.actions, episode.rewards
        episode.observation_rows = np.array(episode.observation_rows, dtype=np.float64)
        episode.checksums = np.array(episode.checksums, dtype=np.uint32)
        for name, given in self._reasons.items():
            shapes = {np.shape(reason) for reason in given.values()}
            if len(shapes) > 1:
                raise ValueError(
                    f"The policy's {name} changed in size during an episode. "
                    "Give one number for every action, and NaN for one that is not allowed."
                )
            rows = np.full((steps + 1, *shapes.pop()), np.nan, dtype=np.float32)
            rows[list(given)] = list(given.values())
            episode.reasons[name] = rows[:steps]
        return episode

    def _observe(self, observation: object) -> None:
        if self._width is None:
            self.episode.checksums.append(checksum(observation))
            return
        values = small_values(observation)
        if values is None or values.size != self._width:  # As in a Sequence or Graph space.
            values = np.full(self._width, np.nan)
        self.episode.observation_rows.append(values)


class BatchRecorder:
    """Fills the episodes of consecutive seeds that are played together.

    It keeps each step's arrays whole and parts them at the end, so a step costs little.
    """

    def __init__(self, seed: int, observations: Sequence[Any], gamma: float | None) -> None:
        self._episodes = [Episode(seed + index) for index in range(len(observations))]
        self._gamma = None if gamma is None else float(gamma)
        self._small = small_values(observations[0]) is not None
        self._owners: list[int] = []
        self._rewards: list[float] = []
        self._seen: list[Any] = []
        self._decisions: list[Decision] = []
        self._last: dict[int, Any] = {}

    def before(
        self, live: list[int], batch: object, each: Sequence[Any], decision: Decision
    ) -> None:
        """``batch`` holds the observations in ``each``, and nothing else may change it."""
        self._owners += live
        self._decisions.append(decision)
        self._seen.append(batch if self._small else [checksum(one) for one in each])

    def after(self, rewards: list[float]) -> None:
        self._rewards += rewards

    def end(self, index: int, observation: object, terminated: bool, *, capped: bool) -> None:
        episode = self._episodes[index]
        episode.terminated, episode.truncated, episode.capped = (
            terminated,
            not terminated,
            capped,
        )
        self._last[index] = small_values(observation) if self._small else checksum(observation)

    def finish(self) -> list[Episode]:
        owners, rewards = np.array(self._owners), np.array(self._rewards)
        given = [name for name in REASONS if getattr(self._decisions[0], name) is not None]
        columns = {
            name: np.concatenate([getattr(decision, name) for decision in self._decisions])
            for name in ("action", *given)
        }
        if self._small:
            parts = map(np.concatenate, zip(*map(leaves, self._seen), strict=True))
            seen = np.hstack([part.reshape(len(owners), -1) for part in parts], dtype=np.float64)
        else:
            seen = np.concatenate(self._seen)
        for index, episode in enumerate(self._episodes):
            rows = np.flatnonzero(owners == index)
            episode.gamma, episode.reward_rows = self._gamma, rewards[rows]
            episode.action_rows = columns["action"][rows]
            episode.episode_return = float(
                np.cumsum(episode.reward_rows)[-1]
            )  # In the steps' order.
            episode.reasons = {name: columns[name][rows].astype(np.float32) for name in given}
            own = np.concatenate([seen[rows], [self._last[index]]])
            episode.observation_rows = own if self._small else np.empty(0)
            episode.checksums = (np.empty(0) if self._small else own).astype(np.uint32)
        return self._episodes


class InfoLog:
    """The numbers in each ``info`` of an episode. A nested entry is named ``outer/inner``."""

    def __init__(self, wanted: Collection[str] = ()) -> None:
        self._wanted = wanted
        self._columns: dict[str, array[float]] = {}
        self._rows = 0

    def add(self, info: object) -> None:
        for name, value in _numbers(info):
            column = self._columns.get(name)
            if column is None:
                wanted = name in self._wanted or name.startswith(_BY_AGENT)
                if len(self._columns) >= MOST_INFOS and not wanted:
                    continue
                column = self._columns[name] = array("d")
            if len(column) <= self._rows:
                column.extend([*[np.nan] * (self._rows - len(column)), value])
        self._rows += 1

    def finish(self, frames: int) -> dict[str, Floats]:
        """``frames`` values for each entry, NaN where it was absent."""
        return {
            name: np.concatenate([column, np.full(max(frames - len(column), 0), np.nan)])[:frames]
            for name, column in self._columns.items()
        }


def _numbers(info: object, prefix: str = "", depth: int = 3) -> Iterator[tuple[str, float]]:
    for key, value in info.items() if isinstance(info, Mapping) else ():
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e300):
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, Mapping) and depth:
            yield from _numbers(value, f"{prefix}{key}/", depth - 1)
        elif getattr(value, "shape", None) in ((), (1,)) and to_numpy(value).dtype.kind in "biuf":
            yield f"{prefix}{key}", float(to_numpy(value).item())
