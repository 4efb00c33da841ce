"""What a policy or a wrapper holds on to: through attributes, closures and named globals."""

from __future__ import annotations

import dis
import functools
import gc
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

_LONGEST_CHAIN = 5
"""Of containers and libraries' objects in a row. The user's own objects start the count again."""
_WIDEST_CONTAINER = 200
_BULK = 16
"""A container with more items is probably data, and its items are searched last."""
_BUDGET = 5000
"""References to look at, besides those of torch's own layers."""

_PLAIN = frozenset(map(id, (type(None), bool, int, float, complex, str, bytes)))
_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
# Their objects lead to whole figures, kernels and compilers, and to nothing that a policy draws on.
_CLOSED = frozenset(
    {"IPython", "_pytest", "asyncio", "ipykernel", "ipywidgets", "logging", "matplotlib"}
    | {"numpy", "pandas", "tempfile", "threading", "torch", "typing", "zmq"}
)

_Parts: TypeAlias = tuple[list[Any], bool]
"""What a thing holds, and whether the chain starts again from it."""


def reachable(*roots: Any) -> list[Any]:
    """The roots and what they hold, but for plain numbers and strings.

    Of an env, only its action spaces are followed. The user's own classes and functions are
    followed to what they name, and a library's only to the generators that they name.
    """
    search = _Search()
    search.add(roots, _LONGEST_CHAIN, search.first)
    search.run()
    return list(search.found.values())


def generator_types() -> tuple[type, ...]:
    kinds = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
    torch = sys.modules.get("torch")
    return (*kinds, torch.Generator) if torch else kinds


def closed_over(function: Any) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that is not yet assigned.
            values.append(cell.cell_contents)
    return values


@functools.lru_cache(maxsize=4096)
def global_names(code: CodeType) -> frozenset[str]:
    """Those of the functions and comprehensions inside it included."""
    own = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    inner = (global_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return frozenset(own).union(*inner)


class _Search:
    """Nearest first. It goes by ``type``, since ``isinstance`` would run a proxy's own code."""

    def __init__(self) -> None:
        self.found: dict[int, Any] = {}
        self.first: deque[tuple[Any, int]] = deque()
        self._last: deque[tuple[Any, int]] = deque()
        self._left: dict[int, int] = {}
        self._readers: dict[int, Callable[[Any], _Parts] | None] = {}
        self._budget = _BUDGET
        self._generators = generator_types()
        self._torch = sys.modules.get("torch")

    def add(self, things: Iterable[Any], left: int, queue: deque[tuple[Any, int]]) -> None:
        for thing in things:
            kind = id(type(thing))
            if kind not in _PLAIN and self._left.get(id(thing), -1) < left:
                self.found[id(thing)], self._left[id(thing)] = thing, left
                if kind not in self._readers:
                    self._readers[kind] = self._reader(type(thing))
                if self._readers[kind]:
                    queue.append((thing, left))

    def run(self) -> None:
        while (queue := self.first or self._last) and self._budget > 0:
            thing, left = queue.popleft()
            read = self._readers[id(type(thing))]
            assert read is not None
            parts, afresh = read(thing)
            if read != self._layer:
                self._budget -= 1 + len(parts)
            if afresh or left:
                is_data = len(parts) > _BULK and issubclass(type(thing), _CONTAINERS)
                self.add(
                    parts, _LONGEST_CHAIN if afresh else left - 1, self._last if is_data else queue
                )

    def _reader(self, kind: type) -> Callable[[Any], _Parts] | None:
        if kind is FunctionType:
            return self._function
        if issubclass(kind, type):
            return self._class
        if issubclass(kind, ModuleType):
            return self._module
        if issubclass(kind, (gym.Env, gym.vector.VectorEnv)):
            return _env
        if issubclass(kind, gym.Space):
            return _space
        if issubclass(kind, _CONTAINERS):
            return self._container
        if self._torch and issubclass(kind, self._torch.nn.Module):
            return self._layer
        if issubclass(kind, (*self._generators, FrameType)):
            return None
        if (home := getattr(kind, "__module__", None)) is None:  # A SWIG pointer, as in Box2D.
            return None
        if _is_users(home := str(home)):
            return _users_object
        return None if home.partition(".")[0] in _CLOSED else _library_object

    def _function(self, function: FunctionType) -> _Parts:
        code, scope = function.__code__, function.__globals__
        parts = [*closed_over(function), *(function.__defaults__ or ())]
        parts += [*(function.__kwdefaults__ or {}).values(), *vars(function).values()]
        if not _is_users(str(scope.get("__name__"))):
            return parts + self._generators_in(map(scope.get, code.co_names)), False
        parts += map(scope.get, global_names(code))
        names = _all_names(code)
        # It may import these itself.
        parts += [sys.modules[name] for name in names if name in sys.modules and _is_users(name)]
        opened = set()
        for part in parts:  # The list grows meanwhile, to follow package.module.rng.
            if issubclass(type(part), ModuleType) and id(part) not in opened:
                opened.add(id(part))
                held = _attributes(part)
                parts += [held[name] for name in names if name in held]
        return parts, True

    def _class(self, kind: type) -> _Parts:
        if not _is_users(str(kind.__module__)):
            package = str(kind.__module__).partition(".")[0]
            if package in _CLOSED or package in sys.stdlib_module_names:
                return [], False
            return [*self._generators_in(vars(kind).values()), *kind.__bases__], True
        # A dataclass's fields and a class's annotations say nothing that an instance does not.
        own = (v for name, v in vars(kind).items() if not name.startswith(("__data", "__annot")))
        return [*own, *kind.__bases__], True

    def _module(self, module: ModuleType) -> _Parts:
        held = _attributes(module)
        is_users = _is_users(str(held.get("__name__")))
        return self._generators_in(held.values()) if is_users else [], True

    def _container(self, container: Any) -> _Parts:
        kind = type(container)
        base: Any = next(base for base in _CONTAINERS if issubclass(kind, base))
        if base.__len__(container) > _WIDEST_CONTAINER:
            items = dict.values(container) if base is dict else base.__iter__(container)
            head = [next(iter(items))]
            # A generator for each of many sub-envs is worth the time, and a replay buffer is not.
            parts = [*head, *items] if self._generators_in(head) else []
        else:
            parts = gc.get_referents(container)
        if kind is base:
            return parts, False
        return [*parts, *_attributes(container).values(), kind], False

    def _layer(self, layer: object) -> _Parts:
        held = _attributes(layer)
        parts = [held[name] for name in held.keys() - _layer_bookkeeping()]
        for name in ("_forward_pre_hooks", "_forward_hooks"):
            parts += held.get(name, {}).values()
        return [*parts, *held.get("_modules", {}).values(), type(layer)], True

    def _generators_in(self, things: Iterable[Any]) -> list[Any]:
        # Listed first, since another thread may add to a module or a class meanwhile.
        return [thing for thing in list(things) if issubclass(type(thing), self._generators)]


def _env(env: object) -> _Parts:
    return [getattr(env, name, None) for name in ("action_space", "single_action_space")], True


def _space(space: Any) -> _Parts:
    return [space.np_random, getattr(space, "spaces", None)], True


def _users_object(thing: object) -> _Parts:
    return _referents(thing), True


def _library_object(thing: object) -> _Parts:
    return _referents(thing), False


def _referents(thing: object) -> list[Any]:
    """Attributes, slots, the class, and what a partial, a method or an iterator holds in C."""
    held = _attributes(thing)
    others = [part for part in gc.get_referents(thing)[:_WIDEST_CONTAINER] if part is not held]
    # A compiled function refers to all the globals of its library.
    return [*held.values(), *(p for p in others if type(p) is not dict or "__spec__" not in p)]


def _attributes(thing: object) -> dict[str, Any]:
    try:
        held = object.__getattribute__(thing, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return held if isinstance(held, dict) else {}


@functools.cache
def _layer_bookkeeping() -> frozenset[str]:
    return frozenset(vars(sys.modules["torch"].nn.Module()))


@functools.lru_cache(maxsize=4096)
def _all_names(code: CodeType) -> frozenset[str]:
    """Of attributes and imports as well as globals."""
    inner = (_all_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return frozenset(code.co_names).union(*inner)


@functools.lru_cache(maxsize=4096)
def _is_users(module: str) -> bool:
    """Whether a module is a notebook, a script or a file beside them, and was not installed."""
    package = module.partition(".")[0]
    if package in ("__main__", "nbviz"):
        return package == "__main__"
    file = _attributes(sys.modules.get(package)).get("__file__")
    file = file or _attributes(sys.modules.get(module)).get("__file__")
    if not isinstance(file, str):
        return package not in sys.stdlib_module_names
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not installed and not Path(file).is_relative_to(sysconfig.get_path("stdlib"))
