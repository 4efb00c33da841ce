"""A student's Q-learning or SARSA, one update at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from nbviz.agents.common import fraction
from nbviz.comparison.scene_figure import SceneFigure
from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.numbers import to_numpy
from nbviz.core.random_state import isolated
from nbviz.core.text import short
from nbviz.envs.api import EnvSource
from nbviz.envs.library import Env
from nbviz.envs.recipe import EnvRecipe
from nbviz.plot.values.heatmaps import most_positions
from nbviz.rollout.loop import Start, follow
from nbviz.teach import student
from nbviz.teach.exercises.exercise import Function, NoAnswer
from nbviz.teach.exercises.td import Q_LEARNING, SARSA, Update
from nbviz.teach.known_grid import KnownGrid
from nbviz.teach.value_view import Position, show_positions
from nbviz.teach.verdict import Verdict

_KINDS = {"q_learning": Q_LEARNING, "sarsa": SARSA}


def show_updates(
    function: Function,
    env: EnvSource,
    *,
    kind: str = "q_learning",
    episodes: int = 1,
    actions: Iterable[int | str] | None = None,
    q: Any = None,
    alpha: float = 0.5,
    gamma: float = 0.9,
    epsilon: float = 0.1,
    seed: int = 0,
) -> SceneFigure | Verdict:
    """Step through a student's updates: each transition, its target, and the entry that changes.

    >>> from nbviz.teach import Grid
    >>> def update(q, state, action, reward, next_state, terminated, alpha, gamma):
    ...     target = reward + (0 if terminated else gamma * q[next_state].max())
    ...     return q[state, action] + alpha * (target - q[state, action])
    >>> show_updates(update, Grid(["S.G"]), actions=["right", "right"], episodes=3)
    <Q on a 1×3 grid>

    The result is a picture as from ``show_values``, whose slider needs no kernel. Every number is
    the function's own, right or wrong: the target is what it returns for an ``alpha`` of 1. If it
    raises or still has a gap, the result says so, as that of ``check`` does.

    Args:
        function: As ``check`` takes it for this ``kind``.
        env: A ``Grid``, FrozenLake or CliffWalking, or an id or a factory of one.
        kind: ``"q_learning"`` or ``"sarsa"``.
        episodes: How many to play. The slider ends early where it has no room for more updates:
            after about 2,000, or 1,000 on the cliff. It then says so.
        actions: The moves of each episode, as numbers or as names such as ``"right"``. By default
            the agent takes its best action, with ties broken at random.
        q: The table to start from, which is not changed. By default zeros.
        alpha, gamma: Passed to the function.
        epsilon: The share of the agent's own moves that are random.
        seed: Fixes those moves and the env.
    """
    student.check_callable(function)
    checks.choice("kind", kind, _KINDS)
    episodes = checks.count("episodes", episodes)
    seed = checks.count("seed", seed, least=0)
    with closing(EnvRecipe.of(env)) as recipe, recipe.open(may_step_own=True) as copy, isolated():
        grid = KnownGrid.of(recipe.own)
        learner = _Learner(
            function,
            is_sarsa=kind == "sarsa",
            q=_first_table(q, grid),
            route=_route(actions, grid.action_names),
            names=grid.action_names,
            alpha=fraction("alpha", alpha),
            gamma=fraction("gamma", gamma),
            epsilon=fraction("epsilon", epsilon),
            rng=np.random.default_rng(seed),
        )
        tables = [learner.q.copy()]
        positions = [Position("The table before the first update.")]
        steps = learner.learn(copy, episodes, seed)
        try:
            student.check_parameters(function, _KINDS[kind])
            for position in islice(steps, most_positions(learner.q.size) - 1):
                tables.append(learner.q.copy())
                positions.append(position)
            if next(steps, None) is not None:
                caption = f"{positions[-1].caption}\nThe slider has no room for the later updates."
                positions[-1] = positions[-1]._replace(caption=caption)
        except NoAnswer as problem:
            return Verdict.of(problem)
        return show_positions(tables, recipe.own, positions)


@dataclass
class _Learner:
    """An agent whose update is the student's. It follows its ``route``, if it has one."""

    function: Function
    is_sarsa: bool
    q: Floats
    route: Sequence[int]
    names: Sequence[str]
    alpha: float
    gamma: float
    epsilon: float
    rng: np.random.Generator
    action: int = 0

    def learn(self, env: Env, episodes: int, seed: int) -> Iterator[Position]:
        """Yield after each update."""
        for episode in range(episodes):
            start = Start(None if episode else seed)
            tracks = follow(env, lambda _: self.action, start, len(self.route) or math.inf)
            state = int(next(tracks).observation)
            self.action = self._choose(state, step=0)
            for track in tracks:
                next_state = int(track.observation)
                # SARSA chooses before its update, which needs the choice, and Q-learning after.
                next_action = self._choose(next_state, track.length) if self.is_sarsa else None
                update = Update(
                    self.q.tolist(),
                    state,
                    self.action,
                    track.reward,
                    next_state,
                    next_action,
                    track.terminated,
                    self.alpha,
                    self.gamma,
                )
                [new] = student.answer_of(self.function, update)
                [target] = student.answer_of(self.function, replace(update, alpha=1.0))
                self.q[state, self.action] = new
                lines = [
                    f"Episode {episode + 1}, step {track.length}: {self._told(update)}",
                    f"Your function's target is {_number(target)}. It takes "
                    f"q[{state}, {self.action}] from {_number(update.old)} to {_number(new)}.",
                ]
                yield Position("\n".join(lines), state, self.action, next_state)
                if next_action is None:
                    next_action = self._choose(next_state, track.length)
                state, self.action = next_state, next_action

    def _choose(self, state: int, step: int) -> int:
        if step < len(self.route):
            return self.route[step]
        row = self.q[state]
        if self.rng.random() < self.epsilon:
            return int(self.rng.integers(len(row)))
        return int(self.rng.choice(np.flatnonzero(~(row < row.max()))))  # NaN is below nothing.

    def _told(self, update: Update) -> str:
        words = (
            f"in state {update.state}, {self.names[update.action]} earns {_number(update.reward)} "
            f"and leads to state {update.next_state}"
        )
        if update.terminated:
            return f"{words}, where the episode ends."
        if update.next_action is None:
            return f"{words}, whose best value is {_number(update.future)}."
        chosen = self.names[update.next_action]
        return f"{words}, where the next action, {chosen}, has the value {_number(update.future)}."


def _first_table(given: Any, grid: KnownGrid) -> Floats:
    shape = math.prod(grid.layout.shape), len(grid.moves)
    table = np.zeros(shape) if given is None else to_numpy(given).astype(float)
    if table.shape != shape:
        raise ValueError(f"q must have the shape {shape} for this env, not {table.shape}.")
    return table


def _route(actions: Iterable[int | str] | None, names: Sequence[str]) -> list[int]:
    if actions is None:
        return []
    if isinstance(actions, str) or not isinstance(actions, Iterable) or not (moves := [*actions]):
        raise TypeError(f'actions must be a list such as ["up", "right"], not {actions!r:.60}.')
    for move in moves:
        if move not in (*names, *range(len(names))):
            known = ", ".join(f"{name!r} ({number})" for number, name in enumerate(names))
            raise ValueError(f"{move!r} is no action of this env, which has {known}.")
    return [names.index(move) if isinstance(move, str) else int(move) for move in moves]


def _number(value: float) -> str:
    return short(value, 4).replace("-", "−")
