"""Several runs of each of several set-ups, side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from nbviz.charts.axis_limits import Limits
from nbviz.comparison.groups import Grouping, Groups
from nbviz.comparison.options import Options
from nbviz.comparison.result import Comparison


def compare(
    groups: Groups,
    *,
    metric: str | Sequence[str] = "return",
    smooth: Literal["mean", "median", "ema"] | None = "mean",
    window: int | None = None,
    center: Literal["mean", "median", "iqm"] = "mean",
    band: Literal["ci", "std", "minmax", "split"] | None = "ci",
    x: str | None = None,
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
    run: str | Sequence[str] | None = None,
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
            A label's runs are one group. With no labels and no ``by``, runs are split by the
            settings that differ, other than the seed. In a bare list, runs whose names differ only
            in a last number, such as ``dqn-0`` and ``dqn-1``, belong together. A ``{key}`` in a
            path matches as ``*`` does, and becomes a setting.
        metric: ``"return"``, ``"length"``, ``"eval_return"``, a logged name, or a list of those.
        smooth: Each run's trailing ``"mean"``, ``"median"``, exponential average (``"ema"``), or
            ``None``.
        window: How many points that takes. By default 100, but at most a twenty-fifth of a run's
            points and at least a five-hundredth. A run with fewer points than the window that is
            given gets that default.
        center: The line: the runs' ``"mean"``, ``"median"`` or interquartile mean (``"iqm"``).
        band: A 95% bootstrap confidence interval of the centre (``"ci"``), one deviation each way
            (``"std"``), ``"minmax"``, the means of the runs above and below the centre
            (``"split"``), or ``None``.
        x: ``"steps"`` (the default), ``"time"`` in seconds, ``"episodes"``, the name of a column,
            or ``"rows"`` for a table's rows in their order.
        frame_skip: Multiplies the steps of the x axis, to count frames.
        each_run: Also draw each run's own line.
        lengths: Also draw the episodes' lengths, in a second panel.
        target: A value to reach. The table then says how many runs did, and how soon.
        by: A group for each value of a key of the runs' config, or of a list of keys, whatever
            else differs. ``"name"`` is a run's name without its last number.
        title: Of the figure.
        seed: Of the bootstrap.
        panels: A config key, such as ``"env"``. Each of its values gets a panel.
        xlim: The ``(low, high)`` to show, where either may be ``None``. The table ignores it.
        ylim: The same for the values, or a dict of those by metric.
        keep_failed: Keep the runs that ended with an error or were killed.
        run: The columns that tell a table's repeats apart, as ``seed`` does by its name. With
            ``[]``, each table is one run.
    """
    options = Options(
        metric=metric,
        smooth=smooth,
        window=window,
        center=center,
        band=band,
        x="steps" if x is None else x,
        frame_skip=frame_skip,
        each_run=each_run,
        lengths=lengths,
        target=target,
        title=title,
        seed=seed,
        xlim=xlim,
        ylim=ylim,
    )
    return compare_once(Grouping(groups, by, panels, keep_failed, x=x, run=run), options)


def compare_once(grouping: Grouping, options: Options) -> Comparison:
    """Of the logs as they are now, so a path with no run is an error."""
    groups = grouping.find()
    if absent := [cause for group in groups for cause in group.absent]:
        raise FileNotFoundError(str(absent[0]))
    comparison = Comparison(groups, options, styles={}, keep_empty=False)
    comparison.check_not_empty()
    comparison.warn()
    return comparison
