"""Whether a run takes reports: not before it begins, and not after it has ended."""

from __future__ import annotations

import mmap

from nbviz.core import checks
from nbviz.run.open_runs import IN_CHILD


class Phase:
    def __init__(self) -> None:
        self.has_begun = False
        self.is_open = False
        self._opens_when_used = False
        self._child_use: mmap.mmap | None = None
        """One byte that forked children share with their parent, whose user sees its warnings."""

    def open(self) -> None:
        self.has_begun = True
        self.is_open = True
        self._child_use = mmap.mmap(-1, 1)

    def close(self) -> None:
        self.is_open = False

    def detach(self, *, finished: bool) -> None:
        """In another process than the run's own. It is closed, so that its first use is seen."""
        self.has_begun = True
        self.is_open = False
        self._opens_when_used = not finished

    def check_open(self) -> None:
        if self.is_open:
            return
        if self._opens_when_used:
            self._open_in_child()
        elif self.has_begun:
            raise RuntimeError(
                "This run has ended: its history and figure remain, but it takes no more. "
                "Start a new one with `with nbviz.Run(...) as run:`, and watch the env again."
            )
        else:
            raise RuntimeError(
                "This run has not begun. Use `with nbviz.Run(...) as run:`, or run.start()."
            )

    def warn_of_use_in_child(self) -> None:
        if self._child_use is not None and self._child_use[0]:
            checks.warn(IN_CHILD)

    def _open_in_child(self) -> None:
        self.is_open = True
        self._opens_when_used = False
        if self._child_use is not None:
            self._child_use[0] = 1
            self._child_use = None  # The child has been told, here.
        checks.warn(IN_CHILD)
