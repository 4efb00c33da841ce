"""The score that an env keeps for itself, in place of the sum of its rewards."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from nbviz.core.numbers import to_scalar

ReturnReader: TypeAlias = "str | Callable[[dict[str, Any]], Any]"
"""A key of an episode's last ``info``, or a function of that ``info``."""


def check_return_reader(reader: object) -> None:
    if not (reader is None or isinstance(reader, str) or callable(reader)):
        raise TypeError(
            f"episode_return must be a key of info or a function of it, not {reader!r}."
        )


def read_return(reader: ReturnReader, info: Mapping[str, Any]) -> float:
    """The score that an env keeps for itself."""
    if isinstance(reader, str) and reader not in info:
        raise KeyError(
            f"episode_return={reader!r} is not in the episode's last info, which has {list(info)}. "
            "Pass one of those, or a function of info."
        )
    score = info[reader] if isinstance(reader, str) else reader(dict(info))
    return to_scalar("The episode's return", score)
