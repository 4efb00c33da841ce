"""Copies of the places where code keeps state: classes, closures and a module's globals."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from nbviz.envs.user_code import (
    Twin,
    equal_records,
    for_twins,
    globals_of,
    is_open_record,
    is_users,
    may_have_twin,
    names_in,
    original,
    twin_super,
)

_METHODS = (FunctionType, staticmethod, classmethod, property)


class Scopes:
    """The part of a ``Copier`` that copies code. The arguments are that copier's.

    Attributes:
        originals: The globals, cells and classes that were copied, by ``id``.
    """

    def __init__(
        self,
        memo: dict[int, Any],
        start: Callable[[Any], Any],
        later: Callable[[Callable[[], object]], None],
        finish: Callable[[], None],
    ) -> None:
        self.originals: dict[int, Any] = {}
        self._memo = memo
        self._start = start
        self._later = later
        self._finish = finish
        self._names: dict[str, None] = {}
        self._modules: list[dict[str, Any]] = []
        self._bound: set[tuple[int, str]] = set()

    def twin(self, kind: type) -> type:
        if id(kind) in self.originals or not may_have_twin(kind):
            known: type = self._memo.get(id(kind), kind)
            return known
        self.originals[id(kind)] = kind
        inherited = kind.__bases__[1:] if isinstance(kind, Twin) else kind.__bases__
        twins = [twin for twin in map(self.twin, inherited) if isinstance(twin, Twin)]
        if id(kind) not in self._memo:
            about = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
            bases = (original(kind), *twins)
            self._memo[id(kind)] = Twin(kind.__name__, bases, about | {"__slots__": ()})
        twin: type = self._memo[id(kind)]
        self._later(functools.partial(self._fill_class, twin, kind))
        return twin

    def _fill_class(self, twin: type, kind: type) -> None:
        for name, value in list(vars(kind).items()):
            is_data = not (
                name.startswith(("__", "_abc_")) or isinstance(value, MemberDescriptorType)
            )
            if name != "__new__" and (is_data or isinstance(value, _METHODS)):
                setattr(twin, name, self._start(value))
        if hasattr(kind, "__del__"):  # A copy's end would free what the original still uses.
            twin.__del__ = lambda _: None  # type: ignore[attr-defined]
        if is_open_record(kind):
            twin.__eq__ = equal_records  # type: ignore[method-assign, assignment]

    def function(self, function: Any) -> Any:
        if (eager := vars(function).get("_torchdynamo_orig_callable")) is not None:
            return self._start(eager)  # A compiled one would be compiled again for each copy.
        code, scope = function.__code__, function.__globals__
        if is_users(scope.get("__name__", "__main__")):
            self._later(functools.partial(self._bind_all, scope, code))
            code, scope = for_twins(code), self._scope(scope)
        elif not function.__closure__:
            return function
        variables = zip(code.co_freevars, function.__closure__ or (), strict=True)
        cells = tuple(cell if name == "__class__" else self._cell(cell) for name, cell in variables)
        new = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        new.__kwdefaults__ = function.__kwdefaults__
        new.__qualname__ = function.__qualname__

        def fill() -> None:
            new.__defaults__ = self._start(function.__defaults__)
            new.__kwdefaults__ = self._start(function.__kwdefaults__)
            vars(new).update(self._start(vars(function)))

        self._later(fill)
        return new

    def _cell(self, cell: CellType) -> CellType:
        new: CellType = self._memo.setdefault(id(cell), CellType())
        if id(cell) not in self.originals:
            self.originals[id(cell)] = cell
            with suppress(ValueError):  # A variable that is not yet assigned.
                new.cell_contents = held = cell.cell_contents
                self._later(lambda: setattr(new, "cell_contents", self._start(held)))
        return new

    def _scope(self, scope: dict[str, Any]) -> dict[str, Any]:
        """A module's globals. Only those that copied code names are copied."""
        self.originals[id(scope)] = scope
        if id(scope) not in self._memo:
            own_builtins = vars(builtins) | {"__import__": self._import}
            self._memo[id(scope)] = scope | {"__builtins__": own_builtins, "twin_super": twin_super}
        copied: dict[str, Any] = self._memo[id(scope)]
        return copied

    def _bind(self, scope: dict[str, Any], name: str) -> None:
        if name in scope and (id(scope), name) not in self._bound and name != "__builtins__":
            self._bound.add((id(scope), name))
            self._scope(scope)[name] = self._start(scope[name])

    def _bind_all(self, scope: dict[str, Any], code: CodeType) -> None:
        """Any name may also be an attribute of a user's module, as in ``helpers.rng``."""
        for name in globals_of(code):
            self._bind(scope, name)
        for name in names_in(code):
            if name not in self._names:
                self._names[name] = None
                for module in list(self._modules):
                    self._bind(module, name)

    def module(self, module: ModuleType) -> object:
        if not is_users(vars(module).get("__name__")):
            return module
        source = vars(module)["_source"] if isinstance(module, _Module) else module
        new = self._memo[id(module)] = _Module(source, self._scope(_globals_of(module)))
        self._modules.append(_globals_of(module))
        for name in list(self._names):
            self._bind(_globals_of(module), name)
        return new

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        module = self._start(builtins.__import__(*args, **kwargs))
        self._finish()
        return module


class _Module(ModuleType):
    """A user's module, seen through the copy of its globals."""

    def __init__(self, source: ModuleType, scope: dict[str, Any]) -> None:
        super().__init__(source.__name__)
        vars(self).update(_source=source, _scope=scope)

    def __getattr__(self, name: str) -> Any:
        return self._scope[name] if name in self._scope else getattr(self._source, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._scope[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _Module, (self._source, {})


def _globals_of(module: ModuleType) -> dict[str, Any]:
    return vars(module)["_scope"] if isinstance(module, _Module) else vars(module)
