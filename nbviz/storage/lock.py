"""One writer per folder. The system releases the lock when its process dies, however it dies."""

from __future__ import annotations

import os
import secrets
import sys
import weakref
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


def is_locked(folder: Path) -> bool | None:
    """Whether a writer is alive; ``None`` where that is not known.

    filelock would write to the folder, and keep a second reader out.
    """
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        with (folder / LOCK_FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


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
