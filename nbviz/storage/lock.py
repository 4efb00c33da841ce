"""One writer to a folder. The system lifts the lock when its process dies, however it dies."""

from __future__ import annotations

import os
import sys
import weakref
from pathlib import Path

from nbviz.core import checks

LOCK_FILE = ".nbviz-lock"


class Lock:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / LOCK_FILE).open("ab", buffering=0)
        _held.add(self)
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            self.release()
            raise RuntimeError(
                f"Another run is writing to {folder}, in this kernel or another process. End it, "
                "or choose another directory. To look at it meanwhile, use nbviz.load or follow."
            ) from None
        except OSError as error:
            checks.warn(
                f"{folder} is on a file system with no locks ({error.strerror}). The run is kept, "
                "but nothing stops a second one from writing there."
            )

    def release(self) -> None:
        self._file.close()


def _let_go_in_child() -> None:
    """A forked env worker shares the lock, and would hold it after its parent was killed."""
    for lock in _held:
        lock.release()


_held: weakref.WeakSet[Lock] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)
