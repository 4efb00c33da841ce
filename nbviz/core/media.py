"""A run's histograms and images, of which memory keeps a bounded sample."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from nbviz.core.arrays import Floats
from nbviz.core.record_queue import RecordQueue

QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
HISTOGRAM_NAMES, IMAGE_NAMES = 256, 16
_MOST_HISTOGRAMS, _MOST_IMAGES = 128, 32
_SERIES_BYTES = 2**21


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
MediaQueue = RecordQueue[Record]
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

    def records(self) -> list[Record]:
        samples: list[Sample[Any]] = [*self.histograms.values(), *self.images.values()]
        return [record for sample in samples for record in sample.records]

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
