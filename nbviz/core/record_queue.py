"""Records that are too large to keep, on their way from the loop to a writer's thread."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar

_QUEUE_BYTES = 2**23


class _Record(Protocol):
    @property
    def time(self) -> float: ...

    @property
    def size(self) -> int: ...


T = TypeVar("T", bound=_Record)


class RecordQueue(Generic[T]):
    """The loop waits for the writer when too many are due. If that fails, new ones are dropped."""

    def __init__(self, flush: Callable[[], None]) -> None:
        self._flush = flush
        self.waiting: deque[T] = deque()
        self._added = self._removed = 0  # Two sums, so that each has one thread that writes it.

    def add(self, record: T) -> None:
        if self._added - self._removed > _QUEUE_BYTES:
            self._flush()
        if self._added - self._removed <= _QUEUE_BYTES:
            self._added += record.size
            self.waiting.append(record)

    def refill(self, kept: Iterable[T]) -> None:
        """After what was written has been deleted, put a sample before the records that wait."""
        first = self.waiting[0].time if self.waiting else math.inf
        earlier = [record for record in kept if record.time < first]
        self.waiting.extendleft(reversed(earlier))
        self._removed -= sum(record.size for record in earlier)

    def drain(self, write: Callable[[list[T]], None]) -> None:
        """The records stay if ``write`` raises."""
        if records := list(self.waiting):
            write(records)
            self._removed += sum(self.waiting.popleft().size for _ in records)
