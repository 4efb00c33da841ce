"""A script that renders the episodes on its standard input, until that input or its parent ends.

It reads ``sys.path`` and a packed env. Then it answers each ``(episodes, options, wants_progress)``
with any number of floats, and last with a ``Film`` or an error.
"""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any

_NICENESS = 10
_STUCK_SECONDS = 180


class _Parent:
    """The pipes to the parent. An env that prints or reads gets the null device in their place."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        for descriptor in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        self.messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.last_step = time.monotonic()
        threading.Thread(target=self._receive, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, message: object) -> None:
        self._output.write(pickle.dumps(message))
        self._output.flush()

    def _receive(self) -> None:
        with suppress(Exception):
            while True:
                self.messages.put(pickle.load(self._input))
        os._exit(0)

    def _watch(self) -> None:
        """A fork of the parent may keep the pipe open, so its end is not enough."""
        parent = int(sys.argv[1])
        while time.monotonic() - self.last_step < _STUCK_SECONDS:
            if os.name == "posix" and os.getppid() != parent:
                break
            time.sleep(0.5)
        os._exit(1)


def main() -> None:
    with suppress(AttributeError, OSError):  # On Windows, the parent sets the priority.
        os.nice(_NICENESS)
    parent = _Parent()
    sys.path[:], packed = parent.messages.get()

    from nbviz.playback import env_pickle
    from nbviz.playback.data import throttled
    from nbviz.playback.film_recorder import film_again
    from nbviz.rollout.repeat import Diverged

    recipe = None
    report = throttled(parent.send)
    wants_progress = False

    def progress(share: float) -> None:
        parent.last_step = time.monotonic()
        if wants_progress:
            report(share)

    while True:
        job = parent.messages.get()
        parent.last_step = time.monotonic()
        try:
            recipe = recipe or env_pickle.unpack(packed)
            episodes, options, wants_progress = pickle.loads(job)
            parent.send(film_again(recipe, episodes, options, progress))
        except (Diverged, env_pickle.NotSendable) as error:
            parent.send(error)


if __name__ == "__main__":
    main()
