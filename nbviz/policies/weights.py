"""Telling whether a model's weights have changed, and whether they are finite."""

from __future__ import annotations

import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nbviz.core.numbers import to_numpy
from nbviz.envs.copier import PLAIN
from nbviz.envs.registry import packages_of
from nbviz.policies.isolation import Walker, is_module, parts_of

_MOST_BYTES = 16 * 2**20
"""Of one array. A larger one is probably a replay buffer."""
_INERT = frozenset({"nbviz", "numpy", *sys.stdlib_module_names} - {"ctypes"})


class Checksum(NamedTuple):
    """``is_whole`` is false if the policy may learn where this cannot see, as in TensorFlow."""

    value: int
    is_whole: bool


def checksum(policy: object) -> Checksum:
    """Of all that a copy of the policy would have: weights, tables and counters."""
    reader = _Reader()
    reader.copy(policy)
    value, is_whole = zlib.crc32(repr(reader.plain).encode(errors="replace")), True
    for part in reader.met:
        kind = type(part)
        if issubclass(kind, np.ndarray | np.generic) or _is_dense(part):
            is_whole &= part.nbytes <= _MOST_BYTES
            if part.nbytes <= _MOST_BYTES:
                value = zlib.crc32(to_numpy(part).tobytes(), value)
        elif reader.memo[id(part)] is part:
            is_whole &= packages_of(kind)[0] in _INERT
        elif kind.__name__ in ("DataFrame", "Series") or "Script" in kind.__name__:
            is_whole = False
    return Checksum(value, is_whole)


def unknown_kind(parts: Iterable[object]) -> type | None:
    """That of the first part that may keep weights where nbviz cannot see, as Keras's do."""
    known = _INERT | {"torch", "gymnasium"}
    return next((kind for kind in map(type, parts) if packages_of(kind)[0] not in known), None)


class _Reader(Walker):
    def __init__(self) -> None:
        super().__init__()
        self.plain: list[object] = []

    def start(self, thing: Any) -> Any:
        if type(thing) in PLAIN:
            self.plain.append(thing)
        elif type(thing) in (list, tuple, deque, set):
            self.plain.append([item if type(item) in PLAIN else None for item in thing])
        return super().start(thing)


def _is_dense(thing: Any) -> bool:
    """Whether it is a tensor whose numbers can be read."""
    torch = sys.modules.get("torch")
    if torch is None or type(thing) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return not (thing.is_meta or thing.is_sparse or thing.is_quantized)


def not_finite(model: object) -> set[str]:
    """The names of its torch and flax weights, own arrays and tables that hold NaN or infinity."""
    parts = parts_of(model)
    names = {name for name, tensor in _tensors(parts) if not tensor.isfinite().all()}
    names |= {name for name, array in _flax_weights(parts) if not np.isfinite(array).all()}
    for name, value in getattr(model, "__dict__", {}).items():
        arrays = value.values() if isinstance(value, dict) else [value]
        floats = (one for one in arrays if isinstance(one, np.ndarray) and one.dtype.kind == "f")
        if not all(np.isfinite(one).all() for one in floats):
            names.add(name)
    return names


def _flax_weights(parts: list[Any]) -> Iterator[tuple[str, Any]]:
    if flax := sys.modules.get("flax.training.train_state"):
        tree = sys.modules["jax"].tree_util
        for state in (part for part in parts if issubclass(type(part), flax.TrainState)):
            for path, array in tree.tree_leaves_with_path(state.params):
                yield tree.keystr(path), array


def _tensors(parts: list[Any]) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()
    for module in filter(is_module, parts):
        for name, tensor in module.named_parameters():
            if _is_dense(tensor) and id(tensor) not in seen:
                seen.add(id(tensor))
                yield name, tensor
