"""A writer's warnings. A loop repeats its calls, so each is given once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from nbviz.core import checks


class Problems:
    def __init__(self) -> None:
        self._warned: set[str] = set()

    def warn(self, message: str, key: str | None = None) -> None:
        """Messages with the same ``key`` count as one."""
        key = key or message
        if key not in self._warned:
            self._warned.add(key)
            checks.warn(message)

    def failed(self, what: str, error: Exception) -> None:
        self.warn(f"{what} failed, and nbviz goes on without it: {error!s:.300}", key=what)

    @contextmanager
    def guarded(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed(what, error)
