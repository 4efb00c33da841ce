"""A grid world's cells, and which way each action goes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.envs.describe import describe
from nbviz.envs.grid_layout import GridLayout, Mask, layout_of
from nbviz.envs.library import Env
from nbviz.envs.observations import small_values
from nbviz.envs.views import layers

Cell = tuple[int, int]

MOST_CELLS = 10_000
_COMPASS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1), "stay": (0, 0)}
_COMPASS |= {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}


class GridOptions:
    """What the user said of a grid, checked as far as it can be without the env."""

    def __init__(self, shape: Any, directions: Any, holes: Any, goals: Any, observe: Any) -> None:
        self.shape = None if shape is None else _shape(shape)
        self.directions = None if directions is None else _directions(directions)
        self.holes, self.goals = _cells("holes", holes), _cells("goals", goals)
        if observe is not None and not callable(observe):
            raise TypeError(f"observe must be a function of (row, column), not {observe!r:.60}.")
        self.observe: Callable[[int, int], Any] | None = observe


class GridWorld:
    """Row 0 is at the top. Cells are numbered row by row.

    Attributes:
        observations: What the policy sees in each cell.
        moves: For each action, the rows and columns that it goes.
        numbered: Whether a cell's number is its state.
    """

    def __init__(self, env: Env, shape: Cell, options: GridOptions) -> None:
        self.shape = shape
        self.moves = _moves(env, options.directions)
        observe = options.observe or _observer(env, shape)
        self.observations = [observe(row, column) for row, column in np.ndindex(shape)]
        self.action_names = describe(env).action_names or []
        states = spaces.Discrete(len(self.observations))
        self.numbered = options.observe is None and env.unwrapped.observation_space == states
        own = layout_of(env)
        self.layout = own if own and own.shape == shape else GridLayout.empty(shape)
        if options.holes is not None:
            self.layout = replace(self.layout, holes=self._mask(options.holes), rewards=None)
        if options.goals is not None:
            self.layout = replace(self.layout, goals=self._mask(options.goals), rewards=None)
        seen = map(small_values, self.observations)
        self._numbers = {v.tobytes(): number for number, v in enumerate(seen) if v is not None}

    def locate(self, observations: Iterable[Floats | None]) -> list[int] | None:
        """The cell of each flat observation; ``None`` where they cannot be told."""
        found = [self._numbers.get(b"" if v is None else v.tobytes(), -1) for v in observations]
        return None if -1 in found else found

    def _mask(self, cells: Sequence[Cell]) -> Mask:
        mask = np.zeros(self.shape, dtype=bool)
        for row, column in cells:
            if row >= self.shape[0] or column >= self.shape[1]:
                raise ValueError(
                    f"The cell {(row, column)} is outside a grid of shape {self.shape}. "
                    "Write each hole and goal as (row, column), counting from 0."
                )
            mask[row, column] = True
        return mask


def _moves(env: Env, given: dict[int, Cell] | list[Cell] | None) -> list[Cell]:
    space = env.action_space
    if not isinstance(space, spaces.Discrete):
        raise TypeError(f"Arrows need Discrete actions, and this env has {space}. Leave out shape.")
    if given is None:
        given = known_moves(env)
    if given is None:
        raise ValueError(
            "The directions of this env's actions are not known. Pass one for each action, as in "
            'ValueMap(directions=["up", "right", "down", "left"]).'
        )
    actions = list(range(space.start, space.start + space.n))
    if len(given) != len(actions) or (isinstance(given, dict) and sorted(given) != actions):
        raise ValueError(f"directions must have one entry for each action of {space}.")
    return [given[action] for action in actions] if isinstance(given, dict) else given


def known_moves(env: Env) -> list[Cell] | None:
    """The way of each action, where their names tell it and no wrapper changes them."""
    names = [name.lower() for name in describe(env).action_names or [""]]
    remapped = any(isinstance(layer, gym.ActionWrapper) for layer in layers(env))
    return None if remapped or set(names) - set(_COMPASS) else [_COMPASS[name] for name in names]


def _observer(env: Env, shape: Cell) -> Callable[[int, int], Any]:
    """The env's own observation of a cell, put through its observation wrappers."""
    space: Any = env.unwrapped.observation_space
    wrappers = [w for w in layers(env) if isinstance(w, gym.ObservationWrapper)][::-1]
    misfit = ValueError(
        f"The observations of {env.observation_space} do not fit a grid of shape {shape}. Check "
        "shape, or pass observe=, a function from (row, column) to the observation there."
    )
    numbered = isinstance(space, spaces.Discrete)
    learning = any(isinstance(w, gym.wrappers.NormalizeObservation) for w in wrappers)
    if learning or (numbered and space.n != shape[0] * shape[1]):
        raise misfit

    def observe(row: int, column: int) -> Any:
        observation: Any = (row, column)
        if numbered:
            observation = int(space.start) + row * shape[1] + column
        elif space.shape is not None:
            observation = np.array(observation, dtype=space.dtype)
        if observation not in space:
            raise misfit
        for wrapper in wrappers:
            observation = wrapper.observation(observation)
        if np.shape(observation) != (env.observation_space.shape or np.shape(observation)):
            raise misfit  # As under a frame stack.
        return observation

    return observe


def _shape(shape: object) -> Cell:
    rows, columns = _pair("shape", shape, "(rows, columns)", least=1)
    if rows * columns > MOST_CELLS:
        raise ValueError(f"A value map has at most {MOST_CELLS:,} cells, and {shape} has more.")
    return rows, columns


def _cells(name: str, cells: object) -> list[Cell] | None:
    if cells is None:
        return None
    listed = cells if isinstance(cells, Iterable) else [cells]
    return [_pair(f"Each of {name}", cell, "(row, column)", least=0) for cell in listed]


def _directions(given: object) -> dict[int, Cell] | list[Cell]:
    def move(way: object) -> Cell:
        if isinstance(way, str):
            checks.choice("A direction", way.lower(), _COMPASS)
            return _COMPASS[way.lower()]
        return _pair("A direction", way, 'a word such as "up", or (rows, columns)', -MOST_CELLS)

    if isinstance(given, Mapping):
        return {action: move(way) for action, way in given.items()}
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f'directions must be a list such as ["left", "right"], not {given!r}.')
    return [move(way) for way in given]


def _pair(name: str, value: object, form: str, least: int) -> Cell:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise TypeError(f"{name} must be {form}, not {value!r:.60}.")
    return checks.count(name, value[0], least=least), checks.count(name, value[1], least=least)
