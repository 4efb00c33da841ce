"""What a copy holds in place of an object that keeps its state outside of its attributes."""

from __future__ import annotations

import copy
import csv
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn, TypeAlias

_Start: TypeAlias = Callable[[Any], Any]

LARGEST_DATABASE = 64 * 2**20
_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_VALUES = frozenset(
    {"builtins.bytearray", "array.array", "_io.StringIO", "_io.BytesIO", "pygame.surface.Surface"}
    | {"pygame.rect.Rect", "pygame.rect.FRect", "pygame.math.Vector2", "pygame.math.Vector3"}
)
_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
_CsvWriter = type(csv.writer(io.StringIO()))


def stand_in(thing: Any, start: _Start) -> Any:
    """The object itself, unless it is of a kind known here. ``start`` copies what it refers to."""
    kind = type(thing)
    name = f"{kind.__module__}.{kind.__name__}"
    if name in _VALUES:
        with suppress(ValueError, RuntimeError):  # It is closed.
            return copy.copy(thing)
    if kind is _CsvWriter:
        return csv.writer(Discarded())
    if name == "sqlite3.Connection":
        return _database(thing)
    if name == "sqlite3.Cursor":
        connection = start(thing.connection)
        return thing if connection is thing.connection else connection.cursor()
    if issubclass(kind, io.IOBase):
        return _file(thing) if is_users_file(thing) else thing
    if issubclass(kind, Iterator) and not callable(thing):
        return _iterator(thing, start)
    return thing


def is_users_file(file: Any) -> bool:
    """Whether it is open on a path, which the console and a pipe are not."""
    name = getattr(file, "name", None) if type(file) in _FILES else None
    is_named = isinstance(name, str | os.PathLike) and not str(name).startswith("<")
    return is_named and not file.closed


class Discarded(io.IOBase):
    """In place of a file that is open for writing."""

    name = os.devnull

    def write(self, data: Any) -> int:
        return len(data)

    def seek(self, *_: int) -> int:
        return 0


class Refused:
    """In place of an iterator that has no copy. The training would miss each item taken from it."""

    def __init__(self, thing: object) -> None:
        self._what = f"{thing!r:.80}"

    def __iter__(self) -> Refused:
        return self

    def __next__(self, *_: object) -> NoReturn:
        raise ValueError(
            f"nbviz plays copies of the env and the policy, and Python cannot copy {self._what}. "
            "Keep its place in a number, or make it anew in reset. To train with no evaluations, "
            "pass eval_episodes=0."
        )

    send = read = readline = __next__


def _file(file: Any) -> object:
    if file.writable():
        return Discarded()
    with suppress(OSError):  # A text file does not tell its place in the middle of a for loop.
        place = file.tell()
        own = open(file.name, file.mode, encoding=getattr(file, "encoding", None))  # noqa: PTH123, SIM115
        own.seek(place)
        return own
    return Refused(file)


def _iterator(iterator: Any, start: _Start) -> object:
    if type(iterator).__module__ not in ("builtins", "itertools", "_collections", "collections"):
        return Refused(iterator)
    try:
        with warnings.catch_warnings(action="ignore"):  # Python 3.12 deprecates this for itertools.
            make, arguments, *state = iterator.__reduce__()
    except TypeError:
        return Refused(iterator)
    new = make(*start(arguments))
    if state and state[0] is not None:
        new.__setstate__(start(state[0]))
    return new


def _database(connection: Any) -> object:
    """In memory, with what has yet to be committed. A large one is shared."""
    sqlite3 = sys.modules["sqlite3"]
    try:
        cursor = connection.cursor()
        cursor.row_factory = None
        [(size,)] = cursor.execute(_SIZE)
    except sqlite3.ProgrammingError:  # It is closed, or belongs to another thread.
        return connection
    if size > LARGEST_DATABASE:
        return connection
    own = sqlite3.connect(":memory:", check_same_thread=False)
    own.isolation_level = connection.isolation_level
    own.row_factory = connection.row_factory
    if size:
        image = bytearray(connection.serialize())
        image[18:20] = b"\x01\x01"  # Memory has no write-ahead log.
        own.deserialize(image)
    return own
