"""The table with a row for each episode of each evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.episode import Evaluation
from nbviz.core.table import Table

if TYPE_CHECKING:
    import pandas as pd

_TYPES: dict[str, Any] = {
    "step": "int64",
    "evaluation": "int64",
    "episode": "int64",
    "seed": "int64",
    "episode_return": "float64",
    "length": "int64",
    "terminated": "bool",
}
_WITH_GAPS: dict[str, Any] = {"int64": "Int64", "bool": "boolean"}


def numbered(evaluations: Table, played: Sequence[Evaluation]) -> dict[int, Evaluation]:
    """Each evaluation by its row in ``evaluations``. A row whose file is lost has none."""
    rows = enumerate(zip(evaluations["step"].tolist(), evaluations["time"].tolist(), strict=True))
    found = {}
    for evaluation in list(played):
        place = (evaluation.step, evaluation.time)
        if (number := next((n for n, row in rows if row == place), None)) is not None:
            found[number] = evaluation
    return found


def played_rows(evaluations: dict[int, Evaluation]) -> list[dict[str, Any]]:
    return [
        {"step": evaluation.step, "evaluation": number, "episode": index, **facts}
        for number, evaluation in evaluations.items()
        for index, facts in enumerate(_facts(evaluation))
    ]


def _facts(evaluation: Evaluation) -> list[dict[str, Any]]:
    if evaluation.logged is not None:
        return [{"seed": None, "episode_return": one} for one in evaluation.logged.returns]
    return [
        {
            "seed": episode.seed,
            "episode_return": episode.episode_return,
            "length": len(episode),
            "terminated": episode.terminated,
            **{
                f"info/{key}" if key in _TYPES else key: value
                for key, value in episode.summaries.items()
            },
        }
        for episode in evaluation.episodes
    ]


def as_frame(rows: list[dict[str, Any]] | Table) -> pd.DataFrame:
    """A whole-number or true-or-false column with gaps gets pandas' nullable type."""
    import pandas as pd

    if isinstance(rows, Table):
        frame = pd.DataFrame(dict(zip(rows.names, rows.columns(), strict=True)), copy=True)
    else:
        frame = pd.DataFrame(rows)
        frame["seed"] = pd.array([row["seed"] for row in rows], dtype=object)  # Not via floats.
    frame = frame.reindex(columns=list(dict.fromkeys([*_TYPES, *frame.columns])))
    for name, kind in _TYPES.items():
        known = frame[name].dropna()
        if kind == "float64" or np.all(known % 1 == 0):
            gaps = len(known) < len(frame)
            frame[name] = frame[name].astype(_WITH_GAPS.get(kind, kind) if gaps else kind)
    return frame
