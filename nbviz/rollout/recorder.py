"""Writing an episode down as it is played."""

from __future__ import annotations

import copy
from array import array
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from operator import attrgetter
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.episode import REASONS, Decision, Episode
from nbviz.core.numbers import to_numpy
from nbviz.envs.observations import checksum, small_values

_reasons_of = attrgetter(*REASONS)
MOST_INFOS = 256
"""How many numeric ``info`` entries are kept without being asked for."""
_BY_AGENT = ("reward/", "turn/")
"""Entries of a multi-agent env, which are all kept."""


class Recorder:
    """Fills one :class:`Episode`. It copies what it keeps, since envs reuse their buffers."""

    def __init__(self, seed: int | None, observation: object, gamma: float | None = None) -> None:
        self.episode = Episode(seed)
        self.episode.gamma = None if gamma is None else float(gamma)
        self._reasons: list[Any] = []
        """Each step's ``REASONS`` in a row. Whole decisions would keep Python's collector busy."""
        first = small_values(observation)
        self._width = None if first is None else first.size
        self._flat = (self._width,)
        self._observe(observation)

    def add(self, decision: Decision, observation: object, reward: float) -> None:
        """One step: the decision behind it, and what followed."""
        episode, action = self.episode, decision.action
        self._reasons += _reasons_of(decision)
        if type(observation) is np.ndarray and observation.shape == self._flat:
            episode.observation_rows.append(observation.copy())  # The usual cases, for speed.
        elif type(observation) is int and self._width == 1:
            episode.observation_rows.append((observation,))
        else:
            self._observe(observation)
        if type(action) is not int:
            action = action.copy() if type(action) is np.ndarray else copy.deepcopy(action)
        episode.action_rows.append(action)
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
        for place, name in enumerate(REASONS):
            reasons = self._reasons[place :: len(REASONS)][:steps]
            if set(map(type, reasons)) - {NoneType}:
                episode.reasons[name] = _rows(name, reasons)
        self._reasons.clear()
        return episode

    def _observe(self, observation: object) -> None:
        if self._width is None:
            self.episode.checksums.append(checksum(observation))
            return
        values = small_values(observation)
        if values is None or values.size != self._width:  # As in a Sequence or Graph space.
            values = np.full(self._width, np.nan)
        self.episode.observation_rows.append(values)


def _rows(name: str, reasons: list[Any]) -> NDArray[np.float32]:
    """NaN at the steps where the policy gave none."""
    if NoneType not in map(type, reasons):
        with suppress(ValueError):  # Their sizes differ.
            return np.array(reasons, dtype=np.float32)
    shapes = {getattr(reason, "shape", ()) for reason in reasons if reason is not None}
    if len(shapes) > 1:
        raise ValueError(
            f"The policy's {name} changed in size during an episode. "
            "Give one number for every action, and NaN for one that is not allowed."
        )
    gap = np.full(shapes.pop(), np.nan)
    return np.array([gap if reason is None else reason for reason in reasons], dtype=np.float32)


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
    for key, entry in info.items() if isinstance(info, Mapping) else ():
        value = entry.value if isinstance(entry, Enum) else entry
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e300):
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, Mapping) and depth:
            yield from _numbers(value, f"{prefix}{key}/", depth - 1)
        elif getattr(value, "shape", None) in ((), (1,)) and to_numpy(value).dtype.kind in "biuf":
            yield f"{prefix}{key}", float(to_numpy(value).item())
