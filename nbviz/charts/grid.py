"""Where each panel lies on the figure."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle in pixels, from the figure's top left corner."""

    left: int
    top: int
    width: int
    height: int

    @property
    def area(self) -> tuple[slice, slice]:
        """Its part of an image."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


@dataclass(frozen=True)
class Grid:
    columns: int | None = None
    rows: int | None = None
    panel_size: tuple[int, int] | None = None

    def cells(self, count: int) -> tuple[tuple[int, int], list[Box]]:
        """The figure's size, and a cell for each of ``count`` panels, in reading order."""
        columns = self.columns or (2 if count == 4 else min(count, 3))
        if self.rows and not self.columns:
            columns = math.ceil(count / self.rows)
        columns = max(columns, 1)
        rows = max(math.ceil(count / columns), self.rows or 1)
        width, height = self.panel_size or {1: (600, 320), 2: (460, 290)}.get(columns, (360, 270))
        places = (divmod(index, columns) for index in range(count))
        cells = [Box(column * width, row * height, width, height) for row, column in places]
        return (columns * width, rows * height), cells
