"""A grid world from a few lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from nbviz.agents.common import finite, fraction
from nbviz.core import checks
from nbviz.core.arrays import Floats, Pixels
from nbviz.display import images
from nbviz.envs.grid_layout import GridLayout
from nbviz.teach.grid_map import START, WALL, read_rewards, read_rows
from nbviz.teach.grid_solution import Solver
from nbviz.teach.model import Model, Outcome

_MOVES = {"left": (0, -1), "down": (1, 0), "right": (0, 1), "up": (-1, 0)}
_LEAST_STEPS, _STEPS_PER_CELL = 100, 10


class Grid(gym.Env[int, int]):
    """A Gymnasium env from a map, with its model and its exact solution.

    ``S`` starts, ``.`` is free and ``#`` is a wall. ``G`` ends the episode with a reward of 1, and
    ``X`` with -1. States count row by row from the top left, walls too. The actions are 0 left,
    1 down, 2 right and 3 up, as in FrozenLake. A move into a wall or off the map stays in place.

    >>> grid = Grid(["...G", ".#.X", "S..."], slip=0.2, step_reward=-0.04)
    >>> print(grid.optimal_q(gamma=1).max(axis=1)[:3].round(3))
    [0.812 0.868 0.918]

    Args:
        rows: A list of strings, or one string with a row on each line; up to 2,500 cells. With
            several ``S``, each episode starts at one of them at random.
        slip: The chance that a move goes sideways instead, to either side alike.
        step_reward: Of every step. The last step earns it as well as its ending's reward.
        rewards: By letter, such as ``{"G": 10, "g": 1}``. Each of them ends the episode.
        render_mode: ``"rgb_array"`` or ``None``.

    Attributes:
        P: ``P[state][action]`` lists ``(probability, next_state, reward, terminated)``. In a wall
            or an ending, every action stays, earns 0 and terminates.
        shape: ``(rows, columns)``.
        max_episode_steps: Where an episode is truncated: 10 for each free cell, and at least 100.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        rows: str | Iterable[str],
        *,
        slip: float = 0.0,
        step_reward: float = 0.0,
        rewards: Mapping[str, float] | None = None,
        render_mode: str | None = "rgb_array",
    ) -> None:
        checks.choice("render_mode", render_mode, ["rgb_array", None])
        self.render_mode = render_mode
        self._rewards = read_rewards(rewards)
        self._rows = read_rows(rows, self._rewards)
        self._slip = fraction("slip", slip)
        self._step_reward = finite("step_reward", step_reward)

        letters = np.array([list(row) for row in self._rows])
        ends = np.isin(letters, list(self._rewards))
        paid = np.array([[self._rewards.get(letter, 0.0) for letter in row] for row in self._rows])
        self.layout = GridLayout(letters == WALL, paid < 0, ends & (paid >= 0), rewards=paid)
        self.shape = self.layout.shape
        self._starts = np.flatnonzero(letters == START)
        self.max_episode_steps = max(_STEPS_PER_CELL * int(self.layout.free.sum()), _LEAST_STEPS)

        self.observation_space = gym.spaces.Discrete(letters.size)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(len(_MOVES))  # type: ignore[assignment]
        self.P: Model = {
            state: {action: self._outcomes(state, action) for action in range(len(_MOVES))}
            for state in range(letters.size)
        }
        self._state: int | None = None
        self._steps = 0
        if type(self) is Grid:  # A run folder can then make it again.
            arguments = {
                "rows": list(self._rows),
                "slip": self._slip,
                "step_reward": self._step_reward,
                "rewards": dict(self._rewards),
            }
            self.spec = replace(gym.spec("nbviz/Grid-v0"), kwargs=arguments)

    def optimal_q(self, gamma: float) -> Floats:
        """The exact ``q[state, action]``, which is 0 in walls and endings.

        Its ``max(axis=1)`` is V. Raises ``ValueError`` if ``gamma`` is 1 and a value is not finite.
        """
        return Solver(self.P, self.shape[1], self._step_reward).optimal_q(fraction("gamma", gamma))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(self._starts))
        self._steps = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gym.error.ResetNeeded("Call reset() before the first step().")
        if action not in range(len(_MOVES)):
            raise ValueError(f"An action is 0 (left), 1 (down), 2 (right) or 3 (up), not {action}.")
        outcomes = self.P[self._state][int(action)]
        draw = self.np_random.random()
        for outcome in outcomes:
            draw -= outcome[0]
            if draw < 0:
                break
        _, self._state, reward, terminated = outcome
        self._steps += 1
        truncated = not terminated and self._steps >= self.max_episode_steps
        return self._state, reward, terminated, truncated, {}

    def render(self) -> Pixels | None:
        return None if self.render_mode is None else self._frame()

    def get_action_meanings(self) -> list[str]:
        return list(_MOVES)

    def _repr_png_(self) -> bytes:
        return images.png(self._frame())

    def _frame(self) -> Pixels:
        from nbviz.teach.grid_frames import frame

        return frame(self._rows, self._rewards, self._state)

    def _outcomes(self, state: int, action: int) -> list[Outcome]:
        row, column = divmod(state, self.shape[1])
        if self._rows[row][column] in (WALL, *self._rewards):
            return [(1.0, state, 0.0, True)]
        chances = {-1: self._slip / 2, 0: 1 - self._slip, 1: self._slip / 2}
        return [
            (chance, *self._move(row, column, (action + turn) % len(_MOVES)))
            for turn, chance in chances.items()
            if chance
        ]

    def _move(self, row: int, column: int, action: int) -> tuple[int, float, bool]:
        down, right = list(_MOVES.values())[action]
        rows, columns = self.shape
        is_inside = 0 <= row + down < rows and 0 <= column + right < columns
        if is_inside and self._rows[row + down][column + right] != WALL:
            row, column = row + down, column + right
        letter = self._rows[row][column]
        reward = self._step_reward + self._rewards.get(letter, 0.0)
        return row * columns + column, reward, letter in self._rewards
