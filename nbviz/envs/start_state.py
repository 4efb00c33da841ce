"""Reading what a single env's next reset depends on, and starting a copy from there.

A training mostly resets with no seed, so an episode begins wherever the last one left the env's
generators. An env of the user's may also keep its place in some data, or draw from the global
generators. Reading changes nothing, not even by seeding a generator that has no seed yet.
"""

from __future__ import annotations

import copy
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from nbviz.core.redaction import names_secret
from nbviz.core.start_state import Place, StartState
from nbviz.envs.api import checked_reset
from nbviz.envs.copier import attributes, set_attribute
from nbviz.envs.library import Env, Transparent
from nbviz.envs.registry import library_of
from nbviz.envs.snapshot import FOR_RENDERING, is_stock
from nbviz.envs.user_code import is_users
from nbviz.envs.views import View, layers, own_attribute

_BASE = "env"
_GENERATOR: Place = (_BASE, "_np_random")
_PYTHONS: Place = ("random",)
_NUMPYS: Place = ("numpy.random",)
_REMEMBERED = {"obs_rms", "return_rms", "was_real_done"}
"""A stock wrapper with one of these carries something over from one episode to the next."""
_CLOCK = re.compile("time|clock|elapsed|duration|latency|seconds|fps|started|^_*t0$")
_NUMBERS = frozenset({bool, int, float})
_SCALARS = _NUMBERS | {type(None)}
"""Text is left out, since it may be a secret and this goes into the run's folder."""
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_BIT_GENERATORS = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
_MOST_ITEMS, _MOST_ARRAY_BYTES, _MOST_BYTES = 256, 16 * 2**10, 64 * 2**10
"""Of one container, of one array, and of all values together."""
_MOST_PARTS, _DEEPEST = 16, 5


class StartReader:
    """``read`` runs before every reset, so it leaves to ``complete`` whatever can wait."""

    def __init__(self, env: Env) -> None:
        named = _named_layers(env)
        self._base = named[_BASE]
        self._library = library_of(self._base)
        self._stateful = {
            name: layer for name, layer in named.items() if not is_stock(layer) or _remembers(layer)
        }
        self.has_own_code = not all(map(is_stock, named.values()))
        self._has_only_generator = not self._stateful and self._emulator() is None

    def read(self, with_numpys: bool) -> Any:
        """``with_numpys`` takes numpy's global generator too."""
        if self._has_only_generator:
            generator = self._base._np_random  # noqa: SLF001 (np_random would seed it)
            return generator and generator.bit_generator.state
        state = StartState(emulator=self._emulator())
        search = _Search(state)
        search.add(_GENERATOR, getattr(self._base, "_np_random", None))
        for name, layer in self._stateful.items():
            search.add_parts((name,), attributes(layer).items())
        if self.has_own_code:
            state.generators[_PYTHONS] = random.getstate()
        if with_numpys:
            state.generators[_NUMPYS] = np.random.get_state(legacy=False)
        return state

    def complete(self, read: Any) -> StartState:
        """What ``read`` gave, once its episode has ended."""
        state = read
        if not isinstance(state, StartState):
            state = StartState(generators={_GENERATOR: read} if read else {})
        if _GENERATOR not in state.generators and (seed := self.seed) is not None:
            state.generators[_GENERATOR] = np.random.default_rng(seed).bit_generator.state
        if _BASE not in self._stateful:
            state.values |= settings_of(self._base)
        state.values = {place: one for place, one in state.values.items() if _may_keep(place)}
        return state

    def ending(self, start: StartState, read: Any) -> dict[Place, Any]:
        """Given what ``read`` gave after the episode's last step."""
        own = {name for name, layer in self._stateful.items() if not is_stock(layer)}
        return {
            place: value
            for place, value in (read.values.items() if own else ())
            if place[0] in own
            and _may_keep(place)
            and not _CLOCK.search(str(place[-1]))
            and not (place in start.values and _is_alike(value, start.values[place]))
        }

    @property
    def seed(self) -> int | None:
        """The one that the env's generator began with, even if it chose that itself."""
        seed = getattr(self._base, "_np_random_seed", None)
        return seed if type(seed) is int and seed >= 0 else None

    def _emulator(self) -> Any:
        return self._library.emulator_state(self._base)


def settings_of(base: object) -> dict[Place, Any]:
    """The numbers of a stock env, such as its gravity, which a curriculum may have changed.

    They go by the names in its constructors: after ``vars(base)``, Python would step it slower.
    """
    kind = type(base)
    codes = (getattr(vars(one).get("__init__"), "__code__", None) for one in kind.__mro__)
    names = (name for code in codes if code for name in code.co_names if not hasattr(kind, name))
    found = {(_BASE, name): getattr(base, name, None) for name in names}
    return {place: one for place, one in found.items() if type(one) in _NUMBERS}


def reset_from(env: Env, state: StartState, **given: Any) -> tuple[Any, dict[str, Any]]:
    """Put the state into a copy of the env, and reset it. Call this inside ``isolated``."""
    if state.observation is not None:
        _, info = checked_reset(env, **given)
        _put(env, state)
        return state.observation.copy(), info
    if any(place[-1] == "was_real_done" and not one for place, one in state.values.items()):
        env.reset()  # The episode is a later life of a game, which must be under way.
    _put(env, state)
    return checked_reset(env, **given)


def other_ending(env: Env, state: StartState) -> str | None:
    """The name of an attribute that the env has left otherwise than the training's did."""
    for owner, key, value in _located(_named_layers(env), state.ending):
        now = _part(owner, key)
        if _is_only_numbers(now) and not _is_alike(now, value):
            return str(key)
    return None


def has_normalizer_of(env: Env, state: StartState) -> bool:
    """Whether the env has each wrapper that normalised the episode's observations."""
    return {place[0] for place in state.values if "obs_rms" in place} <= _named_layers(env).keys()


def _remembers(layer: object) -> bool:
    return any(own_attribute(layer, name) is not None for name in _REMEMBERED)


def _named_layers(env: Env) -> dict[str | int, Any]:
    """Wrappers go by their class and their count from the inside, so a copy's have the same."""
    base, *wrappers = reversed(list(layers(env)))
    named: dict[str | int, Any] = {_BASE: base}
    seen: Counter[str] = Counter()
    for wrapper in wrappers:
        if not isinstance(wrapper, Transparent | View):
            kind = type(wrapper).__name__
            seen[kind] += 1
            named[f"{kind} {seen[kind]}"] = wrapper
    return named


class _TooMuch(Exception):
    """A value is too large, or is more than numbers."""


class _Search:
    """Fills a state with the small values and the generators among an env's attributes."""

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
        if isinstance(value, _GENERATORS):
            with suppress(NotImplementedError):  # SystemRandom has no state.
                self._state.generators[place] = _state_of(value)
        elif isinstance(value, gym.Space):
            if (generator := vars(value).get("_np_random")) is not None:
                self.add((*place, "_np_random"), generator)
        elif value is not None:
            try:
                self._state.values[place] = self.copy(value)
            except _TooMuch:
                if len(place) < _DEEPEST and id(value) not in self._seen:
                    self._seen.add(id(value))
                    self.add_parts(place, _parts_of(value))

    def copy(self, value: Any, depth: int = _DEEPEST) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind is np.ndarray or isinstance(value, np.generic):
            self._spend(value.nbytes, fits=value.nbytes <= _MOST_ARRAY_BYTES)
            self._spend(0, fits=value.dtype.kind in "biuf")
            return value.copy()
        if kind not in (list, tuple, dict):
            raise _TooMuch
        self._spend(8 * len(value), fits=len(value) <= _MOST_ITEMS and depth > 0)
        if kind is dict:
            return {self._key(key): self.copy(part, depth - 1) for key, part in value.items()}
        if _SCALARS.issuperset(map(type, value)):
            return kind(value)
        return kind(self.copy(part, depth - 1) for part in value)

    def _key(self, key: object) -> object:
        return key if type(key) is str else self.copy(key)

    def _spend(self, size: int, *, fits: bool) -> None:
        if not fits or size > self._room:
            raise _TooMuch
        self._room -= size


def _parts_of(value: Any) -> Iterable[tuple[Any, object]]:
    """Of a short container, or of an object of the user's, such as a simulator in the env."""
    kind = type(value)
    if kind in (list, dict) and len(value) <= _MOST_PARTS:
        parts = value.items() if kind is dict else enumerate(value)
        return [(key, part) for key, part in parts if type(key) in (str, int)]
    is_own = kind is RunningMeanStd or is_users(str(kind.__module__))
    return attributes(value).items() if is_own and not isinstance(value, type) else ()


def _state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def _may_keep(place: Place) -> bool:
    names = [str(name) for name in place[1:]]
    return not any(
        FOR_RENDERING.search(name) or names_secret(name, is_text=False) for name in names
    )


def _put(env: Env, state: StartState) -> None:
    named = _named_layers(env)
    for owner, key, value in _located(named, state.values):
        if _is_only_numbers(_part(owner, key)):
            _set_part(owner, key, copy.deepcopy(value))
    for owner, key, value in _located(named, state.generators):
        if _part(owner, key) is None:  # The env makes it when it first needs one.
            _set_part(owner, key, _new_generator(value))
        _set_state(_part(owner, key), value)
    if _PYTHONS in state.generators:
        random.setstate(state.generators[_PYTHONS])
    if _NUMPYS in state.generators:
        np.random.set_state(state.generators[_NUMPYS])
    if state.emulator is not None:
        library_of(named[_BASE]).restore_emulator(named[_BASE], state.emulator)


def _located(named: object, values: dict[Place, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Each value whose owner this env has too, with that owner and its key there."""
    for (*path, key), value in values.items():
        owner = named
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


def _is_only_numbers(value: object) -> bool:
    """Anything else, such as a picture that the copy has loaded, is not replaced."""
    if type(value) in (list, tuple, dict):
        parts: Any = value
        return all(map(_is_only_numbers, parts.values() if type(value) is dict else parts))
    return type(value) in _SCALARS or isinstance(value, np.ndarray | np.generic)


def _is_alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_alike(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_alike, one, other))
    try:
        return np.shape(one) == np.shape(other) and np.allclose(one, other, equal_nan=True)
    except (TypeError, ValueError):
        return one is other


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
