"""How each evaluation set looks, in every panel."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from nbviz.charts.marks import CLIPS_OF_A_SET
from nbviz.core.history import HistoryData
from nbviz.display import style

_COLORS = (style.EVALUATION, style.GREEN, style.PURPLE, style.SKY, style.VERMILION, style.GREY)


class ShownSet(NamedTuple):
    history: HistoryData
    label: str
    color: str
    first_clip: int


def shown_sets(run: HistoryData) -> list[ShownSet]:
    """The main one first."""
    return [
        ShownSet(one, _label(one), color, place * CLIPS_OF_A_SET)
        for place, (one, color) in enumerate(zip(run.sets().values(), itertools.cycle(_COLORS)))
    ]


def _label(history: HistoryData) -> str:
    return "evaluation" if history.set_name is None else f"{history.set_name} set"
