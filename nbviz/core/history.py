"""Everything that one run measured."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np

from nbviz.core import checks, evaluation_table
from nbviz.core.arrays import Floats
from nbviz.core.completion_curves import REWARD
from nbviz.core.completions import Completions
from nbviz.core.envinfo import EnvCheck, EnvInfo
from nbviz.core.episode import Evaluation, table_rows
from nbviz.core.info import EVALUATION
from nbviz.core.internal import Public, public
from nbviz.core.kept import KeptEpisode
from nbviz.core.links import Link
from nbviz.core.media import Media
from nbviz.core.names import as_unicode, of_each_episode
from nbviz.core.table import Table

if TYPE_CHECKING:
    import pandas as pd

RunStatus: TypeAlias = Literal["running", "finished", "interrupted", "failed"]
UNNAMED_SET = "evaluation"
_NUMBERED = 1_000
"""So many episodes tell whether their steps are their numbers."""


class HistoryData:
    """What lies behind a ``History``: results alone, so it can be pickled."""

    def __init__(self) -> None:
        self.episodes = Table("step", "episode_return", "length", "time")
        self.evaluations = Table(
            "step",
            "time",
            "return_mean",
            "return_std",
            "return_min",
            "return_max",
            "length_mean",
            "length_std",
        )
        self.metrics: dict[str, Table] = {}
        self.media = Media()
        self.completions = Completions()
        self.played: list[Evaluation] = []
        """The episodes behind the evaluation rows. Another tool's log has none."""
        self.kept: tuple[KeptEpisode, ...] = ()
        """A sample of the training episodes, oldest first. It is replaced, and never changed."""
        self.set_name: str | None = None
        """Of the evaluation set that ``evaluations`` holds, if the run has named it."""
        self.other_sets: dict[str, HistoryData] = {}
        """The further evaluation sets. Each has evaluations, their metrics and its env."""
        self.baselines: dict[str, float] = {}
        """The score of each baseline policy on this set, and the numbers that were given."""
        self.played_baselines: dict[str, Evaluation] = {}
        """The episodes of those that are policies."""
        self.logged_episodes: Table | None = None
        """In their place, what such a log says of each: columns of ``evaluation_episodes``."""
        self.env_info: EnvInfo | None = None
        """What the evaluations were played on, as plain data."""
        self.env_id: str | None = None
        """The same as the id that the user gave, if they gave one. It is never stored."""
        self.origin: Link | None = None
        """The env and the policy that evaluations are played with, in the run's own process."""
        self.env_check: EnvCheck | None = None
        self.cut_off_steps: list[int] = []
        """Those of the evaluations in which nbviz's default cap shortened an episode."""
        self.superseded: list[float] = []
        """The times of the evaluations that a later one of the same step has replaced."""
        self.not_finite: dict[str, int] = {}
        """The first training step seen to give a NaN or infinite "reward", or "observation"."""
        self.name: str | None = None
        self.config: dict[str, Any] = {}
        self.x_label = "steps"
        """What the ``step`` columns count, as a plural: also "episodes", "epochs", "rows", ..."""
        self.y_label: str | None = None
        """What stands in for the return, where that is a table's only series and may be none."""
        self.aliases: dict[str, str] = {}
        """Which metric is the "return" or the "length", where more than its name says so."""
        self.status: RunStatus | None = None
        self.finished: bool | None = None
        """Whether the run has ended; ``None`` where its log does not say."""

    def metric(self, name: str) -> Table:
        """The series of this name, made if it is new."""
        table = self.metrics.get(name)
        if table is None:
            table = self.metrics.setdefault(as_unicode(name), Table("step", "time", "value"))
        return table

    def x_label_at(self, last_step: float | None = None) -> str:
        """``x_label``, of the episodes or of a series that reaches ``last_step``.

        Most scripts give each episode its number for a step, and some other series real steps.
        """
        steps = self.episodes["step"]
        if not len(steps):
            returns = (t for name, t in self.metrics.items() if of_each_episode(name) == "return")
            steps = next(returns, self.episodes)["step"]
        gaps = np.diff(steps[:_NUMBERED])
        counts_up = len(gaps) and gaps.max() == 1 and gaps.all()
        if self.x_label != "steps" or not counts_up or 1 in self.episodes["length"][:_NUMBERED]:
            return self.x_label
        return "steps" if (last_step or 0) > steps.max() + 1 else "episodes"

    def further_set(self, name: str) -> HistoryData:
        """The evaluation set of this name, made if it is new."""
        if name not in self.other_sets:
            made = HistoryData()
            made.set_name = name
            self.other_sets[name] = made
        return self.other_sets[name]

    def sets(self) -> dict[str, HistoryData]:
        """All evaluation sets by name, the main one first."""
        return {self.set_name or UNNAMED_SET: self, **self.other_sets}

    def in_set(self, metric: str) -> tuple[HistoryData, str]:
        """The set that a name such as ``test/eval_return`` begins with, and the metric in it.

        ``test/is_success`` is short for ``test/eval/is_success``. A logged name stays as it is.
        """
        name, _, rest = metric.partition("/")
        found = None if metric in self.metrics else self.sets().get(name)
        if found is None or not rest:
            return self, metric
        if rest in ("return", "eval_return"):
            return found, "eval_return"
        if rest.startswith(EVALUATION):
            return found, rest
        return (found, EVALUATION + rest) if EVALUATION + rest in found.metrics else (self, metric)

    def numbered_evaluations(self) -> dict[int, Evaluation]:
        """Those in ``played``, by the ``evaluation`` column of ``evaluation_episodes``."""
        times = np.nan_to_num(self.evaluations["time"])  # A checkpoint's score has none.
        rows = enumerate(zip(self.evaluations["step"].tolist(), times.tolist(), strict=True))
        found = {}
        for evaluation in list(self.played):
            place = (evaluation.step, 0.0 if math.isnan(evaluation.time) else evaluation.time)
            if (number := next((n for n, row in rows if row == place), None)) is not None:
                found[number] = evaluation
        return found

    def add_evaluation(self, evaluation: Evaluation, *, replaces: bool = False) -> None:
        """With its ``means`` as metrics. ``replaces`` puts it in the place of the latest."""
        place = (evaluation.step, evaluation.time)
        rows: dict[Table, tuple[float, ...]] = {
            self.metric(EVALUATION + name): (mean,) for name, mean in evaluation.means.items()
        }
        rows[self.evaluations] = _scores(evaluation)
        evaluation.number = len(self.evaluations) - replaces
        evaluation.env_info = self.env_info
        if replaces:
            self.superseded.append(self.played[-1].time)
            self.played[-1] = evaluation
            self.cut_off_steps = [step for step in self.cut_off_steps if step != evaluation.step]
        else:
            self.played.append(evaluation)
        if evaluation.cut_off:
            self.cut_off_steps.append(evaluation.step)
        for table, values in rows.items():
            if replaces and len(table) and table.last("time") == self.superseded[-1]:
                table.replace_last((*place, *values))
            else:
                table.append((*place, *values))


def _scores(evaluation: Evaluation) -> tuple[float, ...]:
    """Its row of ``evaluations``, after the step and the time."""
    returns, lengths = evaluation.returns, evaluation.lengths
    extremes = (returns.min(), returns.max()) if len(returns) else (np.nan, np.nan)
    if (logged := evaluation.logged) is not None:
        return logged.mean, logged.std, *extremes, np.nan, np.nan
    with np.errstate(invalid="ignore"):  # An infinite return has no deviation.
        return returns.mean(), returns.std(), *extremes, lengths.mean(), lengths.std()


@runtime_checkable
class HasHistory(Protocol):
    """Such as a ``Run``."""

    @property
    def history(self) -> History: ...


class History(Public[HistoryData]):
    """A run's results as pandas tables. Times are seconds since the run began.

    Each table is a fresh copy, so changing it changes nothing in the run.
    """

    def __init__(self) -> None:
        self._internal = HistoryData()

    @property
    def episodes(self) -> pd.DataFrame:
        """Training episodes: ``step`` (at the end), ``episode_return``, ``length``, ``time``."""
        return _frame(self._internal.episodes.names, self._internal.episodes.columns())

    @property
    def evaluations(self) -> pd.DataFrame:
        """``step``, ``time``, ``return_mean/std/min/max`` and ``length_mean/std``.

        Standard deviations divide by n.
        """
        return _frame(self._internal.evaluations.names, self._internal.evaluations.columns())

    @property
    def evaluation_episodes(self) -> pd.DataFrame:
        """A row for each episode of each evaluation, and a column for each ``info`` key.

        The other columns are ``step``, ``evaluation`` (a row of ``evaluations``), ``episode``,
        ``seed``, ``episode_return``, ``length`` and ``terminated``. A first observation of up to 32
        numbers gives a column ``start/<name>`` for each. :func:`replay` takes any of the rows.
        """
        data = self._internal
        rows = data.logged_episodes or [
            row
            for number, evaluation in data.numbered_evaluations().items()
            for row in table_rows(evaluation, number, data.env_info)
        ]
        return evaluation_table.as_frame(rows, data)

    @property
    def evaluation_sets(self) -> dict[str, History]:
        """A history for each evaluation set, by name: its evaluations and their metrics alone.

        The main set is the first. If it has no name, it is called ``"evaluation"``.
        """
        data = self._internal
        if not (data.set_name or len(data.evaluations)):
            return {}
        return {name: public(History, _view(data, name)) for name in data.sets()}

    @property
    def baselines(self) -> dict[str, float]:
        """By name, each baseline policy's mean return on the main set, and each given number."""
        return dict(self._internal.baselines)

    @property
    def metrics(self) -> pd.DataFrame:
        """Logged values, oldest first: ``name``, ``step``, ``time``, ``value``."""
        series = {name: table.columns() for name, table in list(self._internal.metrics.items())}
        blocks = [np.empty((3, 0)), *series.values()]
        # The running maximum keeps each series in its own order, whatever its clock did.
        times = np.concatenate([np.fmax.accumulate(np.nan_to_num(block[1])) for block in blocks])
        order = np.argsort(times, kind="stable")
        names = np.repeat(np.array(list(series), dtype=object), [b.shape[1] for b in blocks[1:]])
        frame = _frame(("step", "time", "value"), np.concatenate(blocks, axis=1)[:, order])
        frame.insert(0, "name", names[order])
        return frame

    @property
    def completions(self) -> pd.DataFrame:
        """``step``, ``group``, ``prompt``, ``completion``, ``reward`` and ``advantage``.

        Each reward function adds ``reward/<name>``, and ``tokens`` and ``cut_off`` are there if
        they are known. Groups are numbered through the run. A run with a folder gives all. One
        without gives the sample that memory keeps, and warns if that is not all.
        """
        data = self._internal
        if REWARD in data.metrics and not data.completions.totals.completions:
            checks.warn("This run logged completions, but they are no longer in its folder.")
        return data.completions.table()

    @property
    def config(self) -> dict[str, Any]:
        """The run's settings, as plain data."""
        return copy.deepcopy(self._internal.config)

    @property
    def status(self) -> RunStatus | None:
        """``"running"``, ``"finished"``, ``"interrupted"`` or ``"failed"``, as a killed run is too.

        It is ``None`` where a log does not say.
        """
        return self._internal.status

    def __repr__(self) -> str:
        data = self._internal
        return (
            f"<History: {len(data.episodes):,} episodes, {len(data.evaluations):,} evaluations, "
            f"{len(data.metrics):,} metrics>"
        )


def _view(run: HistoryData, name: str) -> HistoryData:
    """It shares the set's tables, so it goes on growing with them."""
    view = copy.copy(run.sets()[name])
    view.episodes = Table(*run.episodes.names)
    view.metrics = {key: one for key, one in view.metrics.items() if key.startswith(EVALUATION)}
    view.kept = ()
    view.media = Media()
    view.completions = Completions()
    view.other_sets = {}
    view.name = " · ".join(filter(None, [run.name, view.set_name])) or None
    view.config = run.config
    view.status = run.status
    view.finished = run.finished
    return view


def _frame(names: tuple[str, ...], columns: Floats) -> pd.DataFrame:
    import pandas as pd

    data: dict[str, Any] = dict(zip(names, columns, strict=True))
    for name in {"step", "length"} & data.keys():
        if np.isfinite(data[name]).all() and (data[name] == np.floor(data[name])).all():
            data[name] = data[name].astype(np.int64)
    return pd.DataFrame(data, copy=True)
