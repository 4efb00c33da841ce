"""What a picture of values needs to know of its env."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from nbviz.charts.map_marks import SIDES
from nbviz.core.arrays import Floats
from nbviz.envs import sources
from nbviz.envs.api import EnvSource
from nbviz.envs.describe import describe
from nbviz.envs.grid_layout import GridLayout, Mask, layout_of
from nbviz.envs.traits import traits_of
from nbviz.plot.values.grid_world import known_moves
from nbviz.plot.values.heatmaps import best_actions
from nbviz.teach.model import Model, ModelArrays


@dataclass(frozen=True, eq=False)
class KnownGrid:
    """``model`` is ``None`` where a wrapper makes it untrue."""

    layout: GridLayout
    moves: list[tuple[int, int]]
    action_names: list[str]
    model: Model | None

    @classmethod
    def of(cls, source: EnvSource) -> KnownGrid:
        with ExitStack() as stack:
            if is_made := isinstance(source, str) or sources.is_factory(source):
                source = sources.make(source)
            if not isinstance(source, gym.Env) or (layout := layout_of(source)) is None:
                raise TypeError(
                    f"env must be a teach.Grid, FrozenLake or CliffWalking, not {source!r:.60}. "
                    "For another env, train with plot.ValueMap."
                )
            if is_made:
                stack.callback(sources.release, source)
            moves = known_moves(source)
            if moves is None or sorted(moves) != sorted(SIDES):
                raise ValueError(
                    "This env's actions have been changed, so their directions are not known. "
                    "Pass env.unwrapped, and a table with that env's order of actions."
                )
            model = None if traits_of(source).reward_wrappers else source.get_wrapper_attr("P")
            return cls(layout, moves, describe(source).action_names or [], model)

    @property
    def actions_by_side(self) -> list[int]:
        """The action of each of a cell's triangles."""
        return [self.moves.index(side) for side in SIDES]

    def greedy(self, tables: Floats, gamma: float | None) -> Mask | None:
        """For tables of V, the actions that are best at ``gamma``, or else at every one above 0."""
        if self.model is None:
            return None
        model = ModelArrays(self.model)
        with np.errstate(invalid="ignore", over="ignore"):
            ahead = np.stack([model.ahead(table.ravel()) for table in tables])
            # Q is linear in gamma, so an action that is best at both ends is best between them.
            ends = (0.0, 1.0) if gamma is None else (gamma,)
            best = [best_actions(model.rewards + end * ahead) for end in ends]
        known: Mask = np.all(best, axis=0) & ~np.isnan(ahead).any(axis=-1, keepdims=True)
        return known.reshape(*tables.shape, -1)
