"""Noting the episodes of Gymnasium's natively vectorised CartPole, which has no single envs.

It is what ``make_vec("CartPole-v1")`` gives. A column of its ``state`` is that of a single env.
"""

from __future__ import annotations

import itertools
from collections import deque
from typing import Any

import numpy as np

from nbviz.core.episode import Episode
from nbviz.core.start_state import StartState
from nbviz.envs import hooks
from nbviz.envs.start_state import settings_of
from nbviz.run.episode_recorder import MOST_STEPS

_BYTES_A_STEP, _BYTES_AN_ENV = 600, 48


def is_native_cartpole(base: object) -> bool:
    return type(base).__name__ == "CartPoleVectorEnv" and "state" in vars(base)


class NativeRecorder:
    """Holds the batch's latest steps, as many as an episode can have and ``room`` bytes allow."""

    def __init__(self, base: Any, room: int) -> None:
        hooks.detach(base)
        self._base = base
        self._methods = hooks.Methods(base)
        fitting = room // (_BYTES_A_STEP + _BYTES_AN_ENV * base.num_envs)
        most = min(base.max_episode_steps, MOST_STEPS, fitting)
        self._rows: deque[tuple[Any, ...]] = deque(maxlen=most + 1)
        """The state after each call, and for a step its actions, rewards and terminations."""
        if base.state is not None:
            self._rows.append((base.state.copy(),))
        hooks.attach(base, self)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        result = self._methods.reset(*args, **kwargs)
        self._rows.clear()
        self._rows.append((self._base.state.copy(),))
        return result

    def step(self, actions: Any) -> Any:
        result = self._methods.step(actions)
        _, rewards, terminated, _, _ = result
        state = self._base.state.copy()
        self._rows.append((state, np.array(actions), rewards.copy(), terminated.copy()))
        return result

    def take(self, index: int, length: int) -> Episode | None:
        """The episode that one env has just ended."""
        if length >= len(self._rows):
            return None
        rows = list(itertools.islice(self._rows, len(self._rows) - length - 1, None))
        states = np.array([row[0][:, index] for row in rows])
        observations = states.astype(np.float32)
        terminated = bool(rows[-1][3][index])
        values = settings_of(self._base) | {("env", "state"): states[0].copy()}
        return Episode(
            terminated=terminated,
            truncated=not terminated,
            action_rows=np.array([row[1][index] for row in rows[1:]]),
            reward_rows=np.array([row[2][index] for row in rows[1:]], dtype=np.float64),
            observation_rows=observations.astype(np.float64),
            start=StartState(values, observation=observations[0].copy()),
        )
