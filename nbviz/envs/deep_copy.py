"""``copy.deepcopy``, mended for what envs hold: functions, modules, locks and pygame's objects."""

from __future__ import annotations

import copy
import functools
import pickle
import threading
from collections.abc import Collection, Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from nbviz.envs.references import closed_over, global_names

T = TypeVar("T")

_NEW_LOCK = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


class Survey(pickle.Pickler):
    """Walks an object as ``deepcopy`` would, without building anything.

    A failed ``deepcopy`` leaves half-built objects, whose finalisers print errors or free what the
    original still uses. So what cannot be copied is found here first.

    Attributes:
        bytes: Roughly what a copy takes.
    """

    def __init__(self, memo: dict[int, Any]) -> None:
        super().__init__(self, protocol=5, buffer_callback=lambda data: self.write(data.raw()))
        self._known = memo
        self.functions: dict[int, FunctionType] = {}
        self.bytes = 0

    def write(self, data: Any) -> None:
        self.bytes += len(data)

    def persistent_id(self, thing: Any) -> int | None:
        kind = type(thing)
        if kind is FunctionType:
            self.functions[id(thing)] = thing
        elif kind in _NEW_LOCK:
            self._known.setdefault(id(thing), _NEW_LOCK[kind]())
        elif isinstance(thing, ModuleType):
            self._known[id(thing)] = thing
        elif kind.__name__ == "Clock" and kind.__module__.startswith("pygame"):
            self._known[id(thing)] = None  # Envs make a new one when they find none.
        elif kind.__name__ == "UninitializedBuffer":  # torch refuses to copy a lazy module's.
            self._known.setdefault(id(thing), kind(device=thing.device, dtype=thing.dtype))
        elif id(thing) in self._known or isinstance(thing, type):
            pass
        elif hasattr(kind, "__deepcopy__"):
            size = getattr(thing, "nbytes", 0)
            self.bytes += size if isinstance(size, int) else 0
        else:
            return None
        return 0

    def reducer_override(self, thing: object) -> Any:
        if type(thing) is MethodType:  # pickle would look it up by name, and deepcopy does not.
            return tuple, ((thing.__func__, thing.__self__),)
        return NotImplemented


def obstacle(value: object, memo: dict[int, Any]) -> str | None:
    """Why this cannot be copied, if it cannot."""
    try:
        Survey(dict(memo)).dump(value)
    except Exception as error:  # An object's own __reduce__ may refuse in any way.
        return str(error)
    return None


def deep_copy(value: T, memo: dict[int, Any], envs: Collection[object]) -> T:
    """A function is shared, unless it holds one of ``envs``: then its copy holds the env's copy."""
    survey = Survey(memo)
    survey.dump(value)
    own = set(map(id, envs))
    rebuilt: list[FunctionType] = []
    for function in survey.functions.values():
        _rebuild(function, own, memo, rebuilt)
    copied = copy.deepcopy(value, memo)
    for new in rebuilt:

        def turned(held: object) -> Any:
            return copy.deepcopy(held, memo) if _holds(held, own, set()) else held

        for cell in new.__closure__ or ():
            cell.cell_contents = turned(cell.cell_contents)
        names = global_names(new.__code__) & new.__globals__.keys()
        new.__globals__.update({name: turned(new.__globals__[name]) for name in names})
        new.__defaults__ = turned(new.__defaults__)
        new.__kwdefaults__ = turned(new.__kwdefaults__)
    return copied


def _rebuild(old: object, own: set[int], memo: dict[int, Any], rebuilt: list[FunctionType]) -> None:
    if id(old) in memo or not _holds(old, own, set()):
        return
    if type(old) is FunctionType:
        cells = tuple(map(CellType, closed_over(old)))
        new = FunctionType(old.__code__, dict(old.__globals__), None, old.__defaults__, cells)
        new.__kwdefaults__ = old.__kwdefaults__
        memo[id(old)] = new
        rebuilt.append(new)
    for part in _parts(old):
        if type(part) is FunctionType:
            _rebuild(part, own, memo, rebuilt)


def _holds(thing: object, own: set[int], seen: set[int], depth: int = 4) -> bool:
    if id(thing) in own:
        return True
    if not depth or id(thing) in seen:
        return False
    seen.add(id(thing))
    return any(_holds(part, own, seen, depth - 1) for part in _parts(thing))


def _parts(thing: Any) -> Iterator[Any]:
    """Other objects are not followed: a function that reads an agent must not copy the agent."""
    if type(thing) is FunctionType:
        yield from (thing.__globals__.get(name) for name in global_names(thing.__code__))
        yield from (*closed_over(thing), thing.__defaults__, thing.__kwdefaults__)
    elif type(thing) is MethodType:
        yield thing.__self__
    elif isinstance(thing, functools.partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif type(thing) in (list, tuple, dict) and len(thing) <= 200:
        yield from thing.values() if type(thing) is dict else thing
