"""Whole games in the env's own units, where wrappers change rewards or end episodes early."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from nbviz.core import checks
from nbviz.envs.library import EnvAdapter, Score
from nbviz.envs.traits import Traits, read_score
from nbviz.run.counter import Ended

OwnScore: TypeAlias = Callable[[], float] | None
"""Reads the score that an env keeps for itself, where that is to be the return."""


class GameTracker:
    """Follows the monitor inside each single env, through wrappers that change rewards and ends.

    Where such a wrapper ends an episode, only the next reset shows whether the game goes on, as
    after a lost life, or is over. Monitors are read rather than ``info``, which an outer monitor
    overwrites.
    """

    def __init__(self, adapter: EnvAdapter, traits: Traits) -> None:
        self._adapter = adapter
        self._traits = traits
        self._known = [adapter.ask(read_score, index) for index in range(adapter.size)]
        self._fresh: dict[int, Score] = {}
        self._waiting: dict[int, tuple[Ended, OwnScore]] = {}
        self._over: set[int] = set()
        self._begun: set[int] = set()
        self._unseen_start: set[int] = set()
        self._has_lives = bool(traits.life_wrappers)
        self._warned = False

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
        known = self._known[index]
        self._known[index] = score
        waiting = self._waiting.pop(index, None)
        first = index not in self._begun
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
        if self._has_lives:
            return []
        games = (self._game(index, *waiting) for index, waiting in self._waiting.items())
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
