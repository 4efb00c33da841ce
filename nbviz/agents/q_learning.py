"""Tabular Q-learning (Watkins, 1989) and SARSA (Rummery and Niranjan, 1994), in numpy alone."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.agents import files
from nbviz.agents.common import falling, fraction, generator, single_env, switch
from nbviz.core.episode import Decision
from nbviz.policies.adapters import batch_form_of
from nbviz.policies.settings import keep_arguments
from nbviz.run.run import Run


class QLearning:
    """A table of how good each action is in each state, corrected a little at every step.

    Each episode is an iteration, and logs ``td_loss``, ``epsilon`` and ``learning_rate``.

    Args:
        env: An id, a factory or an env, with Discrete actions, and observations that are
            Discrete, MultiDiscrete or a Tuple of Discrete.
        seed: Fixes the exploration and the env.
        learning_rate: The share of each error that is corrected.
        gamma: The discount.
        epsilon: The share of random actions at the start.
        final_epsilon: What that falls to over the first half of the run.
        sarsa: Learn from the action that is really taken next, not from the best one.

    Attributes:
        q: The table, as ``q[state, action]``.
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
        keep_arguments(self, locals())
        self.gamma = fraction("gamma", gamma)
        self._learning_rate = fraction("learning_rate", learning_rate)
        self._epsilons = fraction("epsilon", epsilon), fraction("final_epsilon", final_epsilon)
        self._sarsa = switch("sarsa", sarsa)
        self._rng = generator(seed)
        self.env = single_env(env)
        *parts, actions = _axes(self.env.observation_space, self.env.action_space)
        self._firsts, self._first_action = [int(part.start) for part in parts], int(actions.start)
        self.q = np.zeros([space.n for space in (*parts, actions)])

    def act(self, observation: Any) -> Decision:
        """The best action that the table knows, with its Q-values."""
        q_values = self._row(observation).copy()
        best = int(q_values.argmax())
        return Decision(self._first_action + best, q_values=q_values, value=q_values[best])

    def learn(self, run: Run) -> None:
        """Train until the run stops."""
        env, seed = run.watch(self.env), int(self._rng.integers(2**31))
        for episode in run.iterations():
            row = self._row(env.reset(seed=None if episode else seed)[0])
            action, errors, over = self._explore(row, run), [], False
            while not over:
                observation, reward, terminated, cut_off, _ = env.step(self._first_action + action)
                next_row = self._row(observation)
                if self._sarsa:  # What will really be done next, random moves and all.
                    next_action = self._explore(next_row, run)
                    future = next_row[next_action]
                else:  # The best that could be done.
                    future = next_row.max()
                error = float(reward) + (0 if terminated else self.gamma * future) - row[action]
                row[action] += self._learning_rate * error
                errors.append(error**2)
                row, action = next_row, next_action if self._sarsa else self._explore(next_row, run)
                over = terminated or cut_off or run.stopped
            loss = sum(errors) / len(errors)
            run.log(td_loss=loss, epsilon=self._epsilon(run), learning_rate=self._learning_rate)

    def save(self, path: files.FilePath) -> None:
        """Write the table and the random state, in numpy's ``.npz`` format."""
        rng = json.dumps(self._rng.bit_generator.state)
        files.write(path, lambda file: np.savez(file, agent="QLearning", q=self.q, rng=rng))

    def load(self, path: files.FilePath) -> None:
        """Read what ``save`` wrote. A file that does not fit is refused, and changes nothing."""
        saved = files.read(path, "QLearning", np.load)
        files.check_shapes(path, {"q": saved["q"]}, {"q": self.q})
        self._rng.bit_generator.state = json.loads(str(saved["rng"]))
        self.q[...] = saved["q"]

    @batch_form_of(act)
    def _act_on_batch(self, observations: Any) -> Decision:
        states = np.column_stack(observations) if isinstance(observations, tuple) else observations
        q_values = self.q[tuple((states.reshape(len(states), -1).astype(int) - self._firsts).T)]
        actions = self._first_action + q_values.argmax(axis=1)
        return Decision(actions, q_values=q_values, value=q_values.max(axis=1))

    def _row(self, observation: Any) -> Any:
        """A state's Q-values, as a view into the table."""
        if isinstance(observation, int | np.integer):
            return self.q[observation - self._firsts[0]]
        return self.q[tuple(np.ravel(observation).astype(int) - self._firsts)]

    def _epsilon(self, run: Run) -> float:
        return falling(*self._epsilons, run, over=0.5)

    def _explore(self, row: Any, run: Run) -> int:
        """Now and then any action; otherwise the best, with a tie broken at random."""
        q_values = row.tolist()
        least = -np.inf if self._rng.random() < self._epsilon(run) else max(q_values)
        choices = [action for action, q in enumerate(q_values) if not q < least]
        return choices[int(self._rng.random() * len(choices))]


def _axes(observed: Any, actions: Any) -> list[Any]:
    """A Discrete space for each axis of the table."""
    parts = [observed]
    if isinstance(observed, spaces.Tuple):
        parts = list(observed.spaces)
    elif isinstance(observed, spaces.MultiDiscrete):
        sizes = zip(observed.nvec.flat, observed.start.flat, strict=True)
        parts = [spaces.Discrete(n, start=start) for n, start in sizes]
    if not all(isinstance(space, spaces.Discrete) for space in (*parts, actions)):
        raise TypeError(
            f"A table needs Discrete observations and actions, and this env has {observed} "
            f"and {actions}. Try FrozenLake-v1, or agents.PPO on this env."
        )
    if (size := np.prod([float(space.n) for space in (*parts, actions)])) > 1e8:
        raise ValueError(f"A table for this env has {size:.2g} entries. Use agents.DQN past 1e8.")
    return [*parts, actions]
