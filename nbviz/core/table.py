"""Columns of numbers that are cheap to append to and free to read."""

from __future__ import annotations

import os
import threading

import numpy as np
from numpy.typing import ArrayLike

from nbviz.core.arrays import Floats

_BATCH = 256
_packing = threading.RLock()
if hasattr(os, "register_at_fork"):  # Else a child could inherit it from a thread that it lacks.
    os.register_at_fork(
        before=_packing.acquire, after_in_parent=_packing.release, after_in_child=_packing.release
    )


class Table:
    """Float64 columns that grow at their end. One thread may append while others read.

    Rows wait in a list and are packed in batches, since a numpy write for each one would cost
    several times as much. Steps are exact up to 2**53.
    """

    def __init__(self, *names: str) -> None:
        self.names = names
        self._data = np.empty((len(names), 0))
        self._size = 0
        self._waiting: list[tuple[float, ...]] = []

    def __len__(self) -> int:
        with _packing:
            return self._size + len(self._waiting)

    def __getitem__(self, name: str) -> Floats:
        """A view of one column."""
        column: Floats = self.columns()[self.names.index(name)]
        return column

    def append(self, row: tuple[float, ...]) -> None:
        waiting = self._waiting
        waiting.append(row)
        if len(waiting) >= _BATCH:
            self._pack()

    def replace_last(self, row: tuple[float, ...]) -> None:
        with _packing:
            self.columns()[:, -1] = row

    def extend(self, **columns: ArrayLike) -> None:
        """Add many rows. A column that is left out is NaN, and a scalar is repeated."""
        given = [np.asarray(columns.pop(name, np.nan), dtype=np.float64) for name in self.names]
        if columns:
            raise KeyError(f"No column {next(iter(columns))!r} among {self.names}")
        block = np.stack(np.broadcast_arrays(*given)).reshape(len(self.names), -1)
        with _packing:
            self._pack()
            self._size = self._write(block)

    def columns(self, start: int = 0) -> Floats:
        """A view of the rows from ``start`` on, shaped (columns, rows)."""
        with _packing:
            self._pack()
            return self._data[:, start : self._size]

    def last(self, name: str) -> float:
        """The newest value of a column, without the cost of packing."""
        index = self.names.index(name)
        with _packing:
            if self._waiting:
                return self._waiting[-1][index]
            return float(self._data[index, : self._size][-1])

    def _pack(self) -> None:
        with _packing:
            if count := len(self._waiting):
                size = self._write(np.array(self._waiting[:count], dtype=np.float64).T)
                # No call lies between these lines, so an interrupt cannot part them.
                self._size = size
                del self._waiting[:count]

    def _write(self, block: Floats) -> int:
        size = self._size + int(block.shape[1])
        if size > self._data.shape[1]:
            grown = np.empty((len(self.names), max(size, self._size * 5 // 4)))
            grown[:, : self._size] = self._data[:, : self._size]
            self._data = grown
        self._data[:, self._size : size] = block
        return size
