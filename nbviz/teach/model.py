"""An env's ``P``, as arrays."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from nbviz.core.arrays import Floats

Outcome: TypeAlias = tuple[float, int, float, bool]
"""The probability, the next state, the reward, and whether the episode ends."""
Model: TypeAlias = dict[int, dict[int, list[Outcome]]]


class ModelArrays:
    """The axes are state, action and, where there is a third, outcome.

    Attributes:
        rewards: The expected ones.
        goes_on: The probability of each outcome that does not end the episode, and else 0.
    """

    def __init__(self, model: Model) -> None:
        most = max(len(outcomes) for actions in model.values() for outcomes in actions.values())
        table = np.zeros((len(model), len(model[0]), most, 4))
        for state, actions in model.items():
            for action, outcomes in actions.items():
                table[state, action, : len(outcomes)] = outcomes
        chances, next_states, rewards, ends = np.moveaxis(table, -1, 0)
        self.next_states = next_states.astype(int)
        self.rewards: Floats = (chances * rewards).sum(axis=-1)
        self.goes_on = chances * (1 - ends)
        self.may_end = (chances * ends).any(axis=-1)

    def ahead(self, values: Floats) -> Floats:
        """The expected value of the next state, which is 0 after an ending."""
        reached = np.where(self.goes_on > 0, values[self.next_states], 0)
        expected: Floats = (self.goes_on * reached).sum(axis=-1)
        return expected
