"""Print the public interface of the nbviz that Python imports, as JSON.

At each release, save it for tests/core/test_released.py, which holds every later version to it:

    python scripts/interface.py > tests/core/released/VERSION.json
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import json
import re
import runpy
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias
from unittest import mock

Entry: TypeAlias = dict[str, Any]

REFERENCE = runpy.run_path(str(Path(__file__).with_name("reference.py")))
SPECIAL_METHODS = {"__call__", "__enter__", "__exit__", "__iter__", "__len__"}


def signature(function: Callable[..., object], *, bound: bool = False) -> Entry:
    """Each parameter as its name, its kind, and the ``repr`` of its default or ``None``."""
    parameters = list(inspect.signature(function).parameters.values())[bound:]
    return {
        "parameters": [
            [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
            for one in parameters
            if not one.name.startswith("_")
        ]
    }


def members(kind: type) -> Iterator[tuple[str, Entry]]:
    """What the class and its bases in nbviz define and document."""
    if issubclass(kind, Enum):
        yield from ((name, {"value": flag.value}) for name, flag in kind.__members__.items())
        return
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("nbviz"):
            continue
        section = (inspect.getdoc(base) or "").partition("Attributes:\n")[2].partition("\n\n")[0]
        for names in re.findall(r"^    (\w[\w, ]*):", section, flags=re.MULTILINE):
            yield from ((name, {}) for name in names.split(", ") if has_attribute(kind, name))
        for name, member in vars(base).items():
            if name in SPECIAL_METHODS:
                yield name, {}
            elif name.startswith("_"):
                continue
            elif isinstance(member, Enum):
                yield name, {"value": member.value}
            elif inspect.isfunction(member) and inspect.getdoc(member):
                yield name, signature(member, bound=True)
            elif inspect.isdatadescriptor(member) or inspect.ismethoddescriptor(member):
                yield from [(name, {})] if member.__doc__ else []


def has_attribute(kind: type, name: str) -> bool:
    """Whether the code has it, so that a docstring alone does not keep a name alive."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("nbviz")]
    return hasattr(kind, name) or any(
        name in inspect.get_annotations(base)
        or re.search(rf"self\.{name}\b", inspect.getsource(base))
        for base in bases
    )


def names() -> Iterator[tuple[str, Entry]]:
    for suffix in REFERENCE["MODULES"]:
        module = importlib.import_module(f"nbviz{suffix}")
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            is_enum = isinstance(thing, type) and issubclass(thing, Enum)
            called = callable(thing) and not is_enum and name not in REFERENCE["RESULTS"]
            yield path, signature(thing) if called else {}
            if isinstance(thing, type):
                yield from ((f"{path}.{member}", entry) for member, entry in members(thing))


def arguments(parser: argparse.ArgumentParser, command: str) -> Iterator[tuple[str, Entry]]:
    """A flag goes by each of its spellings, and a positional argument by its position."""
    yield command, {}
    position = 0
    for action in parser._actions:  # noqa: SLF001 - argparse has no public list of them.
        if action.nargs == argparse.PARSER:
            for name, subcommand in action.choices.items():
                yield from arguments(subcommand, f"{command} {name}")
            continue
        position += not action.option_strings
        entry = {
            "action": type(action).__name__,
            "nargs": action.nargs,
            "required": action.required,
            "default": None if action.default is None else str(action.default),
            "choices": action.choices and list(action.choices),
        }
        for spelling in action.option_strings or [f"<argument {position}>"]:
            yield f"{command} {spelling}", entry


def commands() -> Iterator[tuple[str, Entry]]:
    """``main`` makes its parser and parses in one go, so it is stopped between the two."""
    main = importlib.import_module("nbviz.cli").main
    with mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    ) as parse:
        try:
            main([])
        except SystemExit:
            parser = parse.call_args.args[0]
    return arguments(parser, "nbviz")


def interface() -> dict[str, Entry]:
    return dict([*names(), *commands()])


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in interface().items()]
    print("{", ",\n".join(lines), "}", sep="\n")
