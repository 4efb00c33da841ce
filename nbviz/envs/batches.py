"""Batches of observations, actions and decisions: arrays, or dicts and tuples of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from nbviz.core.episode import REASONS, Decision
from nbviz.core.numbers import to_numpy

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def is_stackable(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(is_stackable, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(space, _ARRAYS)


def stack(items: Sequence[Any], space: spaces.Space[Any] | None = None) -> Any:
    """A batch that shares no memory with the items. A tuple is an array, except in a ``Tuple``."""
    first = items[0]
    if type(first) is np.ndarray:
        return np.array(items)
    if isinstance(first, Mapping):
        parts: Any = space if isinstance(space, spaces.Dict) else {}
        return {key: stack([one[key] for one in items], parts.get(key)) for key in first}
    if isinstance(space, spaces.Tuple):
        return tuple(map(stack, zip(*items, strict=True), space.spaces))
    return np.array([to_numpy(one) for one in items] if hasattr(first, "detach") else items)


def for_vector_env(space: spaces.Space[Any], items: Sequence[Any]) -> Any:
    """A batch in the form and the types that a vector env of this single space takes."""
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


def item(batch: Any, index: int | slice | list[int], space: Any = None) -> Any:
    """One env's part of a batch. ``space`` is needed where it may hold text, which is in tuples."""
    if isinstance(batch, dict):
        parts = space if isinstance(space, spaces.Dict) else {}
        return {key: item(part, index, parts.get(key)) for key, part in batch.items()}
    if isinstance(batch, tuple) and isinstance(space, spaces.Tuple):
        return tuple(item(part, index, own) for part, own in zip(batch, space, strict=True))
    if isinstance(batch, tuple) and space is None and not isinstance(batch[0], str):
        return tuple(item(part, index) for part in batch)
    return batch[index]


def decision_at(batch: Decision, row: int) -> Decision:
    parts = {name: getattr(batch, name) for name in ("action", *REASONS)}
    rows = {name: item(part, row) for name, part in parts.items() if part is not None}
    return Decision(**rows)


def as_arrays(batch: object) -> Any:
    """A batch on the CPU, each tensor of it moved in one piece."""
    if isinstance(batch, Mapping):
        return {key: as_arrays(part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(as_arrays, batch))
    return to_numpy(batch) if hasattr(batch, "detach") else batch


def sub_info(info: Any, index: int) -> dict[str, Any]:
    """One sub-env's part of a vector env's ``info``."""
    if not isinstance(info, dict):
        return dict(info[index] or {})
    own = {}
    for key, value in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask or (f"_{key}" in info and not info[f"_{key}"][index]):
            continue
        if isinstance(value, dict):
            own[key] = sub_info(value, index)
        else:
            own[key] = value[index] if hasattr(value, "__len__") else value
    return own
