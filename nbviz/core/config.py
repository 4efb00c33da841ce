"""A run's settings as plain data, without secrets."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import json
import os
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from numbers import Integral, Real
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias

from nbviz.core.numbers import to_numpy
from nbviz.core.redaction import LEFT_OUT, redacted

Config: TypeAlias = dict[str, Any]

_DEEPEST, _MOST_ITEMS, _LONGEST_REPR = 12, 1_000, 200


def as_config(settings: object) -> Config:
    """A copy of a mapping, namespace or dataclass that survives a trip through JSON.

    >>> as_config({"net": (64, 64), "activation": float, "api_key": "abc"})
    {'net': [64, 64], 'activation': 'float', 'api_key': '(left out: may hold a secret)'}
    """
    if settings is None:
        return {}
    fields = _fields(settings)
    if fields is None and type(settings).__module__ != "builtins" and not callable(settings):
        fields = _attributes(settings)
    if fields is None and inspect.isclass(settings) and settings.__module__ != "builtins":
        fields = _attributes(settings)  # A class that only holds constants.
    if fields is None:
        raise TypeError(
            f"config must be a mapping, a namespace or a dataclass, not a "
            f'{type(settings).__name__}. Write config={{"learning_rate": 3e-4}}, or config=args.'
        )
    return redacted(_plain_mapping(fields, (id(settings),)))


def flattened(config: Mapping[str, Any], prefix: str = "") -> Config:
    """
    >>> flattened({"net": {"width": 64}, "seed": 0})
    {'net.width': 64, 'seed': 0}
    """
    flat: Config = {}
    for key, value in config.items():
        nested = isinstance(value, dict) and value
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def differences(old: Config, new: Config) -> list[str]:
    """What ``new`` sets otherwise than ``old``. A setting that it leaves out stays as it was.

    >>> differences({"lr": 0.1, "net": {"width": 64}}, {"net": {"width": 32}, "clip": 1})
    ['net.width was 64 and is 32', 'clip was not set and is 1']
    """
    before = flattened({key: value for key, value in old.items() if key in new})
    after = flattened(new)
    found = []
    for key in before | after:
        if LEFT_OUT in (before.get(key), after.get(key)):
            continue
        was, now = (json.dumps(side[key]) if key in side else "not set" for side in (before, after))
        if was != now and before.get(key, was) != after.get(key, now):
            found.append(f"{key} was {was:.60} and is {now:.60}")
    return found


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For another tool's file: a setting that holds none stays the object that it is."""
    plain = _plain_mapping(settings, ())
    safe = redacted(plain)
    kept = {name for name in safe.keys() & plain.keys() if _is_same(safe[name], plain[name])}
    return safe | {str(name): value for name, value in settings.items() if str(name) in kept}


def _is_same(first: object, second: object) -> bool:
    return json.dumps(first) == json.dumps(second)  # NaN equals itself here.


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """The entries of what is clearly a set of named settings."""
    if isinstance(value, Mapping):
        return value
    if inspect.isclass(value):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, SimpleNamespace) or type(value).__name__ == "Namespace":
        return dict(vars(value))
    # A named tuple, pydantic, ml_collections and RLlib, and wandb's config.
    for name in ("_asdict", "model_dump", "to_dict", "as_dict"):
        if callable(getattr(type(value), name, None)):
            with suppress(Exception):
                return dict(getattr(value, name)())
    return None


def _attributes(value: object) -> Config | None:
    names = [name for name in dir(value) if not name.startswith("_")]
    found = {name: inspect.getattr_static(value, name, None) for name in names}
    if not hasattr(value, "__dict__") or isinstance(value, os.PathLike):
        return None
    return {name: one for name, one in found.items() if not hasattr(type(one), "__get__")}


def _plain_mapping(fields: Mapping[Any, Any], parents: tuple[int, ...]) -> Config:
    plain: Config = {}
    for key in list(fields):
        try:
            value = fields[key]
        except Exception:  # OmegaConf raises on a setting that is still missing.
            value = None
        plain[str(key)] = _plain(value, parents)
    return plain


def _plain(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if id(value) in parents or len(parents) > _DEEPEST or isinstance(value, bytes | bytearray):
        return type(value).__name__
    parents = (*parents, id(value))
    if hasattr(type(value), "__array__") and not inspect.isclass(value):
        with suppress(Exception):
            array = to_numpy(value)
            small = array.size <= _MOST_ITEMS
            return _plain(array.tolist(), parents) if small else f"array of shape {array.shape}"
    if (fields := _fields(value)) is not None:
        return _plain_mapping(fields, parents)
    if isinstance(value, Sequence | Set):
        if len(value) > _MOST_ITEMS:
            return f"{type(value).__name__} of {len(value):,} items"
        items = [_plain(item, parents) for item in value]
        return sorted(items, key=repr) if isinstance(value, Set) else items
    return _described(value, parents)


def _described(value: Any, parents: tuple[int, ...]) -> str:
    """Text that is the same in every process, so with no address in it."""
    if inspect.isclass(value):
        return value.__name__
    if isinstance(value, functools.partial):
        return _call(_described(value.func, parents), value.args, value.keywords, parents)
    if inspect.isfunction(value):  # What tells linear_schedule(0.1) from linear_schedule(0.2).
        held = {}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):
                if isinstance(cell.cell_contents, Real):
                    held[name] = cell.cell_contents
        name = value.__qualname__.partition(".<locals>")[0] if held else value.__name__
        numbers = _numbers_in(value) if value.__name__ == "<lambda>" else []
        return _call(name, numbers, held, parents) if held or numbers else name
    with suppress(Exception):
        text = repr(value)
        if len(text) <= _LONGEST_REPR and " at 0x" not in text:
            return text
    return str(getattr(value, "__name__", type(value).__name__))


def _numbers_in(function: FunctionType) -> list[Any]:
    """Those written in it, and the globals that it names: all that tells two lambdas apart."""
    code = function.__code__
    named = (function.__globals__.get(name) for name in code.co_names)
    return [one for one in (*code.co_consts, *named) if isinstance(one, Real)]


def _call(name: str, args: Sequence[Any], named: Config, parents: tuple[int, ...]) -> str:
    parts = [repr(_plain(one, parents)) for one in args]
    parts += [f"{key}={one!r}" for key, one in _plain_mapping(named, parents).items()]
    return f"{name}({', '.join(parts)})"
