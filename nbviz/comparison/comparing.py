"""Several runs of each of several set-ups, side by side."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from nbviz.adapters.envs import EnvSource
from nbviz.comparison.data import ComparisonData, compare_once, picture_path
from nbviz.comparison.groups import Grouping, Groups
from nbviz.comparison.options import Options
from nbviz.core.internal import Public
from nbviz.core.text import plural
from nbviz.curves.bands import Spread

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from nbviz.comparison.explorer import Explorer


def compare(
    groups: Groups,
    *,
    metric: str = "return",
    smooth: Literal["mean", "median", "ema"] | None = "mean",
    window: int | None = None,
    center: Literal["mean", "median", "iqm"] = "mean",
    band: Literal["ci", "std", "minmax", "split"] | None = "ci",
    x: Literal["steps", "time"] = "steps",
    frame_skip: int = 1,
    each_run: bool = False,
    lengths: bool = False,
    target: float | None = None,
    by: str | Sequence[str] | None = None,
    title: str | None = None,
    seed: int = 0,
) -> Comparison:
    """Draw a line and a band over the runs of each group, from any tool's logs.

    A run that cannot be read, or lacks the metric, is left out and named in one warning. A group
    with no run left is an error.

    >>> from nbviz import Run
    >>> def trained(score):
    ...     with Run(show=False) as run:
    ...         run.advance(100)
    ...         run.log_episode(score, 100)
    ...     return run
    >>> compare({"a": [trained(1), trained(3)], "b": trained(5)}).table["final"].to_dict()
    {'a': 2.0, 'b': 5.0}

    Args:
        groups: A dict from label to a pattern, a path, a ``Run``, a ``History`` or a list of
            those. One of them alone is one group. In a bare list each is a group, and runs whose
            names differ only in a last number, such as ``dqn-0`` and ``dqn-1``, share one.
        metric: ``"return"``, ``"length"``, ``"eval_return"`` or a logged name.
        smooth: Each run's trailing ``"mean"``, ``"median"``, exponential average (``"ema"``), or
            ``None``.
        window: How many points that takes. By default 100, but at most a twenty-fifth of a run's
            points and at least a five-hundredth.
        center: The line: the runs' ``"mean"``, ``"median"`` or interquartile mean (``"iqm"``).
        band: A 95% bootstrap confidence interval of the centre (``"ci"``), one deviation each way
            (``"std"``), ``"minmax"``, the means of the runs above and below the centre
            (``"split"``), or ``None``.
        x: ``"steps"``, or ``"time"`` in seconds.
        frame_skip: Multiplies the steps of the x axis, to count frames.
        each_run: Also draw each run's own line.
        lengths: Also draw the episodes' lengths, in a second panel.
        target: A value to reach. The table then says how many runs did, and how soon.
        by: Split the runs by a key of their ``params.json`` or ``config.json``, by a list of keys,
            or by ``"name"``: a run's name without its last number.
        title: Of the figure.
        seed: Of the bootstrap.
    """
    options = Options(
        metric, smooth, window, center, band, x, frame_skip, each_run, lengths, target, title, seed
    )
    return Comparison(compare_once(Grouping(groups, by), options))


class Comparison(Public[ComparisonData]):
    """What :func:`compare` and :func:`follow` return. It shows itself in a cell."""

    def __init__(self, data: ComparisonData) -> None:
        self._internal = data

    @property
    def figure(self) -> Figure:
        """A matplotlib figure. Changes to it show in the cell and in ``save``."""
        return self._internal.figure

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label.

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
        """
        import pandas as pd

        parts = [
            pd.DataFrame({"group": summary.label, "step": summary.grid, **summary.spread._asdict()})
            for summary in self._internal.summaries
            if summary.scores
        ]
        if not parts:
            return pd.DataFrame(columns=["group", "step", *Spread._fields])
        curves = pd.concat(parts, ignore_index=True)
        whole = (curves.step % 1 == 0) & (curves.step < 2**53)
        if self._internal.options.x == "steps" and whole.all():
            curves["step"] = curves.step.astype(np.int64)
        return curves[curves.runs > 0].reset_index(drop=True)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure as ``.png``, ``.svg``, ``.pdf`` or ``.jpg``, and return the path.

        The file is replaced in one step, so that a viewer never sees half of it.
        """
        return self._internal.save(picture_path(path))

    def widget(self, env: EnvSource | None = None) -> Explorer[Comparison]:
        """An ipywidgets explorer: choose groups, metric, smoothing and axis, and replay a run.

        Args:
            env: What to replay on, for runs whose env cannot be made again from their folder.
        """
        from nbviz.comparison.explorer import Explorer

        return Explorer(self._internal, env, Comparison)

    def __repr__(self) -> str:
        groups = (f"{s.label} ({plural(len(s.scores), 'run')})" for s in self._internal.summaries)
        return f"<Comparison of {self._internal.options.metric}: {', '.join(groups)}>"

    def _repr_png_(self) -> object:
        if on_display := self._internal.on_display:
            on_display()
            self._internal.on_display = None
        return self.figure._repr_png_()  # type: ignore[attr-defined]
