"""The grid of the shared figure."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nbviz.charts.grid import Grid
from nbviz.core import checks
from nbviz.dashboard.settings import Setting, Settings

_SMALLEST, _LARGEST = 160, 2_000


class Layout(Setting):
    """Sets the grid. Panels fill it row by row, in the order of the callbacks.

    Args:
        columns: By default up to three.
        rows: By default as many as are needed. More are added if the panels do not fit.
        panel_size: ``(width, height)`` of each panel in pixels, from 160 to 2,000.
    """

    def __init__(
        self,
        *,
        columns: int | None = None,
        rows: int | None = None,
        panel_size: tuple[int, int] | None = None,
    ) -> None:
        if panel_size is not None:
            fits = np.shape(panel_size) == (2,) and np.asarray(panel_size).dtype.kind in "iuf"
            if not fits or not all(_SMALLEST <= side <= _LARGEST for side in panel_size):
                raise ValueError(
                    f"panel_size must be (width, height) in pixels, each from {_SMALLEST} to "
                    f"{_LARGEST:,}, such as (400, 300); not {panel_size!r}."
                )
            panel_size = (int(panel_size[0]), int(panel_size[1]))
        self._grid = Grid(
            checks.optional_count("columns", columns),
            checks.optional_count("rows", rows),
            panel_size,
        )

    def _applied_to(self, settings: Settings) -> Settings:
        return replace(settings, grid=self._grid)
