"""What a policy or a wrapper holds on to: through attributes, closures and named globals."""

from __future__ import annotations

import dis
import functools
import inspect
from contextlib import suppress
from types import CodeType
from typing import Any

import gymnasium as gym

_SEARCH_DEPTH = 4
_WIDEST_CONTAINER = 200


def reachable(*roots: Any) -> list[Any]:
    """The roots, and what lies a few levels below. Of an env, only its spaces are followed."""
    seen: dict[int, Any] = {}
    level = list(roots)
    for _ in range(_SEARCH_DEPTH + 1):
        fresh = {id(thing): thing for thing in level if id(thing) not in seen}
        seen |= fresh
        level = [part for thing in fresh.values() for part in _parts(thing)]
    return list(seen.values())


def closed_over(function: Any) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that is not yet assigned.
            values.append(cell.cell_contents)
    return values


@functools.lru_cache(maxsize=1024)
def global_names(code: CodeType) -> frozenset[str]:
    """Those of the functions and comprehensions inside it included."""
    own = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    inner = (global_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return frozenset(own).union(*inner)


def _parts(thing: Any) -> list[Any]:
    if inspect.isfunction(thing):
        named = [thing.__globals__.get(name) for name in global_names(thing.__code__)]
        return [*named, *closed_over(thing), *(thing.__defaults__ or ())]
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, gym.Env | gym.vector.VectorEnv):
        return [getattr(thing, name, None) for name in ("action_space", "single_action_space")]
    if isinstance(thing, gym.Space):
        return [thing.np_random, *_parts(getattr(thing, "spaces", None))]
    if isinstance(thing, list | tuple | dict):
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if len(items) <= _WIDEST_CONTAINER else []
    if inspect.ismodule(thing) or inspect.isclass(thing):
        return []
    return _parts(getattr(thing, "__dict__", None)) if hasattr(thing, "__dict__") else []
