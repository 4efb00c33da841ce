"""Argument checks and warnings that say what was found and what to do."""

from __future__ import annotations

import importlib
import inspect
import math
import os
import re
import traceback
import warnings
from collections.abc import Collection
from numbers import Real
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

_PACKAGE = Path(__file__).parents[1]


def count(name: str, value: object, *, least: int = 1) -> int:
    """``value`` as a whole number. ``1e5`` will do."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    number: Any = value
    if not math.isfinite(number) or number != int(number) or number < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(number)


def optional_count(name: str, value: object, *, least: int = 1) -> int | None:
    return None if value is None else count(name, value, least=least)


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not float(value) > 0:
        raise ValueError(f"{name} must be above 0, not {value!r}.")
    return float(value)


def choice(name: str, value: object, options: Collection[Any]) -> None:
    if not any(
        value is option or (isinstance(value, str) and value == option) for option in options
    ):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def as_path(name: str, value: object) -> Path:
    """An absolute path, so that a later change of the working directory does not move it."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r:.60}.")
    if not os.fspath(value):
        raise ValueError(f'{name} is empty. Name a place, such as "runs/first".')
    if is_url(value):  # Path would make a local folder named "s3:" of it.
        raise ValueError(f"{name} is a URL, and nbviz needs a path on this machine or on a mount.")
    return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (pathlib's raises on "~x")


def is_url(value: object) -> bool:
    """``Path("s3://bucket")`` has lost a slash. A single letter is a drive."""
    return re.match(r"[A-Za-z][\w+.-]+(:/|::\w+://)", str(value)) is not None


def not_a_class(role: str, value: object) -> None:
    if isinstance(value, type):
        name = value.__name__
        raise TypeError(f"{role} is the class {name}, not an instance of it. Write {name}(...).")


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say in one line how to get it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        cure = f'In the nbviz folder, run: pip install ".[{extra}]"'
        raise ModuleNotFoundError(f"This needs {package}. {cure}", name=error.name) from None


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in nbviz the cause lies."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame and (
        _PACKAGE in Path(frame.f_code.co_filename).parents
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def warn_failed(what: str, error: BaseException) -> None:
    """Report, with its traceback, a failure that must not end the run."""
    trace = "".join(traceback.format_exception(error))
    warn(f"{what} failed, and nbviz goes on without it.\n{trace}")
