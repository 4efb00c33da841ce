"""Writes that a kill or a full disk cannot leave half done."""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".nbviz-partial"
"""Ends the name of whatever is still being written."""
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def partial(path: Path) -> Path:
    return path.with_name(f".{path.name}{PARTIAL}")


def replace(path: Path, data: bytes, *, durable: bool = False, draft: Path | None = None) -> None:
    """Give ``path`` this content, or leave it as it was. ``durable`` outlasts a power cut."""
    with replacing(path, durable=durable, draft=draft) as file:
        file.write(data)


@contextmanager
def replacing(
    path: Path, *, durable: bool = False, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """``replace``, for content that is written piece by piece."""
    draft = draft or partial(path)
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        move(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def move(source: Path, target: Path) -> Path:
    """Rename over ``target``. Windows refuses that while a reader has it open, so this waits."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return source.replace(target)
        time.sleep(pause)
    return source.replace(target)


def append(path: Path, data: bytes) -> None:
    """Add all of ``data``, or none of it. A file that has been deleted is not made again."""
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            with suppress(OSError):
                file.truncate(size)
            raise


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def entries(folder: Path) -> list[Path]:
    """What a folder holds, by name; nothing if there is no such folder."""
    return sorted(folder.iterdir()) if folder.is_dir() else []


class NewLines:
    """Keeps its place in files that grow. A line counts once it has its end."""

    def __init__(self) -> None:
        self._places: dict[Path, int] = {}

    def of(self, path: Path) -> Iterator[bytes]:
        if not path.is_file():
            return
        with path.open("rb") as file:
            file.seek(self._places.setdefault(path, 0))
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._places[path] += len(line)
                yield line
