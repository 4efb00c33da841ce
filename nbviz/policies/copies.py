"""The copy of a policy that is played in its place."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any, TypeVar

import numpy as np

from nbviz.envs.copier import LARGE, Copier, Memo
from nbviz.envs.views import layers
from nbviz.policies.isolation import inference

T = TypeVar("T")
_GROWTH = 16
_MOST_WEIGHTS = 256 * 2**20
"""Bytes. A larger model may not fit in its device twice."""
_ENVS_ARRAY = (
    "A copy of an env may only read a global or class-level array of over 32 MB. To write to one, "
    "make it an attribute of the env."
)


class OwnWeights(Copier):
    """Shares no tensor and no optimiser, so that a checkpoint can be loaded into the copy."""

    _bytes = 0

    def _torch_object(self, thing: Any) -> Any:
        if not isinstance(thing, self._torch.Tensor):
            return super()._torch_object(thing)
        self._bytes += thing.nbytes
        if self._bytes > _MOST_WEIGHTS:
            raise MemoryError(f"it has over {_MOST_WEIGHTS >> 20} MB of weights")
        return copy.deepcopy(thing) if thing.is_leaf else thing.detach().clone()

    def _key(self, key: Any) -> Any:
        """An optimiser keeps its state by parameter."""
        is_tensor = self._torch and issubclass(type(key), self._torch.Tensor)
        return self.start(key) if is_tensor else super()._key(key)

    def _foreign(self, thing: Any, kind: type) -> Any:
        if any(base.__module__.startswith("torch.optim") for base in kind.__mro__):
            return self._instance(thing, kind)
        return super()._foreign(thing, kind)


class PolicyCopies:
    """Copies a policy each time that it is played, so that playing never changes it.

    Large arrays are shared, but read-only. A policy that writes to one gets larger ones copied.

    A list that the policy closes over, and that only its copies ever fill, is a record for the
    user and no state. ``hand_back`` gives it what the newest copy has put there.

    Attributes:
        shared: The objects that the newest copy has in common with the policy.
    """

    def __init__(self, kind: type[Copier] = Copier) -> None:
        self.shared: list[Any] = []
        self._kind = kind
        self._large = LARGE
        self._shares_arrays = False
        self._records: list[tuple[list[Any], list[Any]]] = []
        self._handed: dict[int, tuple[list[Any], int]] = {}

    @contextmanager
    def open(self, policy: T, links: Memo) -> Iterator[T]:
        """Inside this is ``inference``. ``links`` are the stand-ins for the envs that it holds."""
        memo = dict(links)
        memo |= {key: [] for key, (record, size) in self._handed.items() if len(record) == size}
        copier = self._kind(memo, large=self._large, read_only=True)
        copied = copier.copy(policy)
        copies = [memo[id(part)] for part in copier.met]
        self.shared = [part for part in copier.met if memo[id(part)] is part]
        arrays = (part for part in copies if issubclass(type(part), np.ndarray))
        self._shares_arrays = any(not array.flags.writeable for array in arrays)
        lists = (one for one in map(_held_by, copier.scopes.originals.values()) if one is not None)
        self._records = [(one, memo[id(one)]) for one in lists if not memo[id(one)]]
        with inference(copies):
            yield copied

    def retrying(self, play: Callable[[], T]) -> T:
        """``play`` opens a copy. It is called again for as long as that needs larger arrays."""
        while True:
            try:
                return play()
            except ValueError as error:
                if "read-only" not in str(error):
                    raise
                if not self._shares_arrays:
                    error.add_note(_ENVS_ARRAY)
                    raise
                self._large *= _GROWTH

    def hand_back(self) -> None:
        for record, filled in self._records:
            _, size = self._handed.get(id(record), (record, 0))
            if len(record) in (0, size):
                record.extend(filled)
                self._handed[id(record)] = (record, len(record))
        self._records = []


def copied(policy: T, env: object) -> T:
    """A copy to ask for a picture. ``env`` is what it was adapted to, which stays as it is."""
    return Copier({id(layer): layer for layer in layers(env)}).copy(policy)


def _held_by(scope: object) -> list[Any] | None:
    """The list in a closure's variable."""
    if not isinstance(scope, CellType) or scope == CellType():
        return None
    return scope.cell_contents if type(scope.cell_contents) is list else None
