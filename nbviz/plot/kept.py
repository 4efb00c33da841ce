"""The marks of a run's kept training episodes, which play on a click."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nbviz.charts import marks
from nbviz.charts.scene import Chart, Locate
from nbviz.core.arrays import Floats
from nbviz.core.kept import BEST, FIRST_SUCCESS, WORST, KeptEpisode
from nbviz.display import style

_LABEL = "kept episode"
_MARKERS = {FIRST_SUCCESS: "*", BEST: "^", WORST: "v"}
_SPREAD_MARKER = "ring"


def paint_kept(
    chart: Chart, by_clip: Mapping[int, KeptEpisode], x: Floats | None, locate: Locate | None = None
) -> None:
    """``x`` has the place of every training episode. With none, they count from 1."""
    for tags in dict.fromkeys(kept.tags for kept in by_clip.values()):
        alike = {number: kept for number, kept in by_clip.items() if kept.tags == tags}
        rows = np.array([kept.row for kept in alike.values()])
        chart.key(_LABEL, style.TRAINING, _SPREAD_MARKER)
        points = marks.Points(
            rows + 1.0 if x is None else x[rows],
            np.array([kept.episode_return for kept in alike.values()]),
            next((marker for tag, marker in _MARKERS.items() if tag in tags), _SPREAD_MARKER),
            locate(rows) if locate else {},
            rows=np.array(list(alike)),
            detail=tags,
            color=style.TRAINING,
            label=_LABEL,
        )
        chart.add((_LABEL, tags), points)
