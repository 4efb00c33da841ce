"""The table with a row for each episode of each evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.env_names import numbered
from nbviz.core.envinfo import EnvInfo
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
_SOURCE = "nbviz"


class _Source(str):
    """Leads from any part of a table to its ``owner``. A file or a pickle gets the text alone."""

    owner: object

    def __deepcopy__(self, memo: object) -> _Source:
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def owner_of(rows: object) -> object:
    """The history's data or the evaluation that these rows are from, if they tell."""
    attributes = getattr(rows, "attrs", None)
    source = attributes.get(_SOURCE) if isinstance(attributes, dict) else None
    return source.owner if isinstance(source, _Source) else None


def further_columns(
    summaries: Mapping[str, float], start: Floats | None, env: EnvInfo | None
) -> dict[str, float]:
    """An episode's ``info`` keys, and then its first observation."""
    starts = {}
    if start is not None:
        names = _start_names(env or EnvInfo(), len(start))
        starts = {f"start/{name}": one for name, one in zip(names, start.tolist(), strict=True)}
    infos = {
        f"info/{key}" if key in _TYPES or key in starts else key: value
        for key, value in summaries.items()
    }
    return infos | starts


def _start_names(env: EnvInfo, size: int) -> list[str]:
    """Two numbers of one name are told apart by their places."""
    shapes = env.observation_shapes or {}
    by_shape = [name for part, shape in shapes.items() for name in numbered(part, shape)]
    choices = (env.observation_names or [], by_shape, numbered("", [size]))
    names = next(one for one in choices if len(one) == size)
    return [f"{name}[{at}]" if names.count(name) > 1 else name for at, name in enumerate(names)]


def as_frame(rows: list[dict[str, Any]] | Table, owner: object) -> pd.DataFrame:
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
    source = _Source(f"{id(owner):x}")  # pandas drops it where it joins unlike ones.
    source.owner = owner
    frame.attrs[_SOURCE] = source
    return frame
