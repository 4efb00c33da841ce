"""A grid's optimal Q-values, by policy iteration on its model."""

from __future__ import annotations

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.envs.grid_layout import Mask
from nbviz.teach.model import Model, ModelArrays

_GAIN = 1e-11
"""A gain under this share of the largest value may be a rounding error."""


class Solver:
    def __init__(self, model: Model, columns: int, step_reward: float) -> None:
        self._columns, self._step_reward = columns, step_reward
        self._model = ModelArrays(model)

    def optimal_q(self, gamma: float) -> Floats:
        states, actions = self._model.rewards.shape
        policy = np.full((states, actions), 1 / actions)  # It ends wherever any policy does.
        may_stay = np.zeros(states, dtype=bool)
        if gamma == 1:
            trapped, may_stay = self._trapped(), self._may_stay()
            self._check_finite(trapped, may_stay)
            policy[trapped] = 0  # A row of zeros stands for never ending, which is worth 0.
        while True:
            values = self._evaluate(policy, gamma)
            q = self._backup(values, gamma)
            choices = np.column_stack([q, np.where(may_stay, 0, -np.inf)])
            gains = choices.max(axis=1) - values > _GAIN * np.abs(values).max()
            if not gains.any():
                break
            policy[gains] = np.eye(actions + 1, actions)[choices[gains].argmax(axis=1)]
        for _ in range(states):  # Far from a reward, the gains were too small to be trusted.
            q = self._backup(q.max(axis=1), gamma)
        return q

    def _backup(self, values: Floats, gamma: float) -> Floats:
        return self._model.rewards + gamma * self._model.ahead(values)

    def _evaluate(self, policy: Floats, gamma: float) -> Floats:
        system = np.eye(len(policy))
        rows = np.arange(len(policy))[:, None, None]
        chances = policy[..., None] * self._model.goes_on
        np.subtract.at(system, (rows, self._model.next_states), gamma * chances)
        values: Floats = np.linalg.solve(system, (policy * self._model.rewards).sum(axis=1))
        return values

    def _may_enter(self, states: Mask) -> Mask:
        """For each state and action, whether it may end the episode or lead into ``states``."""
        leads: Mask = self._model.may_end | (self._model.ahead(states.astype(float)) > 0)
        return leads

    def _trapped(self) -> Mask:
        """The states from which no policy ends the episode."""
        ending = np.zeros(len(self._model.rewards), dtype=bool)
        for _ in range(len(ending)):
            ending |= self._may_enter(ending).any(axis=1)
        return ~ending

    def _may_stay(self) -> Mask:
        """The states from which some policy surely never ends it, if that costs nothing."""
        ending = np.full(len(self._model.rewards), self._step_reward < 0)
        for _ in range(len(ending)):
            ending |= self._may_enter(ending).all(axis=1)
        return ~ending

    def _check_finite(self, trapped: Mask, may_stay: Mask) -> None:
        if self._step_reward < 0 and trapped.any():
            raise ValueError(
                f"With gamma=1 the value at {self._first(trapped)} is not finite: no ending can "
                "be reached from there, and every step costs. Use a gamma under 1, or change the "
                "map."
            )
        if self._step_reward > 0 and may_stay.any():
            raise ValueError(
                f"With gamma=1 the value at {self._first(may_stay)} is not finite: the agent can "
                "collect step_reward for ever. Use a gamma under 1, or a step_reward of 0 or less."
            )

    def _first(self, states: Mask) -> str:
        row, column = divmod(int(states.argmax()), self._columns)
        return f"row {row}, column {column}"
