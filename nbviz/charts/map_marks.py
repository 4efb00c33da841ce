"""The marks of a map of cells, as plain data.

Each array starts with an axis for the positions of the scene's slider, which has a length of 1
where there is no slider. Rows and columns follow, with row 0 at the top. matplotlib draws the last
position.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats

SIDES = ((0, -1), (1, 0), (0, 1), (-1, 0))
"""The way to each of a cell's four triangles, in rows and columns: left, down, right and up."""


class ColorScale(NamedTuple):
    """``colors`` lie evenly from ``low`` to ``high``.

    Attributes:
        ends: The labels of the colour bar's foot and top. With none there is no bar.
        names: What each whole number stands for, if the values are choices.
    """

    colors: Sequence[str]
    low: float
    high: float
    ends: Sequence[str] = ()
    log: bool = False
    names: Sequence[str] = ()


class Cover(NamedTuple):
    """A kind of cell, such as a wall.

    Attributes:
        sign: Text in its middle, or in its corner if the value shows.
        shows: The opacity of the value's colour over ``color``. At 0 there is no number either.
    """

    label: str
    color: str
    sign: str = ""
    shows: float = 0.0


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Coloured cells, with their numbers where those fit.

    On a bare chart the cells are square. On any other they fill its limits.

    Attributes:
        values: The last axis has one for a whole cell, or one for each of its ``SIDES``.
        names: Of that axis, for the cursor.
        kinds: Each cell's place among the ``covers``.
        numbered: Whether the cursor calls a cell a state, and gives its number.
    """

    values: Floats
    names: Sequence[str]
    scale: ColorScale
    kinds: NDArray[np.uint16]
    covers: Sequence[Cover]
    numbered: bool = False


@dataclass(frozen=True, eq=False)
class Arrows:
    """On a heatmap's cells. The last axis of ``chosen`` says which of the ``moves`` have one.

    A move is in rows and columns. One that stays is a dot.
    """

    chosen: NDArray[np.bool_]
    moves: Sequence[tuple[int, int]]
    names: Sequence[str]


class Spot(NamedTuple):
    """Cells are numbered row by row. ``side`` is a triangle of the cell."""

    cell: int
    side: int | None = None
    next_cell: int | None = None


@dataclass(frozen=True, eq=False)
class Highlight:
    """At each position, an outline on a heatmap, and an arrow from there to a dashed frame."""

    spots: Sequence[Spot | None]
    color: str
