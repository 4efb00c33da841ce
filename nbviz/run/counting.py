"""Counting training episodes: whole games in the env's own units, as long as the agent's steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbviz.core import checks
from nbviz.core.events import Need
from nbviz.core.info import BatchTally, InfoRules, Summaries
from nbviz.core.numbers import to_numpy
from nbviz.envs import batches
from nbviz.envs.library import EnvAdapter, Score
from nbviz.envs.observations import small_values
from nbviz.envs.traits import Traits, read_score
from nbviz.run.sample import MOST, Sample

Mask: TypeAlias = NDArray[np.bool_]
OwnScore: TypeAlias = Callable[[], float] | None
"""Reads the score that an env keeps for itself, where the user asked for that."""

_TRACED = 16
"""How many sub-envs' actions and observations are kept, so that thousands cost no more."""
_FEW = 8


class Ended(NamedTuple):
    """A training episode, with its actions and observations if they were kept."""

    episode_return: float
    length: int
    actions: Sequence[Any] = ()
    observations: Sequence[Any] = ()
    info: Summaries | None = None
    """``None`` where its steps' ``info`` was not seen."""


class GameTracker:
    """Follows the monitor inside each single env, through wrappers that change rewards and ends.

    Where such a wrapper ends an episode, only the next reset shows whether the game goes on, as
    after a lost life, or is over. Monitors are read rather than ``info``, which an outer monitor
    overwrites.
    """

    def __init__(self, adapter: EnvAdapter, traits: Traits) -> None:
        self._adapter, self._traits = adapter, traits
        self._known = [adapter.ask(read_score, index) for index in range(adapter.size)]
        self._fresh: dict[int, Score] = {}
        self._waiting: dict[int, tuple[Ended, OwnScore]] = {}
        self._over: set[int] = set()
        self._begun: set[int] = set()
        self._unseen_start: set[int] = set()
        self._has_lives, self._warned = bool(traits.life_wrappers), False

    @classmethod
    def where_needed(cls, adapter: EnvAdapter, traits: Traits) -> GameTracker | None:
        return cls(adapter, traits) if traits.shielded else None

    def end(self, index: int, counted: Ended, own: OwnScore, *, was_reset: bool) -> Ended | None:
        """An episode has ended. Returns the game, if that is known to be over."""
        score = self._adapter.ask(read_score, index)
        if was_reset:
            self._fresh[index] = score
        if score.finished > self._known[index].finished:
            self._over.add(index)
            return self._game(index, counted._replace(episode_return=score.last_return), own)
        if not was_reset:
            counted = counted._replace(episode_return=score.total)
        elif self._traits.reward_wrappers:
            counted = counted._replace(episode_return=math.nan)
        self._waiting[index] = counted, own
        return None

    def begin(self, index: int, length: int) -> tuple[bool, Ended | None]:
        """After a reset: whether the game goes on, and the last one if only now it proves over."""
        score = self._fresh.pop(index, None) or self._adapter.ask(read_score, index)
        known, self._known[index] = self._known[index], score
        waiting, first = self._waiting.pop(index, None), index not in self._begun
        self._begun.add(index)
        if index not in self._over and score.game == known.game and (known.steps or length):
            self._has_lives = True
            if first and not length:
                self._unseen_start.add(index)
            return True, None
        self._over.discard(index)
        game = None
        if waiting is not None:
            counted, own = waiting
            if score.finished > known.finished:  # It ended in the steps that a reset takes.
                counted = counted._replace(episode_return=score.last_return)
            game = self._game(index, counted, own)
        self._unseen_start.discard(index)
        return False, game

    def leftovers(self) -> list[Ended]:
        """Episodes that no reset followed, where nothing suggests that they were only lives."""
        waiting, self._waiting = self._waiting, {}
        games = (self._game(index, *both) for index, both in waiting.items() if not self._has_lives)
        return [game for game in games if game is not None]

    def _game(self, index: int, game: Ended, own: OwnScore) -> Ended | None:
        if index in self._unseen_start:  # Its length in the agent's steps is not known.
            return None
        if own is not None:
            return game._replace(episode_return=own())
        if math.isnan(game.episode_return) and index not in self._over and self._lost_total():
            return None
        return game

    def _lost_total(self) -> bool:
        if self._traits.reward_wrappers and not self._warned:
            self._warned = True
            checks.warn(
                "A wrapper outside the monitor ends episodes, and their rewards pass through "
                f"{self._traits.reward_wrappers[0]}, so their returns are not known and are left "
                "out. Put that wrapper, such as TimeLimit, inside the monitor."
            )
        return bool(self._traits.reward_wrappers)


class EpisodeCounter:
    """The return and length so far of the episode of each of several envs that step together."""

    def __init__(
        self,
        size: int,
        needs: Need,
        games: GameTracker | None = None,
        info: InfoRules | None = None,
    ) -> None:
        self.infos = BatchTally(info or InfoRules({}), size)
        self._sees_info = info is not None
        self._games, self._traced = games, 0
        self._everyone = np.ones(size, dtype=bool)
        self._returns = np.zeros(size)
        self._lengths = np.zeros(size, dtype=np.int64)
        traced = range(min(size, _TRACED))
        self._actions = [Sample() for _ in traced if Need.ACTIONS in needs]
        self._observations = [Sample() for _ in traced if Need.OBSERVATIONS in needs]

    @property
    def begun(self) -> Mask:
        """The envs whose episode has had a step."""
        return self._lengths > 0

    def restart(self, which: Mask, observations: object) -> list[Ended]:
        """These envs have been reset. Returns the games that only now prove to be over."""
        games = (self.restart_one(index, observations) for index in which.nonzero()[0].tolist())
        return [game for game in games if game is not None]

    def restart_one(self, index: int, observations: object) -> Ended | None:
        game = None
        if self._games is not None:
            goes_on, game = self._games.begin(index, int(self._lengths[index]))
            if goes_on:
                return None
        self._returns[index] = self._lengths[index] = 0
        self.infos.restart(index)
        if index < len(self._actions):
            self._actions[index] = Sample()
        if index < len(self._observations):
            self._observations[index] = Sample([small_values(batches.item(observations, index))])
        return game

    def count(self, live: Mask, rewards: object) -> None:
        """One step of the live envs."""
        np.add(self._returns, to_numpy(rewards).reshape(-1), out=self._returns, where=live)
        self._lengths += live

    def step_all(self, actions: Any, rewards: Any, observations: Any) -> None:
        """``trace`` and ``count`` for every env. For a few, plain Python takes half the time."""
        size, plain = len(self._returns), type(actions) is type(rewards) is np.ndarray
        if not plain or size > _FEW or self._observations or rewards.ndim != 1:
            self.trace(self._everyone, actions, observations)
            self.count(self._everyone, rewards)
            return
        returns, lengths = self._returns.data, self._lengths.data
        for index, reward in enumerate(rewards.tolist()):
            returns[index] += reward
            lengths[index] += 1
        for trail, action in zip(self._actions, actions.tolist(), strict=False):
            trail.append(action)
        self._traced += 1
        if not self._traced % MOST:
            self._thin()

    def trace(self, live: Mask, actions: Any, observations: Any) -> None:
        """The same step's actions and observations, as far as a callback needs them."""
        if self._actions and not isinstance(actions, dict | tuple):
            rows = to_numpy(actions[:_TRACED]).tolist()
            for trail, row, counts in zip(self._actions, rows, live.tolist(), strict=False):
                if counts:
                    trail.append(row)
        for index, trail in enumerate(self._observations):
            if live[index]:
                trail.append(small_values(batches.item(observations, index)))
        self._traced += 1
        if not self._traced % MOST:
            self._thin()

    def _thin(self) -> None:
        for trail in (*self._actions, *self._observations):
            trail.thin()

    def end(
        self, index: int, own: OwnScore, final_observation: object, *, was_reset: bool
    ) -> Ended | None:
        """Read off an episode. ``final_observation`` replaces one from after a reset."""
        actions = self._actions[index].even() if index < len(self._actions) else ()
        observations = self._observations[index] if index < len(self._observations) else Sample()
        if observations and final_observation is not None:
            observations[-1] = small_values(final_observation)
        total, length = float(self._returns[index]), int(self._lengths[index])
        info = self.infos.summaries(index) if self._sees_info else None
        counted = Ended(total, length, actions, observations.whole(), info)
        if self._games is not None:
            return self._games.end(index, counted, own, was_reset=was_reset)
        return counted if own is None else counted._replace(episode_return=own())
