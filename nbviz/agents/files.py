"""An agent's file: written whole or not at all, and checked before anything is taken from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

FilePath: TypeAlias = str | PathLike[str]


def write(path: FilePath, dump: Callable[[BinaryIO], object]) -> None:
    """An interrupt or a full disk leaves the file that was there."""
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    try:
        with partial.open("wb") as file:
            dump(file)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read(path: FilePath, kind: str, parse: Callable[[BinaryIO], Any]) -> dict[str, Any]:
    """What an agent of this ``kind`` saved."""
    refusal = f"{path} was not written by {kind}.save, or it is damaged. Pass a file that was."
    with Path(path).expanduser().open("rb") as file:
        try:
            saved = dict(parse(file))
            writer = str(saved["agent"])
        except Exception as error:  # numpy and torch fail on a stranger's file in many ways.
            raise ValueError(refusal) from error
    if writer != kind:
        raise ValueError(f"{path} holds a {writer}, not a {kind}. Load it into agents.{writer}.")
    return saved


def check_shapes(path: FilePath, saved: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    for name in (*own, *saved):
        found, needed = (tuple(d[name].shape) if name in d else None for d in (saved, own))
        if found != needed:
            raise ValueError(
                f"{path} does not fit this agent: the shape of {name} is {found} there and "
                f"{needed} here. Make the agent with the env and arguments that it was saved with."
            )
