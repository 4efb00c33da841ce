"""A desktop window, beside the terminal's progress bar.

The window is a process of its own (``window_process.py``). So it never blocks the training, still
answers while the training computes, and cannot clash with the GUI library that an env renders with.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from nbviz.core import checks
from nbviz.display import images
from nbviz.display.terminal import TerminalViewer


class _Window:
    """Lives until the user closes it or Python ends. Only the newest picture is sent."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("window_process.py")
        self.process = subprocess.Popen(
            [sys.executable, "-I", str(script)], stdin=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self._newest: deque[bytes] = deque(maxlen=1)
        self._waiting = threading.Semaphore(0)
        threading.Thread(target=self._send, daemon=True).start()

    def show(self, picture: bytes) -> None:
        self._newest.append(picture)
        self._waiting.release()

    def _send(self) -> None:
        with suppress(OSError):  # The user has closed the window.
            while self.process.stdin and self._waiting.acquire():
                if self._newest:
                    pickle.dump(self._newest.pop(), self.process.stdin)
                    self.process.stdin.flush()


class WindowViewer(TerminalViewer):
    """One window serves each run in turn, so that a loop over seeds does not fill the screen."""

    _shared: ClassVar[list[_Window]] = []

    def __init__(self) -> None:
        super().__init__()
        self.shows_pictures = True
        self._window: _Window | None = None

    def picture(self, draw: Callable[[], images.Picture | None]) -> None:
        if not self.shows_pictures or (picture := draw()) is None:
            return
        if self._window is None:
            if not self._shared or self._shared[0].process.poll() is not None:
                self._shared[:] = [_Window()]
            self._window = self._shared[0]
        process = self._window.process
        if process.poll() is None:
            image = images.as_image(picture.pixels).convert("RGB").reduce(picture.scale)
            self._window.show(images.encode(image, "PPM"))
        else:
            self.shows_pictures = False
            if process.returncode > 0 and process.stderr:
                cause = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
                checks.warn(f"No window could be opened ({cause}). run.figure has the dashboard.")

    def remove_picture(self) -> None:
        if self._window is not None:
            self._window.process.terminate()
            self._window.process.wait()
            self._window = None
