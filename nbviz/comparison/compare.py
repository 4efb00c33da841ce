"""Several runs of each of several set-ups, side by side."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nbviz.comparison import show
from nbviz.comparison.aggregate import Aggregate
from nbviz.comparison.data import ComparisonData, compare_once
from nbviz.comparison.figure_file import picture_path, save_figure
from nbviz.comparison.groups import Grouping, Groups
from nbviz.comparison.options import Limits, Options
from nbviz.comparison.scores import Normalization, task_scores
from nbviz.core.internal import Public
from nbviz.core.text import plural
from nbviz.envs.api import EnvSource

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from nbviz.comparison.explorer import Explorer


def compare(
    groups: Groups,
    *,
    metric: str | Sequence[str] = "return",
    smooth: Literal["mean", "median", "ema"] | None = "mean",
    window: int | None = None,
    center: Literal["mean", "median", "iqm"] = "mean",
    band: Literal["ci", "std", "minmax", "split"] | None = "ci",
    x: str = "steps",
    frame_skip: int = 1,
    each_run: bool = False,
    lengths: bool = False,
    target: float | None = None,
    by: str | Sequence[str] | None = None,
    title: str | None = None,
    seed: int = 0,
    panels: str | None = None,
    xlim: Limits | None = None,
    ylim: Limits | Mapping[str, Limits] | None = None,
    keep_failed: bool = False,
) -> Comparison:
    """Draw a line and a band over the runs of each group, from any tool's logs.

    A run that died, cannot be read or lacks the metric is left out and named in one warning. So
    are runs that were cut short, which stay in, and groups that average different envs.

    >>> from nbviz import Run
    >>> def trained(score):
    ...     with Run(show=False) as run:
    ...         run.advance(100)
    ...         run.log_episode(score, 100)
    ...     return run
    >>> compare({"a": [trained(1), trained(3)], "b": trained(5)}).table["final"].to_dict()
    {'a': 2.0, 'b': 5.0}

    Args:
        groups: A dict from label to a pattern, a path, a ``Run``, a ``History``, a table from
            :func:`runs`, a pandas table of points, an array of runs by points, or a list of those.
            One of them alone is one group. In a bare list each is a group, and runs whose names
            differ only in a last number, such as ``dqn-0`` and ``dqn-1``, share one. A ``{key}``
            in a path matches as ``*`` does, and becomes a setting.
        metric: ``"return"``, ``"length"``, ``"eval_return"``, a logged name, or a list of those.
        smooth: Each run's trailing ``"mean"``, ``"median"``, exponential average (``"ema"``), or
            ``None``.
        window: How many points that takes. By default 100, but at most a twenty-fifth of a run's
            points and at least a five-hundredth.
        center: The line: the runs' ``"mean"``, ``"median"`` or interquartile mean (``"iqm"``).
        band: A 95% bootstrap confidence interval of the centre (``"ci"``), one deviation each way
            (``"std"``), ``"minmax"``, the means of the runs above and below the centre
            (``"split"``), or ``None``.
        x: ``"steps"``, ``"time"`` in seconds, ``"episodes"``, or the name of a column.
        frame_skip: Multiplies the steps of the x axis, to count frames.
        each_run: Also draw each run's own line.
        lengths: Also draw the episodes' lengths, in a second panel.
        target: A value to reach. The table then says how many runs did, and how soon.
        by: Split the runs by a key of their config, by a list of keys, or by ``"name"``: a run's
            name without its last number.
        title: Of the figure.
        seed: Of the bootstrap.
        panels: A config key, such as ``"env"``. Each of its values gets a panel.
        xlim: The ``(low, high)`` to show, where either may be ``None``. The table ignores it.
        ylim: The same for the values, or a dict of those by metric.
        keep_failed: Keep the runs that ended with an error or were killed.
    """
    curves = metric, smooth, window, center, band, x, frame_skip
    options = Options(*curves, each_run, lengths, target, title, seed, xlim, ylim)
    return Comparison(compare_once(Grouping(groups, by, panels, keep_failed), options))


class Comparison(Public[ComparisonData]):
    """What :func:`compare` and :func:`follow` return. It shows itself in a cell."""

    def __init__(self, data: ComparisonData) -> None:
        self._internal = data

    @property
    def figure(self) -> Figure:
        """A matplotlib figure. Changes to it show in ``save``, and in a cell as a plain picture."""
        self._internal.figure_taken = True
        return self._internal.figure

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label; and by ``metric`` and ``panel``, if any.

        ``runs``; ``steps`` and ``min_steps``, of the longest and the shortest run; ``final`` and
        ``best``, the centre of the runs' last and best smoothed values, each with the ``_low`` and
        ``_high`` of a 95% bootstrap interval. With a ``target``: how many runs ``reached`` it,
        and the median ``steps_to_target``, which is NaN unless more than half did.
        """
        return self._internal.table

    @property
    def curves(self) -> pd.DataFrame:
        """What is drawn: ``group``, ``step``, ``center``, ``low``, ``high`` and ``runs``.

        ``step`` is in the units of the x axis. ``low`` and ``high`` are NaN where there is no band.
        With panels or several metrics, the columns ``panel`` and ``metric`` come first.
        """
        return self._internal.curves

    def aggregate(
        self,
        normalize: Normalization | None = None,
        *,
        metric: str | None = None,
        at: float | None = None,
    ) -> Aggregate:
        """The groups' final scores over all panels, with stratified bootstrap intervals.

        It has the interquartile mean, mean, median and optimality gap, performance profiles, and
        the probability that one group beats another. A panel that some group lacks is left out.

        Args:
            normalize: The ``(low, high)`` that become 0 and 1, or a dict of those by panel.
            metric: Which of several metrics. By default the first.
            at: Score each run at this step, and not at its own end.
        """
        return Aggregate(task_scores(self._internal, normalize, metric, at))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure as ``.png``, ``.svg``, ``.pdf`` or ``.jpg``, and return the path.

        The file is replaced in one step, so that a viewer never sees half of it.
        """
        return save_figure(self._internal.figure, picture_path(path))

    def widget(self, env: EnvSource | None = None) -> Explorer[Comparison]:
        """An ipywidgets explorer: choose groups, metric, smoothing and axis, and replay a run.

        Args:
            env: What to replay on, for runs whose env cannot be made again from their folder.
        """
        from nbviz.comparison.explorer import Explorer

        return Explorer(self._internal, env, Comparison)

    def __repr__(self) -> str:
        metrics, counts = self._internal.options.metrics, Counter[str]()
        for summary in self._internal.summaries:
            counts[summary.label] += len(summary.scores) * (summary.metric == metrics[0])
        groups = (f"{label} ({plural(runs, 'run')})" for label, runs in counts.items())
        return f"<Comparison of {', '.join(metrics)}: {', '.join(groups)}>"

    def _repr_mimebundle_(self, **_: object) -> object:
        if on_display := self._internal.on_display:
            on_display()
            self._internal.on_display = None
        return show.for_jupyter(self._internal)

    def _display_(self) -> object:
        return show.for_marimo(self._internal)
