"""A script that renders the episodes on its standard input, until that input or its parent ends.

Each request is ``(episodes, options, wants_progress)``, after ``(sys.path, folder, packed env)`` if
the env is new. It answers with any number of floats, and last with a ``Film`` or an error.
"""

from __future__ import annotations

import importlib
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any

_NICENESS = 12
"""On a core that the training keeps busy, this gets a sixteenth of the time."""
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
    new_env, job = parent.messages.get()
    sys.path[:] = new_env[0]

    from nbviz.display.video import Mp4Writer
    from nbviz.envs.user_code import is_users
    from nbviz.playback import env_pickle
    from nbviz.playback.data import throttled
    from nbviz.playback.film_recorder import film_again
    from nbviz.rollout.repeat import Diverged

    Mp4Writer.threads = 1
    own_modules = set(sys.modules)
    recipe = None
    report = throttled(parent.send)
    wants_progress = False

    def progress(share: float) -> None:
        parent.last_step = time.monotonic()
        if wants_progress:
            report(share)

    while True:
        parent.last_step = time.monotonic()
        if new_env is not None:
            for name in list(filter(is_users, sys.modules.keys() - own_modules)):
                if hasattr(sys.modules[name], "__file__"):
                    del sys.modules[name]  # The user may have edited it since.
            sys.path[:], folder, packed = new_env
            importlib.invalidate_caches()
            os.chdir(folder)
            recipe = None
        try:
            recipe = recipe or env_pickle.unpack(packed)
            episodes, options, wants_progress = pickle.loads(job)
            parent.send(film_again(recipe, episodes, options, progress))
        except (Diverged, env_pickle.NotSendable) as error:
            parent.send(error)
        new_env, job = parent.messages.get()


if __name__ == "__main__":
    main()
