"""The files that a copy of an env writes, kept in a temporary folder."""

from __future__ import annotations

import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from nbviz.envs.stand_ins import LARGEST_DATABASE, is_users_file

_Function: TypeAlias = Callable[..., Any]
_WRITING = os.O_WRONLY | os.O_RDWR


class Overlay:
    """The files that were written, in place of the real ones."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._places: dict[str, str] = {}
        self.new_folders: list[str] = []
        self.temporary: list[str] = []
        """What ``tempfile`` has made for the env. A simulator may read it, so it is real."""

    @property
    def is_used(self) -> bool:
        return bool(self._places)

    def for_reading(self, path: Any) -> Any:
        return path if isinstance(path, int) else self._places.get(_real(path), path)

    def for_writing(self, path: Any, *, keep: bool) -> Any:
        """``keep`` is whether the file's content so far matters."""
        if isinstance(path, int):
            return path
        real = _real(path)
        is_own = self._folder is not None and real.startswith(self._folder)
        if is_own or _is_no_file(real) or real.startswith(tuple(self.temporary)):
            return path
        if real not in self._places:
            self._folder = self._folder or _real(tempfile.mkdtemp(prefix="nbviz-"))
            place = str(Path(self._folder, *Path(real).parts[1:]))
            Path(place).parent.mkdir(parents=True, exist_ok=True)
            self._places[real] = place
            if keep and Path(real).is_file():
                shutil.copyfile(real, place)
        return self._places[real]

    def remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        for folder in reversed(self.new_folders):
            with suppress(OSError):  # The training has put files of its own there.
                Path(folder).rmdir()


def _real(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


def _is_no_file(path: str) -> bool:
    return Path(path).exists() and not Path(path).is_file()


def _open(files: Overlay, real: _Function, file: Any, mode: str = "r", *a: Any, **k: Any) -> Any:
    if set(mode) & set("wax+"):
        place = files.for_writing(file, keep=not set(mode) & set("wx"))
    else:
        place = files.for_reading(file)
    return real(place, mode, *a, **k)


def _os_open(files: Overlay, real: _Function, path: Any, flags: int, *a: Any, **k: Any) -> Any:
    if not flags & _WRITING:
        return real(files.for_reading(path), flags, *a, **k)
    place = files.for_writing(path, keep=not flags & os.O_EXCL)
    return real(place, flags, *a, **k)


def _read(files: Overlay, real: _Function, path: Any, *a: Any, **k: Any) -> Any:
    return real(files.for_reading(path), *a, **k)


def _change(files: Overlay, real: _Function, path: Any, *a: Any, **k: Any) -> Any:
    return real(files.for_writing(path, keep=True), *a, **k)


def _remove(files: Overlay, real: _Function, path: Any, **k: Any) -> None:
    if k.get("dir_fd") is None:
        real(files.for_writing(path, keep=True))


def _rename(files: Overlay, real: _Function, source: Any, target: Any, **_: Any) -> None:
    if not Path(_real(source)).is_dir():
        shutil.move(files.for_writing(source, keep=True), files.for_writing(target, keep=False))


def _temporary(files: Overlay, real: _Function, *a: Any, **k: Any) -> Any:
    made = real(*a, **k)
    name = made[1] if isinstance(made, tuple) else getattr(made, "name", made)
    files.temporary.append(_real(name))
    return made


def _mkdir(files: Overlay, real: _Function, path: Any, *a: Any, **k: Any) -> None:
    """A copy repeats the names that the training has used since."""
    if not Path(_real(path)).is_dir():
        real(path, *a, **k)
        files.new_folders.append(_real(path))


def _torch_save(files: Overlay, real: _Function, obj: object, f: Any, *a: Any, **k: Any) -> None:
    is_path = isinstance(f, str | os.PathLike)
    real(obj, files.for_writing(f, keep=False) if is_path else f, *a, **k)


def _connect(files: Overlay, real: _Function, database: Any, *a: Any, **k: Any) -> Any:
    """SQLite does not say whether it will write. A large database is opened for reading alone."""
    if database in ("", ":memory:") or k.get("uri"):
        return real(database, *a, **k)
    path = Path(_real(database))
    if path.is_file() and path.stat().st_size > LARGEST_DATABASE:
        return real(f"{path.as_uri()}?mode=ro", *a, **k | {"uri": True})
    files.for_writing(f"{path}-wal", keep=True)
    return real(files.for_writing(path, keep=True), *a, **k)


def _unless_to_file(_: Overlay, real: _Function, *a: Any, **k: Any) -> Any:
    """A handler's file is open already, and a logger would keep a copy's handler for good."""
    handler = next(one for one in (*a, *k.values()) if isinstance(one, logging.Handler))
    if isinstance(handler, logging.FileHandler) or is_users_file(getattr(handler, "stream", None)):
        return None
    return real(*a, **k)


def _skip(*_: object, **__: object) -> None:
    return None


DETOURS: dict[tuple[str, str], _Function] = {
    ("builtins", "open"): _open,
    ("io", "open"): _open,
    # These two took their ``open`` when they were imported.
    ("IPython.core.interactiveshell", "io_open"): _open,
    ("numpy.lib._datasource", "open"): _open,
    ("os", "open"): _os_open,
    ("os", "stat"): _read,
    ("os", "chmod"): _change,
    ("os", "utime"): _change,
    ("os", "remove"): _remove,
    ("os", "unlink"): _remove,
    ("os", "rename"): _rename,
    ("os", "replace"): _rename,
    ("os", "mkdir"): _mkdir,
    ("os", "rmdir"): _skip,
    ("tempfile", "mkstemp"): _temporary,
    ("tempfile", "mkdtemp"): _temporary,
    ("tempfile", "NamedTemporaryFile"): _temporary,
    ("logging", "Handler.handle"): _unless_to_file,
    ("logging", "Logger.addHandler"): _unless_to_file,
    # Compiled code opens these files.
    ("torch", "save"): _torch_save,
    ("cv2", "imwrite"): _change,
    ("cv2", "imread"): _read,
    ("sqlite3", "connect"): _connect,
    # Another thread writes these.
    ("tensorboard.summary.writer.event_file_writer", "EventFileWriter.add_event"): _skip,
    ("tensorboardX.event_file_writer", "EventFileWriter.add_event"): _skip,
}
"""By module and name, what takes the overlay, the real function and its arguments."""
