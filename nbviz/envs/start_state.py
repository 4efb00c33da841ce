"""Reading what a single env's next reset depends on, and starting a copy from there.

A training mostly resets with no seed, so an episode begins wherever the last one left the env's
generators. An env of the user's may also keep its place in some data, or draw from the global
generators. Reading changes nothing, not even by seeding a generator that has no seed yet.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from nbviz.core.redaction import names_secret
from nbviz.core.start_state import Place, StartState
from nbviz.envs import frames
from nbviz.envs.api import checked_reset
from nbviz.envs.copier import attributes
from nbviz.envs.library import Env, Transparent
from nbviz.envs.numpy_state import NumpyState
from nbviz.envs.registry import library_of
from nbviz.envs.small_state import GENERATORS, NUMBERS, Search, is_alike, put_generators, put_values
from nbviz.envs.snapshot import FOR_RENDERING, is_stock
from nbviz.envs.user_code import Twin, globals_of, is_users
from nbviz.envs.views import View, layers, own_attribute

_BASE, _GLOBALS = "env", "globals"
_GENERATOR: Place = (_BASE, "_np_random")
_PYTHONS: Place = ("random",)
_NUMPYS: Place = ("numpy.random",)
_REMEMBERED = {"obs_rms", "return_rms", "was_real_done"}
"""A stock wrapper with one of these carries something over from one episode to the next."""


class StartReader:
    """``read`` runs before every reset, so it leaves to ``complete`` whatever can wait."""

    def __init__(self, env: Env) -> None:
        named = _named_layers(env)
        self._base = named[_BASE]
        self._library = library_of(self._base)
        self._stateful = {
            name: layer for name, layer in named.items() if not is_stock(layer) or _remembers(layer)
        }
        self._globals = _global_generators(_own_classes(named))
        self._numpys = NumpyState()
        self.has_own_code = not all(map(is_stock, named.values()))
        self._has_only_generator = not self._stateful and self._emulator() is None

    def read(self) -> Any:
        if self._has_only_generator:
            generator = self._base._np_random  # noqa: SLF001 (np_random would seed it)
            return generator and generator.bit_generator.state
        state = StartState(emulator=self._emulator())
        search = Search(state)
        search.add(_GENERATOR, getattr(self._base, "_np_random", None))
        for name, layer in self._stateful.items():
            search.add_parts((name,), attributes(layer).items())
        if self.has_own_code:
            search.add_parts((_GLOBALS,), self._globals.items())
            state.generators[_PYTHONS] = random.getstate()
            state.generators[_NUMPYS] = self._numpys.read()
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
        state.values = {at: value for at, value in state.values.items() if _may_keep(at, value)}
        return state

    def ending(self, start: StartState, read: Any) -> dict[Place, Any]:
        """Given what ``read`` gave after the episode's last step."""
        own = {name for name, layer in self._stateful.items() if not is_stock(layer)}
        return {
            place: value
            for place, value in (read.values.items() if own else ())
            if place[0] in own
            and _may_keep(place, value)
            and not is_alike(value, start.values.get(place))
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
    return {place: one for place, one in found.items() if type(one) in NUMBERS}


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
    """The name of an attribute with whose last value of the training the env would look otherwise.

    So a clock or a count that is not drawn may differ. So may what ``render`` itself changes, since
    the training did not render.
    """
    if not state.ending:
        return None
    reader = StartReader(env)
    own = reader.complete(reader.read())

    def drawn(place: Place, value: object) -> Any:
        """``None`` where drawing changes the value."""
        _put(env, replace(own, values=own.values | {place: value}))
        try:
            frame = frames.render(env)
        except Exception as error:
            frame = type(error).__name__
        after = reader.read().values.get(place)
        _put(env, own)
        return frame if is_alike(after, value) else None

    for place, value in state.ending.items():
        if place in own.values and not is_alike(value, own.values[place]):
            then, now = drawn(place, value), drawn(place, own.values[place])
            if then is not None and now is not None and not np.array_equal(then, now):
                return str(place[-1])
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


def _global_generators(kinds: Iterable[type]) -> dict[str, object]:
    """Those that these classes' methods name, such as a notebook's ``rng``."""
    found: dict[str, object] = {}
    methods = (one for kind in kinds for one in vars(kind).values() if type(one) is FunctionType)
    for method in methods:
        for name in globals_of(method.__code__):
            if isinstance(value := method.__globals__.get(name), GENERATORS):
                found[name] = value
    return found


def _own_classes(named: dict[str | int, Any]) -> list[type]:
    kinds = (kind for layer in named.values() for kind in type(layer).__mro__)
    return [kind for kind in kinds if is_users(kind.__module__)]


def _may_keep(place: Place, value: object) -> bool:
    """A window that is more than a switch is most likely one on the env's data."""
    names = [str(name) for name in place[1:]]
    if value is not None and type(value) is not bool:
        names = [name.replace("window", "") for name in names]
    return not any(
        FOR_RENDERING.search(name) or names_secret(name, is_text=False) for name in names
    )


def _put(env: Env, state: StartState) -> None:
    named = _named_layers(env)
    # Only a twin has globals of its own. Any other class's are the user's.
    twins = [kind for kind in _own_classes(named) if isinstance(kind, Twin)]
    put_values(named, state.values)
    put_generators(named | {_GLOBALS: _global_generators(twins)}, state.generators)
    if _PYTHONS in state.generators:
        random.setstate(state.generators[_PYTHONS])
    if _NUMPYS in state.generators:
        np.random.set_state(state.generators[_NUMPYS])
    if state.emulator is not None:
        library_of(named[_BASE]).restore_emulator(named[_BASE], state.emulator)
