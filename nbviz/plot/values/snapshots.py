"""Asking a policy about every cell, and counting where it has been."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from nbviz.core.arrays import Floats
from nbviz.core.context import AgentContext
from nbviz.core.episode import Decision
from nbviz.core.protocols import Policy
from nbviz.core.random_state import seed_globals
from nbviz.envs.views import layers
from nbviz.plot.values.grid_world import GridWorld
from nbviz.plot.values.heatmaps import best_actions
from nbviz.plot.values.plane import Plane
from nbviz.policies.adapters import decide, reset_policy
from nbviz.policies.copies import PolicyCopies


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A policy's outputs at one step. Each array starts with the world's rows and columns."""

    step: int
    values: Floats
    """NaN where the policy gave none, and where it never acts."""
    has_values: bool
    actions: NDArray[Any]
    """For discrete actions, whether each is a best one; else the action's first number."""
    visits: NDArray[np.int64]
    unvisited: NDArray[np.bool_]
    """Only where every episode of the training has been counted."""


class ValueRecorder:
    """The snapshots and visit counts of one training or play."""

    def __init__(self, world: GridWorld | Plane, action_space: Any, *, from_start: bool) -> None:
        self.world, self._space = world, action_space
        self._copies = PolicyCopies()
        self.latest: Snapshot | None = None
        self.evaluations: list[Snapshot] = []
        self.visits = np.zeros(world.shape, dtype=np.int64)
        self._saw_all = from_start
        """Whether every episode of the policy's training has been counted."""

    def count(self, observations: Sequence[Floats | None]) -> None:
        """An episode's flat observations; empty where nobody kept them."""
        cells = self.world.locate(observations) if len(observations) else None
        if cells is None:
            self._saw_all = False
        else:
            np.add.at(self.visits.reshape(-1), cells, 1)

    def take(self, context: AgentContext, policy: Policy) -> Snapshot:
        return self._copies.retrying(lambda: self._take(context, policy))

    def _take(self, context: AgentContext, original: Policy) -> Snapshot:
        world, train = self.world, context.train
        free = world.layout.free if isinstance(world, GridWorld) else np.ones(world.shape, bool)
        discrete = isinstance(self._space, spaces.Discrete)
        values = np.full(len(world.observations), np.nan)
        actions = np.zeros((len(values), self._space.n), bool) if discrete else values.copy()
        has_values = False
        links = {id(layer): layer for layer in layers(context.env)}
        with self._copies.open(original, links) as policy:
            seed_globals(0)  # A policy that samples would make the picture flicker.
            for cell, observation in enumerate(world.observations):
                if free.flat[cell]:
                    reset_policy(policy)
                    decision = decide(policy, copy(observation), self._space)
                    values[cell] = _value(decision)
                    has_values |= decision.value is not None or decision.q_values is not None
                    actions[cell] = self._best(decision) if discrete else _first(decision.action)
        actions = actions.reshape(*world.shape, *actions.shape[1:])

        step = train.step if train else 0
        unvisited = free & (self.visits == 0) & (self._saw_all and self.visits.any())
        values = values.reshape(world.shape)
        self.latest = Snapshot(step, values, has_values, actions, self.visits.copy(), unvisited)
        return self.latest

    def _best(self, decision: Decision) -> Any:
        for scores in (decision.q_values, decision.probabilities, decision.scores):
            if scores is not None and len(scores) == self._space.n and np.isfinite(scores).any():
                return best_actions(scores)
        return np.arange(self._space.n) == decision.action - self._space.start


def _value(decision: Decision) -> float:
    if decision.value is not None:
        return float(decision.value)
    return np.nan if decision.q_values is None else float(np.fmax.reduce(decision.q_values))


def _first(action: Any) -> float:
    return np.nan if isinstance(action, dict | tuple) else float(np.ravel(action)[0])
