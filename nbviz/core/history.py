"""Everything that one run measured."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.core.envinfo import EnvCheck, EnvInfo
from nbviz.core.episode import Evaluation
from nbviz.core.table import Floats, Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Storage:
    """What a callback that writes files must know of its run."""

    resumed: bool = False
    overwrite: bool = False
    dry_run: bool = False
    run_id: str | None = None
    """From the run's folder, where it has one. Resuming keeps it."""
    as_evaluated: bool = False
    """Whether resuming put back the very weights that the last evaluation scored."""
    flush: Callable[[], None] | None = None
    """Brings the run's folder up to date now, while it has one open."""
    labels: set[tuple[Path, str]] = field(default_factory=set)
    """The folders and checkpoint names that savers have taken."""


class History:
    """A run's results as three pandas tables. Times are seconds since the run began.

    Each table is a fresh copy, so changing it changes nothing in the run.
    """

    def __init__(self) -> None:
        self._episodes = Table("step", "episode_return", "length", "time")
        self._evaluations = Table(
            "step",
            "time",
            "return_mean",
            "return_std",
            "return_min",
            "return_max",
            "length_mean",
            "length_std",
        )
        self._metrics: dict[str, Table] = {}
        self._played: list[Evaluation] = []
        """The episodes behind the evaluation rows. Another tool's log has none."""
        self._env_info: EnvInfo | None = None
        """What the evaluations were played on, as plain data."""
        self._env: Any = None
        """The same as a live env, id or factory. Never stored."""
        self._env_check: EnvCheck | None = None
        self._cut_off_steps: list[int] = []
        """Those of the evaluations in which nbviz's default cap shortened an episode."""
        self._name: str | None = None
        self._finished: bool | None = None
        """Whether the run has ended; ``None`` where its log does not say."""
        self._storage = Storage()

    @property
    def episodes(self) -> pd.DataFrame:
        """Training episodes: ``step`` (at the end), ``episode_return``, ``length``, ``time``."""
        return _frame(self._episodes.names, self._episodes.columns())

    @property
    def evaluations(self) -> pd.DataFrame:
        """``step``, ``time``, ``return_mean/std/min/max`` and ``length_mean/std``.

        Standard deviations divide by n.
        """
        return _frame(self._evaluations.names, self._evaluations.columns())

    @property
    def metrics(self) -> pd.DataFrame:
        """Logged values, oldest first: ``name``, ``step``, ``time``, ``value``."""
        series = {name: table.columns() for name, table in list(self._metrics.items())}
        blocks = [np.empty((3, 0)), *series.values()]
        # The running maximum keeps each series in its own order, whatever its clock did.
        times = np.concatenate([np.fmax.accumulate(np.nan_to_num(block[1])) for block in blocks])
        order = np.argsort(times, kind="stable")
        names = np.repeat(np.array(list(series), dtype=object), [b.shape[1] for b in blocks[1:]])
        frame = _frame(("step", "time", "value"), np.concatenate(blocks, axis=1)[:, order])
        frame.insert(0, "name", names[order])
        return frame

    def __repr__(self) -> str:
        return (
            f"<History: {len(self._episodes):,} episodes, {len(self._evaluations):,} evaluations, "
            f"{len(self._metrics):,} metrics>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as a process pool returns, has the results and none of the live things."""
        env = self._env if isinstance(self._env, str) else None
        return vars(self) | {"_env": env, "_storage": Storage()}

    def _metric(self, name: str) -> Table:
        """The series of this name, made if it is new."""
        table = self._metrics.get(name)
        if table is None:
            table = self._metrics[name] = Table("step", "time", "value")
        return table

    def _add_evaluation(self, evaluation: Evaluation) -> None:
        returns, lengths = evaluation.returns, evaluation.lengths
        with np.errstate(invalid="ignore"):  # An infinite return has no deviation.
            spread = (returns.mean(), returns.std(), returns.min(), returns.max())
        self._played.append(evaluation)
        if evaluation._cut_off:
            self._cut_off_steps.append(evaluation.step)
        self._evaluations.append(
            (evaluation.step, evaluation._time, *spread, lengths.mean(), lengths.std())
        )


def _frame(names: tuple[str, ...], columns: Floats) -> pd.DataFrame:
    import pandas as pd

    data: dict[str, Any] = dict(zip(names, columns, strict=True))
    for name in {"step", "length"} & data.keys():
        if np.isfinite(data[name]).all() and (data[name] == np.floor(data[name])).all():
            data[name] = data[name].astype(np.int64)
    return pd.DataFrame(data, copy=True)
