"""Noting each episode of one single training env, in case it turns out to be worth keeping.

A recorder lives where its env does, which may be a vector env's worker. It holds the episode under
way and the one before. It never fails a training: what it cannot note leaves an episode short of
steps, and such a one is not handed out.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.episode import Episode
from nbviz.core.numbers import to_numpy, to_scalar
from nbviz.core.start_state import StartState
from nbviz.envs import hooks
from nbviz.envs.library import Env, Score
from nbviz.envs.observations import SMALL, checksum, leaves, size_of, small_values
from nbviz.envs.start_state import StartReader
from nbviz.envs.traits import monitor_of, traits_of
from nbviz.run.proxy import seed_and_options

MOST_STEPS = 30_000
MOST_BYTES = 10 * 2**20
"""Of the notes on one episode. A longer one, such as one that never ends, is forgotten."""
_BYTES_A_STEP, _BYTES_A_NUMBER = 270, 8
_CHECKED_BYTES = 8_192
"""Of large observations, about so many bytes a step go into checksums."""
_IMMUTABLE = frozenset({int, np.int64, float, bool, str, type(None)})
_NOTES = 3
"""For each step: its action, its reward and its observation."""


class EpisodeRecorder:
    """Step the env through it. Reset it through it too, or call ``before`` and ``after_reset``.

    These run at every step and reset of a training: measure any change to them.
    """

    def __init__(self, env: Env, methods: Any, room: int) -> None:
        self._methods = methods
        self._reader = StartReader(env)
        self._most_notes = _most_steps(env, room) * _NOTES
        self._note: Callable[[Any], object] = self._first_note
        self._is_large = False
        self._dtype: Any = None
        self._steps: list[Any] = []
        self._terminated = False
        # An env that is found in its first episode was most likely reset with the seed it has.
        self._begun: tuple[Any, ...] = (self._reader.seed, None, StartState(), None)
        """The seed, options, start and first observation of the episode under way."""
        self._next: tuple[Any, ...] = self._begun[:-1]
        self._previous: tuple[Any, ...] = (self._begun, [], False)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        self.before_reset(*seed_and_options(args, kwargs))
        result = self._methods.reset(*args, **kwargs)
        self.after_reset(result[0])
        return result

    def before_reset(self, seed: int | None, options: dict[str, Any] | None) -> None:
        try:
            start = self._reader.read()
            self._next = (seed, options and copy.deepcopy(options), start)
        except Exception:
            self._next = (seed, None, StartState())

    def after_reset(self, observation: object) -> None:
        if self._steps:
            self._previous = (self._begun, self._steps, self._terminated)
            self._steps = []
        try:
            self._begun = (*self._next, self._note(observation))
        except Exception:
            self._begun = (*self._next, None)

    def step(self, action: object) -> Any:
        kept = action if type(action) in _IMMUTABLE else copy_of(action)  # The env may change it.
        result = self._methods.step(action)
        steps = self._steps
        try:
            observation, reward, self._terminated, _, _ = result
            steps += kept, reward, self._note(observation)
        except Exception:
            steps.clear()
        if len(steps) > self._most_notes:
            steps.clear()
        return result

    def take(self, length: int) -> Episode | None:
        """The episode that has just ended, if all of its ``length`` steps were noted."""
        latest = (self._begun, self._steps, self._terminated)
        (seed, options, start, first), steps, terminated = latest if self._steps else self._previous
        if len(steps) != length * _NOTES:
            return None
        episode = Episode(None if seed is None else int(seed), options=options)
        episode.start = self._reader.complete(start)
        if self._reader.has_own_code:
            after = self._reader.read() if self._steps else self._begun[2]
            episode.start.ending = self._reader.ending(episode.start, after)
        episode.terminated = bool(terminated)
        episode.truncated = not terminated
        episode.action_rows = steps[0::_NOTES]
        episode.action_rows = episode.actions
        episode.reward_rows = np.array([to_scalar("The reward", one) for one in steps[1::_NOTES]])
        notes = [first, *steps[2::_NOTES]]
        if self._is_large:
            episode.checksums = np.array([note or 0 for note in notes], dtype=np.uint32)
        else:
            if self._dtype is not None:
                notes = [note and np.frombuffer(note, self._dtype) for note in notes]
            episode.observation_rows = _rows(notes)
        return episode

    def _first_note(self, observation: Any) -> object:
        """The first observation decides how all are noted."""
        if small_values(observation) is None:
            self._is_large = True
            self._note = _sparse_checksums(sum(leaf.nbytes for leaf in leaves(observation)))
        elif type(observation) is np.ndarray and not self._reader.has_own_code:
            self._dtype = observation.dtype
            self._note = np.ndarray.tobytes  # The quickest copy, and stock envs keep to one type.
        else:
            self._note = copy_of
        return self._note(observation)


class GameRecorder(EpisodeRecorder):
    """Notes whole games with the rewards of the monitor, as ``WholeGames`` plays them again."""

    def __init__(self, env: Env, methods: Any, room: int, read: Callable[[], Score]) -> None:
        super().__init__(env, methods, room)
        self._read = read
        self._at_start = read()
        self._counted = 0.0

    def after_reset(self, observation: object) -> None:
        score = self._read()
        goes_on = score.game == self._at_start.game and score.finished == self._at_start.finished
        if self._steps and (goes_on or score.finished > self._at_start.finished):
            self._steps[-2] += self._gained(score)  # A reset may take steps.
        if self._steps and goes_on:
            self._steps[-1] = self._note(observation)
            return
        super().after_reset(observation)
        self._at_start = score
        self._counted = 0.0

    def step(self, action: object) -> Any:
        result = super().step(action)
        gained = self._gained(self._read())
        if self._steps:
            self._steps[-2] = gained
        return result

    def _gained(self, score: Score) -> float:
        total = score.last_return if score.finished > self._at_start.finished else score.total
        gained = total - self._counted
        self._counted = total
        return gained


def recorder_for(env: Env, methods: Any, room: int = MOST_BYTES) -> EpisodeRecorder:
    """``methods`` has the env's ``step`` and ``reset``."""
    read = monitor_of(env) if traits_of(env).shielded else None
    if read is None:
        return EpisodeRecorder(env, methods, room)
    return GameRecorder(env, methods, room, read)


def attach_recorder(room: int, env: Env) -> None:
    """To a sub-env of a vector env, in place of an earlier run's."""
    hooks.detach(env)
    hooks.attach(env, recorder_for(env, hooks.Methods(env), room))


def take_episode(length: int, env: Env) -> Episode | None:
    recorder: EpisodeRecorder | None = hooks.listener_of(env)
    return None if recorder is None else recorder.take(length)


def copy_of(value: Any) -> Any:
    """Of an action or an observation. A tensor becomes an array."""
    kind = type(value)
    if kind is np.ndarray:
        return value.copy()
    if kind in _IMMUTABLE or isinstance(value, np.generic):
        return value
    if kind is dict:
        return {key: copy_of(part) for key, part in value.items()}
    if kind is tuple or kind is list:
        return kind(map(copy_of, value))
    try:
        return to_numpy(value).copy() if hasattr(value, "shape") else copy.deepcopy(value)
    except Exception:
        return value


def _most_steps(env: Env, room: int) -> int:
    observed = size_of(env.observation_space)
    numbers = size_of(env.action_space) + (observed if observed <= SMALL else 0)
    return min(MOST_STEPS, room // (_BYTES_A_STEP + _BYTES_A_NUMBER * numbers))


def _sparse_checksums(size: int) -> Callable[[object], int]:
    """Gives 0 for the observations that it passes over."""
    turns = itertools.cycle(range(size // _CHECKED_BYTES + 1))
    return lambda observation: 0 if next(turns) else checksum(observation)


def _rows(notes: list[Any]) -> Floats:
    """NaN for an observation that was not seen, or is of another size than the last."""
    if {list, int, np.ndarray}.issuperset(map(type, notes[1:])):
        with suppress(TypeError, ValueError):
            first = np.full(np.shape(notes[-1]), np.nan) if notes[0] is None else notes[0]
            return np.array([first, *notes[1:]], dtype=np.float64).reshape(len(notes), -1)
    rows = [small_values(note) for note in notes]
    gap = np.full(1 if rows[-1] is None else len(rows[-1]), np.nan)
    return np.array([gap if row is None or len(row) != len(gap) else row for row in rows])
