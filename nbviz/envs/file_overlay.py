"""The files that a copy of an env writes, kept in a temporary folder."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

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

    def for_reading(self, path: Any) -> Any:
        return path if isinstance(path, int) else self._places.get(_real(path), path)

    def for_writing(self, path: Any, *, keep: bool) -> Any:
        """``keep`` is whether the file's content so far matters."""
        if isinstance(path, int):
            return path
        real = _real(path)
        if _is_no_file(real) or real.startswith(tuple(self.temporary)):
            return path
        if real not in self._places:
            self._folder = self._folder or tempfile.mkdtemp(prefix="nbviz-")
            place = str(Path(self._folder, f"{len(self._places)}-{Path(real).name}"))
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
        place = files.for_writing(file, keep="w" not in mode)
    else:
        place = files.for_reading(file)
    return real(place, mode, *a, **k)


def _os_open(files: Overlay, real: _Function, path: Any, flags: int, *a: Any, **k: Any) -> Any:
    if not flags & _WRITING:
        return real(files.for_reading(path), flags, *a, **k)
    place = files.for_writing(path, keep=True)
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
    real(path, *a, **k)
    files.new_folders.append(_real(path))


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
    ("os", "rmdir"): lambda *_, **__: None,
    ("tempfile", "mkstemp"): _temporary,
    ("tempfile", "mkdtemp"): _temporary,
    ("tempfile", "NamedTemporaryFile"): _temporary,
    ("logging", "FileHandler.emit"): lambda *_, **__: None,
}
"""By module and name, what takes the overlay, the real function and its arguments."""
