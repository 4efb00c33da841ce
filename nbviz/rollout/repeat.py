"""Playing a stored episode's actions again, and checking that the same things happen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.episode import Episode
from nbviz.envs.library import Env
from nbviz.envs.observations import checksum, small_values
from nbviz.envs.start_state import other_ending
from nbviz.rollout.loop import Start, Track, follow

_TOLERANCE = 1e-6
"""Relative. Another machine may round the last bit of a float32 the other way."""


class Diverged(Exception):
    """The env did something other than what was recorded. The message says what and when."""


def repeat(env: Env, episode: Episode, *, observations: bool = True) -> Iterator[Track]:
    """Yield the track after the reset and after each step, once it is checked.

    Call this inside ``isolated``.
    """
    for track in follow(env, script(env, episode), Start.of(episode), len(episode)):
        check_step(episode, track, observations=observations)
        track.over = track.length == len(episode)  # This env may have a shorter time limit.
        if track.over:
            check_ending(episode, env)
        yield track


def check_step(episode: Episode, track: Track, *, observations: bool = True) -> None:
    """Raise ``Diverged`` unless the track's newest step is the episode's."""
    step, rewards = track.length, episode.reward_rows
    if step and not _close(track.reward, rewards[step - 1]):
        was = f"the reward of step {step - 1:,} was {rewards[step - 1]:g}"
        raise Diverged(f"{was}, and is now {track.reward:g}")
    if observations:
        _check_observation(episode, step, track.observation)
    if step and track.terminated != (episode.terminated and step == len(episode)):
        now = "terminates" if track.terminated else "does not terminate"
        raise Diverged(f"it now {now} at step {step:,}")


def check_ending(episode: Episode, env: Env) -> None:
    """After the last step. An env may draw what its observations and rewards never gave away."""
    if episode.start is not None and (name := other_ending(env, episode.start)):
        raise Diverged(f"the env's {name} differs at the end")


def recorded_actions(env: Env, episode: Episode) -> Any:
    """A row for each step, as the env takes it."""
    actions = episode.actions
    return actions.tolist() if isinstance(env.action_space, spaces.Discrete) else actions


def script(env: Env, episode: Episode) -> Callable[[Track], Any]:
    """Chooses the episode's own actions."""
    rows = recorded_actions(env, episode)
    return lambda track: rows[track.length]


def _check_observation(episode: Episode, step: int, observation: object) -> None:
    same = True
    if step < len(episode.observation_rows):
        recorded, values = episode.observation_rows[step], small_values(observation)
        same = values is not None and values.shape == recorded.shape and _close(values, recorded)
        same = same or bool(np.isnan(recorded).all())  # It was not seen, or of another size.
    elif step < len(episode.checksums) and episode.checksums[step]:  # 0 if it was passed over.
        same = checksum(observation) == episode.checksums[step]
    if not same:
        raise Diverged(f"the observation at step {step:,} differs")


def _close(now: Any, recorded: Any) -> bool:
    if np.array_equal(now, recorded):  # The usual case, and many times quicker.
        return True
    whole = np.array_equal(recorded, np.round(recorded))  # A state's number is never rounded.
    return bool(np.allclose(now, recorded, rtol=0 if whole else _TOLERANCE, equal_nan=True))
