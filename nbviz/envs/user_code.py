"""Telling the user's own code from installed code, and twins of the user's classes."""

from __future__ import annotations

import copy
import copyreg
import dataclasses
import dis
import functools
import sys
import sysconfig
from abc import ABCMeta
from itertools import pairwise
from pathlib import Path
from types import CodeType
from typing import Any


class Twin(ABCMeta):
    """A subclass that stands in for a user's class, with attributes and methods of its own.

    Its bases are the original and the twins of the original's bases, so ``super()`` finds twins.
    """

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, original(cls))


def original(kind: type) -> type:
    return kind.__bases__[0] if isinstance(kind, Twin) else kind


def may_have_twin(kind: type) -> bool:
    """Keys, such as a frozen dataclass of coordinates, must stay equal to those made elsewhere."""
    if type(kind) not in (type, ABCMeta, Twin) or issubclass(kind, BaseException):
        return False
    acts = any(name in vars(base) for base in kind.__mro__ for name in ("__call__", "act", "step"))
    return is_users(getattr(kind, "__module__", "builtins")) and (
        acts or kind.__eq__ is object.__eq__ or is_open_record(kind)
    )


def is_open_record(kind: type) -> bool:
    """A dataclass that is not frozen. Agents are written so, as values are."""
    return dataclasses.is_dataclass(kind) and kind.__hash__ is None


def equal_records(one: object, other: object) -> Any:
    """A dataclass's own ``__eq__`` would tell its twin's objects from the original's."""
    return original(type(one)).__eq__(_as_original(one), _as_original(other))  # type: ignore[call-arg]


def _as_original(record: Any) -> object:
    if not isinstance(type(record), Twin):
        return record
    plain = copy.copy(record)
    plain.__class__ = original(type(record))
    return plain


def twin_super(kind: type, instance: object) -> Any:
    """``super(Net, self)``, where ``Net`` is a twin: it must skip the original's method too."""
    return super(original(kind), instance)


@functools.lru_cache(maxsize=4096)
def for_twins(code: CodeType) -> CodeType:
    """The same code, which calls ``twin_super`` if it gives ``super`` arguments."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "PUSH_NULL"]
    after = (then for first, then in pairwise(steps) if first.argval == "super")
    if not any(step.opname.startswith("LOAD") and step.argval != "__class__" for step in after):
        return code
    names = (twin_super.__name__ if name == "super" else name for name in code.co_names)
    return code.replace(co_names=tuple(names))


@functools.lru_cache(maxsize=4096)
def globals_of(code: CodeType) -> tuple[str, ...]:
    """The globals that a function and the functions inside it use."""
    own = tuple(step.argval for step in dis.get_instructions(code) if "GLOBAL" in step.opname)
    return sum((globals_of(part) for part in code.co_consts if isinstance(part, CodeType)), own)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """The same with the attributes that they name, and what they import."""
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return sum(inner, code.co_names)


@functools.lru_cache(maxsize=4096)
def is_users(module: str | None) -> bool:
    """Whether a module is a notebook, a script or a file beside them, and was not installed."""
    package = str(module).partition(".")[0]
    if package in ("__main__", "nbviz"):
        return package == "__main__"
    file = _file_of(package) or _file_of(str(module))
    if file is None:
        return package not in sys.stdlib_module_names
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not installed and not Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


def _itself(kind: type) -> Any:
    return kind


# An env that pickles itself, as for a tree search, names the original class.
copyreg.pickle(Twin, lambda twin: (_itself, (original(twin),)))
