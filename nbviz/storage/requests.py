"""Requests to a run: empty files in its folder, so that they work from any process or machine."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, TypeAlias

Request: TypeAlias = Literal["stop", "pause"]
_BY_URGENCY: tuple[Request, ...] = ("stop", "pause")


def make(folder: Path, request: Request) -> None:
    _path_of(folder, request).touch()


def read(folder: Path) -> Request | None:
    return next((one for one in _BY_URGENCY if _path_of(folder, one).exists()), None)


def withdraw(folder: Path, *requests: Request) -> None:
    """By default all."""
    for request in requests or _BY_URGENCY:
        _path_of(folder, request).unlink(missing_ok=True)


def _path_of(folder: Path, request: Request) -> Path:
    return folder / f"nbviz-{request}"
