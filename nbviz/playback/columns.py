"""An episode's numbers, as the columns that the script reads."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nbviz.core.arrays import Array, Floats
from nbviz.core.env_names import numbered
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Features
from nbviz.policies.inspection import name_of, parts

Json: TypeAlias = dict[str, Any]

_ACTION_LETTERS = 120
_MOST_PARTS = 12
_MOST_INFOS = 16
"""Of those that nobody asked for, apart from the agents' rewards."""
_TURN = "turn/"
REWARD = "reward/"
"""How the name of an agent's own reward begins, among the entries of ``info``."""


def column(rows: ArrayLike) -> Json | None:
    """Numbers as base64, in the smallest type that shows them truly. JSON has no NaN."""
    values = np.asarray(rows)
    if not values.size or values.dtype.kind not in "biuf":
        return None
    values = values.astype(np.float64).reshape(len(values), -1)
    finite = np.isfinite(values)
    largest = np.abs(values[finite]).max(initial=0)
    kind = "f4" if largest < 1e6 else "f8"
    if finite.all() and largest < 2**15 and (values == np.round(values)).all():
        kind = "i1" if largest < 2**7 else "i2"
    data = b64encode(values.astype(f"<{kind}").tobytes()).decode()
    return {"type": kind, "width": values.shape[1], "data": data}


def features(table: Features | None, rows: int, env: EnvInfo) -> Json | None:
    """Under the env's names, unless the policy was given other numbers, such as a stack of them."""
    if table is None:
        return None
    known = env.observation_names or []
    shapes = env.observation_shapes or {"": [len(known)]}
    usual = [name for part, shape in shapes.items() for name in numbered(part, shape)]
    names = table.names
    if len(usual) == len(known) and set(names) <= set(usual):
        renamed = dict(zip(usual, known, strict=True))
        names = [str(renamed[name]) for name in names]
    return {"names": names, "values": column(table.rows[:rows])}


def infos(
    recorded: Mapping[str, Floats], wanted: Sequence[str] | None, steps: int
) -> list[tuple[str, Json | None, str]]:
    """Each step's values, which came with its reward. What only the reset gave is held."""
    if wanted is None:
        every = [name for name in recorded if not name.startswith(_TURN)]
        wanted = every[:_MOST_INFOS]
        wanted += [name for name in every[_MOST_INFOS:] if name.startswith(REWARD)]
    found = []
    for name in filter(recorded.__contains__, wanted):
        values = recorded[name][1 : steps + 1]
        label = name
        if np.isnan(recorded[name][1:]).all() and not np.isnan(recorded[name][0]):
            values = np.full(steps, recorded[name][0])
            label = f"{name} (at reset)"
        found.append((name, column(values), label))
    return found


def turns(recorded: Mapping[str, Floats], steps: int) -> list[tuple[str, Json | None]]:
    """For each agent of a turn-based game, 1 in the states in which it is to move."""
    return [
        (name.removeprefix(_TURN), column(np.nan_to_num(values[: steps + 1])))
        for name, values in recorded.items()
        if name.startswith(_TURN)
    ]


def agents(taken: Array, recorded: Mapping[str, Floats], env: EnvInfo) -> list[Json]:
    """Each agent's actions and rewards, where an action is a dict of agents that get rewards."""
    moves = [_named(one, env) for one in taken if type(one) is dict]
    names = [name.removeprefix(REWARD) for name in recorded if name.startswith(REWARD)]
    if len(moves) < len(taken) or not any(name in move for move in moves for name in names):
        return []
    return [
        {
            "name": name,
            "actions": [
                _action_text(move[name])[:_ACTION_LETTERS] if name in move else "" for move in moves
            ],
            "rewards": column(recorded[REWARD + name][1 : len(moves) + 1]),
        }
        for name in names
    ]


def actions(taken: Array, env: EnvInfo) -> Json:
    """``parts`` has a column for each number of an action that is made of several kinds."""
    if taken.dtype.kind not in "biuf":
        return {"texts": [action_text(one, env) for one in taken], "parts": _parts(taken)}
    whole = taken.dtype.kind != "f"
    packed = {"discrete": whole and taken.ndim == 1, "values": column(taken)}
    return packed | {"parts": _parts(taken)} if whole and taken.ndim > 1 else packed


def action_text(action: object, env: EnvInfo) -> str:
    named = _named(action, env) if type(action) is dict else action
    return _action_text(named)[:_ACTION_LETTERS]


def _named(action: dict[object, object], env: EnvInfo) -> dict[str, object]:
    """With each discrete part's name in place of its number."""
    known = env.part_action_names or {}
    return {
        str(key): known.get(str(key), {}).get(_action_text(part), part)
        for key, part in action.items()
    }


def _parts(taken: Array) -> list[Json]:
    """A part that an action lacks, as when an agent has left, is NaN."""
    found: dict[str, tuple[Floats, bool]] = {}
    for step, action in enumerate(taken):
        for name, value, discrete in _numbers(action):
            if name not in found and len(found) < _MOST_PARTS:
                found[name] = np.full(len(taken), np.nan), discrete
            if name in found:
                found[name][0][step] = value
    return [
        {"name": name, "discrete": discrete, "values": column(values)}
        for name, (values, discrete) in found.items()
    ]


def _numbers(action: object) -> Iterator[tuple[str, float, bool]]:
    for path, part in parts(action):
        name = name_of(path, "action")
        values = np.asarray(part)
        if values.dtype.kind in "biuf":
            for index, value in enumerate(values.ravel()[:_MOST_PARTS].tolist()):
                own = f"{name}[{index}]" if values.size > 1 else name
                yield own, value, values.dtype.kind != "f"


def _action_text(action: object) -> str:
    if isinstance(action, dict):
        return ", ".join(f"{name}: {_action_text(part)}" for name, part in action.items())
    if isinstance(action, tuple | list):
        return f"({', '.join(map(_action_text, action))})"
    if isinstance(action, np.ndarray | np.generic):
        return _action_text(action.tolist())
    return f"{action:.4g}" if isinstance(action, float) else str(action)
