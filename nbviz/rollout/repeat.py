"""Playing a stored episode's actions again, and checking that the same things happen."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.episode import Episode
from nbviz.core.numbers import to_scalar
from nbviz.core.random_state import seed_globals
from nbviz.envs.api import AnyEnv
from nbviz.envs.observations import checksum, small_values

_TOLERANCE = 1e-6
"""Relative. Another machine may round the last bit of a float32 the other way."""


class Diverged(Exception):
    """The env did something other than what was recorded. The message says what and when."""


def repeat(env: AnyEnv, episode: Episode, seed: int, *, observations: bool = True) -> Iterator[Any]:
    """Yield the observation and ``info`` of the reset and of each step, once they are checked.

    Call this inside ``isolation.isolated``.
    """
    seed_globals(seed)
    observation, info = env.reset(seed=seed)
    if observations:
        _check_observation(episode, 0, observation)
    yield observation, info
    discrete = isinstance(env.action_space, spaces.Discrete)
    for step, (action, recorded) in enumerate(zip(episode.actions, episode.rewards, strict=True)):
        observation, reward, terminated, _, info = env.step(
            int(action) if discrete else copy.deepcopy(action)
        )
        if not _close(reward := to_scalar("The reward", reward), recorded):
            raise Diverged(f"the reward of step {step:,} was {recorded:g}, and is now {reward:g}")
        if observations:
            _check_observation(episode, step + 1, observation)
        if bool(terminated) != (episode.terminated and step + 1 == len(episode)):
            now = "terminates" if terminated else "does not terminate"
            raise Diverged(f"it now {now} at step {step + 1:,}")
        yield observation, info


def _check_observation(episode: Episode, step: int, observation: object) -> None:
    same = True
    if step < len(episode.observation_rows):
        recorded, values = episode.observation_rows[step], small_values(observation)
        if values is None or values.shape != recorded.shape:
            same = bool(np.isnan(recorded).all())  # As the recorder notes one of another size.
        else:
            same = _close(values, recorded)
    elif step < len(episode.checksums):
        same = checksum(observation) == episode.checksums[step]
    if not same:
        raise Diverged(f"the observation at step {step:,} differs")


def _close(now: Any, recorded: Any) -> bool:
    if np.array_equal(now, recorded):  # The usual case, and many times quicker.
        return True
    whole = np.array_equal(recorded, np.round(recorded))  # A state's number is never rounded.
    return bool(np.allclose(now, recorded, rtol=0 if whole else _TOLERANCE, equal_nan=True))
