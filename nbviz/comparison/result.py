"""A comparison: its groups, their numbers and their picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from nbviz.charts.scene import Scene
from nbviz.comparison.aggregate import Aggregate
from nbviz.comparison.figure_output import sharp
from nbviz.comparison.groups import Group
from nbviz.comparison.options import Options
from nbviz.comparison.scene import describe
from nbviz.comparison.scene_figure import Drawn
from nbviz.comparison.scores import Normalization, task_scores
from nbviz.comparison.summaries import Summarizer, Summary, summarize
from nbviz.core import checks
from nbviz.core.problems import LogError, LogWarnings
from nbviz.core.text import plural
from nbviz.curves.bands import Spread
from nbviz.display.images import Picture
from nbviz.envs.api import EnvSource

if TYPE_CHECKING:
    import pandas as pd

    from nbviz.comparison.explorer import Explorer

_MOST_SHARP_PANELS = 12


class Comparison(Drawn):
    """What :func:`compare` and :func:`follow` return. It shows itself in a cell."""

    def __init__(
        self,
        groups: list[Group],
        options: Options,
        styles: dict[str, int],
        summarizer: Callable[[Group, Options], Summary] = summarize,
        *,
        keep_empty: bool = True,
    ) -> None:
        self.groups, self.options = groups, options
        self.styles = styles
        """Numbers the labels. Comparisons that share it keep each group's colour."""
        metrics = options.metrics
        lengths = ["length"] if options.lengths and "length" not in metrics else []
        each = [options.of_metric(metric) for metric in metrics + lengths]
        self._all = [summarizer(group, one) for one in each for group in groups]
        alive = {(s.label, s.panel) for s in self._all if s.scores and s.metric in metrics}
        self._drawn = [s for s in self._all if keep_empty or (s.label, s.panel) in alive]
        self.summaries = [summary for summary in self._drawn if summary.metric in metrics]
        """Those of the table: all that are drawn, but for the panel of lengths."""
        for summary in self.summaries:
            styles.setdefault(summary.label, len(styles))
        self.on_display: Callable[[], None] | None = None
        """Called once, when a cell first shows the comparison."""

    @cached_property
    def scene(self) -> Scene:
        return describe(self._drawn, self.options, self.styles)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label; and by ``metric`` and ``panel``, if any.

        ``runs``; ``steps`` and ``min_steps``, of the longest and the shortest run; ``final`` and
        ``best``, the centre of the runs' last and best smoothed values, each with the ``_low`` and
        ``_high`` of a 95% bootstrap interval; ``final_window`` and ``min_final_window``, the most
        and the fewest points that a run's smoothing took. With a ``target``: how many runs
        ``reached`` it, and the median ``steps_to_target``, which is NaN unless more than half did.
        """
        import pandas as pd

        keys = pd.DataFrame(map(self._keys, self.summaries))
        labels = pd.Index([summary.label for summary in self.summaries], name="group")
        index = pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else labels
        rows = [summary.row(self.options.of_metric(summary.metric)) for summary in self.summaries]
        return pd.DataFrame(rows, index)

    @property
    def curves(self) -> pd.DataFrame:
        """What is drawn: ``group``, ``step``, ``center``, ``low``, ``high`` and ``runs``.

        ``step`` is in the units of the x axis. ``low`` and ``high`` are NaN where there is no band.
        With panels or several metrics, the columns ``panel`` and ``metric`` come first.
        """
        import pandas as pd

        parts = [
            pd.DataFrame(self._keys(summary) | {"step": summary.grid} | summary.spread._asdict())
            for summary in self.summaries
            if summary.scores
        ]
        if not parts:
            return pd.DataFrame(columns=["group", "step", *Spread._fields])
        curves = pd.concat(parts, ignore_index=True)
        whole = (curves.step % 1 == 0) & (curves.step < 2**53)
        if self.options.x in ("steps", "episodes") and whole.all():
            curves["step"] = curves.step.astype(np.int64)
        return curves[curves.runs > 0].reset_index(drop=True)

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
        if metric is not None:
            checks.choice("metric", metric, self.options.metrics)
        options = self.options.of_metric(metric or self.options.metrics[0])
        scores = task_scores(self.groups, self.summaries, options, self.styles, normalize, at)
        return Aggregate(scores)

    def widget(self, env: EnvSource | None = None) -> Explorer[Comparison]:
        """An ipywidgets explorer: choose groups, metric, smoothing and axis, and replay a run.

        Args:
            env: What to replay on, for runs whose env cannot be made again from their folder.
        """
        from nbviz.comparison.explorer import Explorer

        compare = partial(Comparison, styles=self.styles, summarizer=Summarizer())
        shown = {summary.label for summary in self.summaries}
        groups = [group for group in self.groups if group.label in shown]
        return Explorer(groups, self.options, compare, env)

    def sharp_picture(self) -> Picture:
        return sharp(self._figure)

    def kept_picture(self) -> Picture:
        # A figure of many panels is wider than a page anyway, and a sharp one takes megabytes.
        if len(self.scene.panels) <= _MOST_SHARP_PANELS:
            return self.sharp_picture()
        from nbviz.display import figures

        return Picture(figures.pixels_of(self._figure), 1)

    def problems(self) -> str | None:
        problems = [problem for summary in self._all for problem in summary.problems]
        units: dict[object, dict[str, str]] = {}
        for summary in self._all:
            units.setdefault(summary.panel, {}).update(dict.fromkeys(summary.units, summary.label))
        for mixed in (one for one in units.values() if len(one) > 1):
            which = " and ".join(f"{unit} in {label!r}" for unit, label in mixed.items())
            fix = "Pass x= something that all have logged, such as 'episodes'."
            problems.insert(0, f"The x axis counts different things: {which}. {fix}")
        # What makes the numbers wrong comes first, since a long list is cut.
        problems.sort(key=lambda problem: "averages different" not in problem)
        notes = LogWarnings()
        for problem in dict.fromkeys(problems):
            notes.add(problem)
        return notes.message()

    def warn(self) -> None:
        if message := self.problems():
            checks.warn(f"This comparison lacks some data, or needs care.\n{message}")

    def check_not_empty(self) -> None:
        for metric in self.options.metrics:
            own = [summary for summary in self._all if summary.metric == metric]
            if not any(summary.scores for summary in own):
                cause = own[0].problems[-1]
                raise LogError(f"The group {own[0].label!r} has no run to show. {cause}")

    def __repr__(self) -> str:
        metrics = self.options.metrics
        counts = Counter[str]()
        for summary in self.summaries:
            counts[summary.label] += len(summary.scores) * (summary.metric == metrics[0])
        groups = (f"{label} ({plural(runs, 'run')})" for label, runs in counts.items())
        return f"<Comparison of {', '.join(metrics)}: {', '.join(groups)}>"

    def _repr_mimebundle_(self, **_: object) -> object:
        if self.on_display is not None:
            self.on_display()
            self.on_display = None
        return super()._repr_mimebundle_()

    def _keys(self, summary: Summary) -> dict[str, object]:
        """What tells a row from the others."""
        keys: dict[str, object] = {}
        if len(self.options.metrics) > 1:
            keys["metric"] = summary.metric
        if any(group.panel for group in self.groups):
            keys["panel"] = summary.panel.value if summary.panel else None
        return keys | {"group": summary.label}
