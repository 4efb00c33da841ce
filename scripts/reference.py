"""Write docs/reference.md from the public names' signatures and docstrings."""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
MODULES = ["", ".plot", ".log", ".save", ".limit", ".agents", ".teach"]
MODULES += [".integrations.sb3", ".integrations.ray", ".integrations.lightning"]
MODULES += [".integrations.transformers"]
RESULTS = {"AgentContext", "Checkpoint", "Comparison", "Episode", "Evaluation", "History", "Job"}
"""nbviz makes these, so their constructors are no part of the promise."""
HEAD = """# Reference

Every public name. Anything that is not here, or starts with an underscore, may change. This page
is made from the docstrings by `python scripts/reference.py`. The commands have [their own](cli.md).
"""


def signature(thing: Any, *, bound: bool = False) -> str:
    parameters = list(inspect.signature(thing).parameters.values())[bound:]
    public = [one.replace(annotation=one.empty) for one in parameters if one.name[0] != "_"]
    return str(inspect.Signature(public))


def markdown(docstring: str) -> str:
    """Examples are left to the manual, and the entries under Args and Attributes become a list."""
    text = re.sub(r"^>>> .*(\n.+)*\n*", "", docstring, flags=re.MULTILINE)
    text = re.sub(r":\w+:(`[^`]+`)", r"\1", text).replace("``", "`")
    text = re.sub(r"^Args:\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^(Attributes:)\n", r"\1\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\*{0,2}\w[\w, ]*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^        ", "  ", text, flags=re.MULTILINE).strip()


def members(kind: type) -> Iterator[str]:
    """What the class itself adds, and has a docstring for. A result has its base's too."""
    inherited = vars(kind.__base__) if kind.__name__ in RESULTS else {}
    for name, member in {**inherited, **vars(kind)}.items():
        if name[0] != "_" and isinstance(member, FunctionType | property | cached_property):
            call = signature(member, bound=True) if callable(member) else ""
            if member.__doc__:
                words = markdown(inspect.getdoc(member)).replace("\n- ", " ").split()
                yield f"- `.{name}{call}`: {' '.join(words)}"


def entry(name: str, thing: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if isinstance(thing, type) and issubclass(thing, Enum):
        yield ", ".join(f"`{flag}`" for flag in thing.__members__)
    elif name not in RESULTS:
        yield f"```text\n{name}{signature(thing)}\n```"
    yield markdown(inspect.getdoc(thing))
    if isinstance(thing, type) and (listed := "\n".join(members(thing))):
        yield f"Members:\n\n{listed}"


def page() -> str:
    parts = [HEAD.strip()]
    for suffix in MODULES:
        module = importlib.import_module(f"nbviz{suffix}")
        parts.append(f"## `{module.__name__}`")
        for name in module.__all__:
            if not inspect.ismodule(thing := getattr(module, name)):
                parts += entry(name, thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
