"""A run's histograms and images: a bounded sample in memory, and all of them for the writers."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from nbviz.core.arrays import Floats

QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
HISTOGRAM_NAMES, IMAGE_NAMES = 256, 16
_MOST_HISTOGRAMS, _MOST_IMAGES = 128, 32
_SERIES_BYTES = 2**21
_QUEUE_BYTES = 2**23


class Histogram(NamedTuple):
    """Of the finite values. ``counts`` are of equal bins from the first quantile to the last."""

    name: str
    step: int
    time: float
    counts: Floats
    quantiles: Floats
    total: float
    squares: float
    not_finite: int

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 600 + self.counts.nbytes


class Image(NamedTuple):
    name: str
    step: int
    time: float
    png: bytes

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 200 + len(self.png)


Record: TypeAlias = Histogram | Image
T = TypeVar("T", Histogram, Image)


class Sample(Generic[T]):
    """Every n-th record of one name, and the newest. n doubles whenever they would not fit."""

    def __init__(self, most: int) -> None:
        self._most, self._every = most, 1
        self._kept: list[T] = []
        self._newest: list[T] = []
        self.count = 0

    @property
    def records(self) -> list[T]:
        return self._kept + self._newest

    def add(self, record: T) -> None:
        self._newest = [record]
        if self.count % self._every == 0:
            self._kept.append(record)
            self._newest = []
        self.count += 1
        while not self._newest and len(self._kept) > 1 and self._is_full():
            self._newest = self._kept[-1:] if len(self._kept) % 2 == 0 else []
            self._kept, self._every = self._kept[::2], self._every * 2

    def _is_full(self) -> bool:
        return len(self._kept) >= self._most or sum(r.size for r in self._kept) > _SERIES_BYTES


class Media:
    """The samples by name. Those of a run folder are read when they are first asked for."""

    def __init__(self) -> None:
        self._restore: Callable[[Media], None] | None = None
        self._histograms: dict[str, Sample[Histogram]] = {}
        self._images: dict[str, Sample[Image]] = {}

    @property
    def histograms(self) -> dict[str, Sample[Histogram]]:
        self._read()
        return self._histograms

    @property
    def images(self) -> dict[str, Sample[Image]]:
        self._read()
        return self._images

    def expect(self, restore: Callable[[Media], None]) -> None:
        """Have ``restore`` add records before the samples are next used."""
        self._restore = restore

    def has_room(self, record: Record) -> bool:
        """Names beyond the first few hundred histograms, or the first few images, are not kept."""
        if isinstance(record, Histogram):
            return record.name in self.histograms or len(self.histograms) < HISTOGRAM_NAMES
        return record.name in self.images or len(self.images) < IMAGE_NAMES

    def add(self, record: Record) -> None:
        if not self.has_room(record):
            return
        if isinstance(record, Histogram):
            self.histograms.setdefault(record.name, Sample(_MOST_HISTOGRAMS)).add(record)
        else:
            self.images.setdefault(record.name, Sample(_MOST_IMAGES)).add(record)

    def _read(self) -> None:
        restore, self._restore = self._restore, None
        if restore is not None:
            restore(self)


class MediaQueue:
    """Records on their way from the loop to a writer's thread.

    The loop waits for the writer when too many are due. If that cannot write, new ones are dropped.
    """

    def __init__(self, flush: Callable[[], None]) -> None:
        self._flush = flush
        self._records: deque[Record] = deque()
        self._added = self._removed = 0  # Two sums, so that each has one thread that writes it.

    def add(self, record: Record) -> None:
        if self._added - self._removed > _QUEUE_BYTES:
            self._flush()
        if self._added - self._removed <= _QUEUE_BYTES:
            self._added += record.size
            self._records.append(record)

    def refill(self, media: Media) -> None:
        """After what was written has been deleted, put the samples before the records that wait."""
        first = self._records[0].time if self._records else math.inf
        samples: list[Sample[Any]] = [*media.histograms.values(), *media.images.values()]
        earlier = [one for sample in samples for one in sample.records if one.time < first]
        self._records.extendleft(reversed(earlier))
        self._removed -= sum(record.size for record in earlier)

    def drain(self, write: Callable[[list[Record]], None]) -> None:
        """The records stay if ``write`` raises."""
        if records := list(self._records):
            write(records)
            self._removed += sum(self._records.popleft().size for _ in records)
