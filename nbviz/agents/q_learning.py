"""Tabular Q-learning (Watkins, 1989) and SARSA, in numpy alone."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.agents.common import progress, single_env
from nbviz.core.episode import Decision
from nbviz.loops.run import Run


class QLearning:
    """A table ``q`` of how good each action is in each state, corrected a little at every step.

    Each episode is an iteration.

    Args:
        env: An id, a factory or an env, with Discrete actions, and observations that are
            Discrete or a Tuple of Discrete.
        seed: Fixes the exploration and the env.
        learning_rate: The share of each error that is corrected.
        gamma: The discount.
        epsilon: The share of random actions at the start.
        final_epsilon: What that falls to over the first half of the run.
        sarsa: Learn from the action that is really taken next, not from the best one.
    """

    deterministic = True

    def __init__(
        self,
        env: Any,
        *,
        seed: int | None = None,
        learning_rate: float = 0.2,
        gamma: float = 0.98,
        epsilon: float = 1.0,
        final_epsilon: float = 0.05,
        sarsa: bool = False,
    ) -> None:
        self.env = single_env(env)
        observed, actions = self.env.observation_space, self.env.action_space
        parts: Any = observed.spaces if isinstance(observed, spaces.Tuple) else (observed,)
        parts = (*parts, actions)
        if not all(isinstance(space, spaces.Discrete) for space in parts):
            raise TypeError(
                f"A table needs Discrete observations and actions, and this env has {observed} "
                f"and {actions}. Try FrozenLake-v1, or agents.PPO on this env."
            )
        self.gamma = gamma
        self._learning_rate, self._sarsa = learning_rate, sarsa
        self._epsilons = (epsilon, final_epsilon)
        self._rng = np.random.default_rng(seed)
        self._starts = [int(space.start) for space in parts]
        self.q = np.zeros([space.n for space in parts])

    def act(self, observation: Any) -> Decision:
        """The best action that the table knows, with its Q-values."""
        q_values = self._row(observation).copy()
        action = self._starts[-1] + int(q_values.argmax())
        return Decision(action, q_values=q_values, value=q_values.max())

    def learn(self, run: Run) -> None:
        """Train until the run stops."""
        env, seed = run.watch(self.env), int(self._rng.integers(2**31))
        for episode in run.iterations():
            epsilon = np.interp(progress(run), (0, 0.5), self._epsilons)
            row = self._row(env.reset(seed=None if episode else seed)[0])
            action, errors, over = self._explore(row, epsilon), [], False
            while not over:
                observation, reward, terminated, truncated, _ = env.step(self._starts[-1] + action)
                next_row = self._row(observation)
                next_action = self._explore(next_row, epsilon)
                future = next_row[next_action] if self._sarsa else next_row.max()
                error = float(reward) + self.gamma * future * (not terminated) - row[action]
                row[action] += self._learning_rate * error
                errors.append(error**2)
                row, action = next_row, next_action
                over = terminated or truncated or run.stopped
            run.log(td_loss=errors, epsilon=epsilon, learning_rate=self._learning_rate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the table."""
        with Path(path).open("wb") as file:
            np.savez(file, q=self.q)

    def load(self, path: str | PathLike[str]) -> None:
        """Read what ``save`` wrote."""
        with np.load(path) as saved:
            self.q[...] = saved["q"]

    def _row(self, observation: Any) -> Any:
        """A state's Q-values, as a view into the table."""
        parts = observation if isinstance(observation, tuple) else (observation,)
        return self.q[tuple(int(a) - b for a, b in zip(parts, self._starts, strict=False))]

    def _explore(self, row: Any, epsilon: float) -> int:
        if self._rng.random() < epsilon:
            return int(self._rng.integers(len(row)))
        best = np.flatnonzero(row == row.max())  # A tie is broken at random.
        return int(best[self._rng.integers(len(best))])
