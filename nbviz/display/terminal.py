"""A progress bar on standard error."""

from __future__ import annotations

import shutil
import sys
from time import perf_counter

from nbviz.display.viewer import Status, Viewer

_FORMAT = "[{bar:16}] {desc}"
_LOG_FILE_SECONDS = 30.0


class TerminalViewer(Viewer):
    """Rewrites one line of a terminal. A file or a pipe gets a line now and then, and the last."""

    def __init__(self) -> None:
        self._unfinished = ""
        self._next_line = 0.0

    def open(self) -> None:
        self._next_line = perf_counter() + _LOG_FILE_SECONDS

    def status(self, status: Status) -> None:
        from tqdm import tqdm

        line = " ".join(status.text.replace("·", "|").split())
        if status.fraction is not None:
            # Not a tqdm object, which leaves the cursor after the bar and starts a thread.
            done = min(status.fraction, 1.0)
            line = tqdm.format_meter(done, 1, 0, prefix=line, ascii=".#", bar_format=_FORMAT)
        self._unfinished = line
        if sys.stderr.isatty():
            # The cursor is left at the start, so that a print covers the bar instead of joining it.
            room = shutil.get_terminal_size().columns - 1
            print(line[:room].ljust(room), end="\r", file=sys.stderr, flush=True)
        elif perf_counter() >= self._next_line:
            self.close()
            self.open()

    def close(self) -> None:
        if self._unfinished:
            print(self._unfinished, file=sys.stderr, flush=True)
        self._unfinished = ""
