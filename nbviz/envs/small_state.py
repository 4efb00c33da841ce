"""The small values and the generators among an object's attributes: finding and setting them."""

from __future__ import annotations

import copy
import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from nbviz.core.start_state import Place, StartState
from nbviz.envs.copier import attributes, set_attribute
from nbviz.envs.user_code import is_users

NUMBERS = frozenset({bool, int, float})
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SCALARS = NUMBERS | {type(None)}
"""Text is left out, since it may be a secret and this goes into the run's folder."""
_DICTS = frozenset({dict, defaultdict, Counter, OrderedDict})
_CONTAINERS = _DICTS | {list, tuple, set, deque}
_BIT_GENERATORS = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
_MOST_ITEMS, _MOST_ARRAY_BYTES, _MOST_BYTES = 256, 16 * 2**10, 64 * 2**10
"""Of one container, of one array, and of all values together."""
_MOST_PARTS, _DEEPEST = 16, 5


class _TooMuch(Exception):
    """A value is too large, or is more than numbers."""


class Search:
    """Fills a state with copies of what it finds."""

    def __init__(self, state: StartState) -> None:
        self._state = state
        self._room = _MOST_BYTES
        self._seen: set[int] = set()

    def add_parts(self, place: Place, parts: Iterable[tuple[Any, object]]) -> None:
        values = self._state.values
        for key, part in parts:
            if type(part) in _SCALARS:
                values[*place, key] = part
            elif type(part) is not str and key != "env":
                self.add((*place, key), part)

    def add(self, place: Place, value: Any) -> None:
        if isinstance(value, GENERATORS):
            with suppress(NotImplementedError):  # SystemRandom has no state.
                self._state.generators[place] = _state_of(value)
        elif isinstance(value, gym.Space):
            if (generator := vars(value).get("_np_random")) is not None:
                self.add((*place, "_np_random"), generator)
        elif value is not None:
            try:
                self._state.values[place] = self._copy(value)
            except _TooMuch:
                if len(place) < _DEEPEST and id(value) not in self._seen:
                    self._seen.add(id(value))
                    self.add_parts(place, _parts_of(value))

    def _copy(self, value: Any, depth: int = _DEEPEST) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind is np.ndarray or isinstance(value, np.generic):
            self._spend(value.nbytes, fits=value.nbytes <= _MOST_ARRAY_BYTES)
            self._spend(0, fits=value.dtype.kind in "biuf")
            return value.copy()
        if kind not in _CONTAINERS:
            raise _TooMuch
        self._spend(8 * len(value), fits=len(value) <= _MOST_ITEMS and depth > 0)
        if kind in _DICTS:
            return {self._key(key): self._copy(part, depth - 1) for key, part in value.items()}
        is_flat = _SCALARS.issuperset(map(type, value))
        parts = value if is_flat else [self._copy(part, depth - 1) for part in value]
        return deque(parts, value.maxlen) if kind is deque else kind(parts)

    def _key(self, key: object) -> object:
        return key if type(key) is str else self._copy(key)

    def _spend(self, size: int, *, fits: bool) -> None:
        if not fits or size > self._room:
            raise _TooMuch
        self._room -= size


def put_values(root: object, values: dict[Place, Any]) -> None:
    """Attributes that share an array or a container go on sharing one, if their values allow it.

    Nothing that they held is changed, since it may be a global variable of the user's.
    """
    found = [one for one in _located(root, values) if _is_only_numbers(_part(one[0], one[1]))]
    copies = copy.deepcopy([_part(owner, key) for owner, key, _ in found])
    filled = [_filled(held, value) for held, (*_, value) in zip(copies, found, strict=True)]
    for new, (owner, key, value) in zip(filled, found, strict=True):
        _set_part(owner, key, new if is_alike(new, value) else copy.deepcopy(value))


def put_generators(root: object, states: dict[Place, Any]) -> None:
    for owner, key, state in _located(root, states):
        if _part(owner, key) is None:  # The env makes it when it first needs one.
            _set_part(owner, key, _new_generator(state))
        _set_state(_part(owner, key), state)


def is_alike(one: Any, other: Any) -> bool:
    """Of two values that a search has found."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_alike(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple | deque) and type(one) is type(other):
        return len(one) == len(other) and all(map(is_alike, one, other))
    try:
        return np.array_equal(one, other, equal_nan=True)
    except TypeError:  # None, or a set.
        return np.array_equal(one, other)


def _parts_of(value: Any) -> Iterable[tuple[Any, object]]:
    """Of a short container, or of an object of the user's, such as a simulator in the env."""
    kind = type(value)
    if kind in (list, dict) and len(value) <= _MOST_PARTS:
        parts = value.items() if kind is dict else enumerate(value)
        return [(key, part) for key, part in parts if type(key) in (str, int)]
    is_own = kind is RunningMeanStd or is_users(str(kind.__module__))
    return attributes(value).items() if is_own and not isinstance(value, type) else ()


def _located(root: object, values: dict[Place, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Each value whose owner this root has too, with that owner and its key there."""
    for (*path, key), value in values.items():
        owner = root
        for name in path:
            owner = None if owner is None else _part(owner, name)
        if path and owner is not None:
            yield owner, key, value


def _part(owner: Any, key: Any) -> Any:
    if type(owner) is list:
        return owner[key] if key < len(owner) else None
    return (owner if type(owner) is dict else attributes(owner)).get(key)


def _set_part(owner: Any, key: Any, value: object) -> None:
    if type(owner) is dict or (type(owner) is list and key < len(owner)):
        owner[key] = value
    elif type(owner) is not list:
        set_attribute(owner, key, value)


def _filled(held: Any, value: Any) -> Any:
    """``held`` with the content of ``value`` if it can take that, and else a copy of ``value``."""
    kind = type(value)
    if kind is dict and isinstance(held, dict):
        parts = {key: _filled(held.get(key), part) for key, part in value.items()}
        held.clear()
        held.update(parts)
    elif kind is list and type(held) is list:
        held[:] = [_filled(_part(held, index), part) for index, part in enumerate(value)]
    elif kind is type(held) is np.ndarray and (held.shape, held.dtype) == (
        value.shape,
        value.dtype,
    ):
        held[...] = value
    else:
        return copy.deepcopy(value)
    return held


def _is_only_numbers(value: Any) -> bool:
    """Anything else, such as a picture that the copy has loaded, is not replaced."""
    if type(value) in _CONTAINERS:
        return all(map(_is_only_numbers, value.values() if type(value) in _DICTS else value))
    return type(value) in _SCALARS or isinstance(value, np.ndarray | np.generic)


def _state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def _new_generator(state: Any) -> object:
    if not isinstance(state, dict):
        return random.Random()
    source = _BIT_GENERATORS[state["bit_generator"]]()
    return np.random.RandomState(source) if "gauss" in state else np.random.Generator(source)


def _set_state(generator: Any, state: Any) -> None:
    """In place, since several parts of an env may hold one generator."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.setstate(state)
