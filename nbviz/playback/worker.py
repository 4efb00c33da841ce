"""Rendering in another process (``worker_process.py``), at low priority.

That keeps its time, its random numbers and its crashes away from the training. All runs share one
process, which ends when it has been idle for a while.
"""

from __future__ import annotations

import atexit
import itertools
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from nbviz.core.episode import Episode
from nbviz.playback.data import Progress
from nbviz.playback.film_recorder import Film, FilmOptions

_IDLE_SECONDS = 60.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerFailed(Exception):
    """The process could not be started, or ended in the middle of a job."""


class Priority(IntEnum):
    CLICKED = 0
    SHOWN = 1
    SPARE = 2


class Job(NamedTuple):
    env: bytes
    """From ``env_pickle.pack``."""
    episodes: Sequence[Episode]
    """As ``film_again`` takes them."""
    options: FilmOptions
    progress: Progress | None = None


class _Process:
    """Renders on one env after another, since a new process takes a second to start.

    Attributes:
        env: The latest.
        is_fresh: Whether it has had no other.
    """

    def __init__(self) -> None:
        # In a process group of its own, the kernel's interrupts do not reach it.
        apart: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW}
        script = Path(__file__).with_name("worker_process.py")
        self.env: bytes | None = None
        self.is_fresh = True
        self._owner = os.getpid()
        self._popen = subprocess.Popen(
            [sys.executable, "-P", str(script), str(self._owner)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **_ONE_THREAD},
            **apart,
        )
        atexit.register(self.kill)

    @property
    def alive(self) -> bool:
        return self._popen.poll() is None

    def render(self, job: Job) -> Film | Exception:
        popen = self._popen
        assert popen.stdin is not None
        assert popen.stdout is not None
        # Pickled twice, since the worker may import nothing until it has its path.
        request = cloudpickle.dumps((job.episodes, job.options, job.progress is not None))
        new_env = None
        if job.env != self.env:
            new_env = list(map(str, sys.path)), Path.cwd(), job.env
            self.is_fresh = self.env is None
            self.env = job.env
        popen.stdin.write(pickle.dumps((new_env, request)))
        popen.stdin.flush()
        while isinstance(reply := pickle.load(popen.stdout), float):
            if job.progress is not None:
                job.progress(reply)
        result: Film | Exception = reply
        return result

    def kill(self) -> None:
        if os.getpid() == self._owner:
            self._popen.kill()
            self._popen.wait()

    def close(self) -> None:
        atexit.unregister(self.kill)
        self.kill()
        for pipe in filter(None, (self._popen.stdin, self._popen.stdout)):
            with suppress(OSError):
                pipe.close()


class _Worker:
    """A queue, and the thread that hands its jobs to the process one at a time."""

    def __init__(self) -> None:
        self._jobs: queue.PriorityQueue[tuple[int, int, Job, Future[Film]]] = queue.PriorityQueue()
        self._order = itertools.count(0, -1)
        self._lock = threading.Lock()
        self._serving = False
        self._process: _Process | None = None

    def submit(self, job: Job, priority: Priority) -> Future[Film]:
        future: Future[Film] = Future()
        with self._lock:
            self._jobs.put((priority, next(self._order), job, future))
            if not self._serving:
                threading.Thread(target=self._serve, name="nbviz-worker", daemon=True).start()
                self._serving = True
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._do(*self._jobs.get(timeout=_IDLE_SECONDS)[2:])
            except queue.Empty:
                self._close()
                with self._lock:
                    if self._jobs.empty():
                        self._serving = False
                        return

    def _do(self, job: Job, future: Future[Film]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        result = self._render(job)
        failed = isinstance(result, Exception) or result.why_no_frames is not None
        if failed and self._process is not None and not self._process.is_fresh:
            self._close()  # What an earlier env has left behind may be the cause.
            result = self._render(job)
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)

    def _render(self, job: Job) -> Film | Exception:
        try:
            if self._process is None or not self._process.alive:
                self._close()
                self._process = _Process()
            return self._process.render(job)
        except Exception as error:
            self._close()
            ended = isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError)
            cause = "ended unexpectedly" if ended else f"failed ({error!r:.200})"
            return WorkerFailed(f"The process that renders episodes {cause}.")

    def _close(self) -> None:
        if self._process is not None:
            self._process.close()
        self._process = None


_workers: dict[int, _Worker] = {}
"""By process id, since a fork has none of its parent's threads."""


def submit(job: Job, priority: Priority) -> Future[Film]:
    """Within one priority, the newest job goes first.

    The future may raise ``Diverged``, ``NotSendable`` or ``WorkerFailed``.
    """
    return _workers.setdefault(os.getpid(), _Worker()).submit(job, priority)
