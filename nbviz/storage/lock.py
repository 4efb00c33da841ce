"""One writer per folder. The system releases the lock when its process dies, however it dies."""

from __future__ import annotations

import os
import secrets
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from nbviz.core import checks
from nbviz.storage import files

LOCK_FILE = ".nbviz-lock"
"""Every version of nbviz takes the same system lock on this file, so they exclude each other."""

_PATIENCE = 0.3
"""Seconds. A reader may be holding the lock for a moment, to see whether the run is alive."""


class FolderLock:
    def __init__(self, folder: Path) -> None:
        path = folder / LOCK_FILE
        path.open("ab").close()  # A full or read-only disk is an error, not a lack of locks.
        self._path, self._file = path, path.stat()
        self._lock: BaseFileLock | None = None
        try:
            self._lock = _acquire(path)
        except Timeout:
            if _has_locks(folder):
                raise RuntimeError(
                    f"Another run is writing to {folder}, in this kernel or another process. End "
                    "it, or choose another directory. To look at it meanwhile, use nbviz.load or "
                    "follow."
                ) from None
        except (OSError, NotImplementedError):
            pass
        if self._lock is None:
            checks.warn(
                f"{folder} is on a file system with no locks. The run is kept, but nothing stops "
                "a second one from writing there."
            )

    def is_in_place(self) -> bool:
        """Whether the folder's path still leads to the folder that was locked."""
        try:
            return os.path.samestat(self._path.stat(), self._file)
        except FileNotFoundError:
            return False

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()


@contextmanager
def creating(folder: Path) -> Iterator[None]:
    """A lock beside a new folder, from before it appears until it has its own.

    It cannot appear locked, since Windows renames no folder that holds an open file.
    """
    lock = None
    with suppress(OSError, NotImplementedError):  # The folder's own lock will tell the user.
        lock = _acquire(beside(folder))
    try:
        yield
    finally:
        with suppress(OSError):
            if lock is not None:
                lock.release()
            beside(folder).unlink()


def beside(folder: Path) -> Path:
    place = folder.resolve()
    return place.parent / f".{place.name}{LOCK_FILE}"


def is_locked(folder: Path) -> bool | None:
    """Whether a writer is alive; ``None`` where the file system cannot tell."""
    return _is_held(beside(folder)) or _is_held(folder / LOCK_FILE)  # As a writer takes them.


def _is_held(path: Path) -> bool | None:
    """filelock would write to the folder."""
    try:
        with path.open("rb") as file:
            return not _can_lock(file.fileno())
    except FileNotFoundError:
        return False
    except OSError:
        return None


def _can_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)  # filelock holds the first byte.
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _acquire(path: Path) -> BaseFileLock:
    # A soft lock would outlive a killed run. Older versions of filelock lack the option.
    options = {"fallback_to_soft": False} if hasattr(FileLock, "fallback_to_soft") else {}
    # The writer's thread may take the lock, and the loop's thread releases it.
    lock = FileLock(path, timeout=_PATIENCE, thread_local=False, **options)  # type: ignore[arg-type]
    _locks.add(lock)
    lock.acquire()
    return lock


def _has_locks(folder: Path) -> bool:
    """Older versions of filelock report any failure as a held lock, so try an unused file."""
    unused = files.partial(folder / secrets.token_hex(8))
    try:
        _acquire(unused).release()
    except OSError as error:  # Such as a full disk, which says nothing about locks.
        return not isinstance(error, Timeout)
    finally:
        unused.unlink(missing_ok=True)
    return True


def _close_in_child() -> None:
    """A forked env worker shares the lock, and would hold it after its parent was killed.

    Recent versions of filelock have closed it by now. Older ones have no public way to do so:
    their ``release`` would unlock the parent too.
    """
    for lock in _locks:
        state = lock._context  # noqa: SLF001
        if lock.is_locked and state.lock_file_fd is not None:
            os.close(state.lock_file_fd)
            state.lock_file_fd = None


_locks: weakref.WeakSet[BaseFileLock] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_in_child)
