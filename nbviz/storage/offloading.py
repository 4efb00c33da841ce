"""Moving an evaluation's episodes out of memory.

They go to a temporary file of this process's own, and not only to the run's folder, so that a
history still replays after that has been deleted or overwritten.
"""

from __future__ import annotations

import os
import pickle
import tempfile
import threading
import weakref
from dataclasses import fields
from typing import Any

from nbviz.core.episode import Episode, Evaluation


class _File:
    """Histories share one, since a sweep may keep more of them than a process may open files."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._end = threading.Lock(), 0
        self.process = os.getpid()

    def add(self, data: bytes) -> tuple[int, int]:
        with self._lock:
            start = self._file.seek(self._end)
            if self._file.write(data) != len(data):
                raise OSError("The disk is full.")
            self._end += len(data)
        return start, len(data)

    def read(self, start: int, size: int) -> bytes:
        if hasattr(os, "pread"):  # A forked child shares the file's position.
            return os.pread(self._file.fileno(), size, start)
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _Episodes(list[Episode]):
    """A list that can be referred to weakly."""


class _Offloaded(Evaluation):
    def __init__(self, evaluation: Evaluation, file: _File) -> None:
        vars(self).update(_without_episodes(evaluation))
        self._file = file
        self._place = file.add(pickle.dumps(evaluation.episodes, pickle.HIGHEST_PROTOCOL))
        self._loaded: weakref.ref[_Episodes] | None = None

    @property
    def episodes(self) -> list[Episode]:  # type: ignore[override]
        if (episodes := self._loaded() if self._loaded else None) is None:
            episodes = _Episodes(pickle.loads(self._file.read(*self._place)))
            self._loaded = weakref.ref(episodes)
        return episodes

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluation, (list(self.episodes), self.step), _without_episodes(self)


def _without_episodes(evaluation: Evaluation) -> dict[str, object]:
    names = (field.name for field in fields(Evaluation) if field.name != "episodes")
    return {name: getattr(evaluation, name) for name in names}


_current: weakref.ref[_File] | None = None


def offloaded(evaluation: Evaluation) -> Evaluation:
    """One that reads its episodes when they are asked for; or the same, if they cannot be moved."""
    global _current
    if type(evaluation) is not Evaluation:
        return evaluation
    try:
        file = _current() if _current else None
        if file is None or file.process != os.getpid():
            _current = weakref.ref(file := _File())
        return _Offloaded(evaluation, file)
    except Exception:  # No room, or actions that pickle refuses. Staying in memory loses nothing.
        return evaluation
