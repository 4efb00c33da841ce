"""What lies behind a ``Comparison``: its groups, their numbers and their picture."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nbviz.charts.scene import Scene
from nbviz.comparison.groups import Group, Grouping
from nbviz.comparison.options import Options
from nbviz.comparison.scene import describe
from nbviz.comparison.summaries import Summary, summarize
from nbviz.core import checks
from nbviz.core.problems import LogError, LogWarnings
from nbviz.curves.bands import Spread

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class ComparisonData:
    """``styles`` numbers the labels. Comparisons that share it keep each group's colour."""

    def __init__(
        self,
        groups: list[Group],
        options: Options,
        styles: dict[str, int],
        summarizer: Callable[[Group, Options], Summary] = summarize,
        *,
        keep_empty: bool = True,
    ) -> None:
        self.groups, self.options, self.styles = groups, options, styles
        metrics = options.metrics
        lengths = ["length"] if options.lengths and "length" not in metrics else []
        each = [options.of_metric(metric) for metric in metrics + lengths]
        self._all = [summarizer(group, one) for one in each for group in groups]
        alive = {(s.label, s.panel) for s in self._all if s.scores and s.metric in metrics}
        self.drawn = [s for s in self._all if keep_empty or (s.label, s.panel) in alive]
        self.summaries = [summary for summary in self.drawn if summary.metric in metrics]
        """Those of the table: all that are drawn, but for the panel of lengths."""
        for summary in self.summaries:
            styles.setdefault(summary.label, len(styles))
        self.on_display: Callable[[], None] | None = None
        """Called once, when a cell first shows the comparison."""
        self.figure_taken = False
        """Whether the user has had the figure, and so may have changed it."""

    @cached_property
    def scene(self) -> Scene:
        return describe(self.drawn, self.options, self.styles)

    @cached_property
    def figure(self) -> Figure:
        # ``import nbviz`` loads no matplotlib.
        from nbviz.charts.drawing.panel_axes import to_figure

        return to_figure(self.scene)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        keys = pd.DataFrame(map(self._keys, self.summaries))
        index: pd.Index[Any] = pd.Index([s.label for s in self.summaries], name="group")
        if keys.shape[1] > 1:
            index = pd.MultiIndex.from_frame(keys)
        rows = [summary.row(self.options.of_metric(summary.metric)) for summary in self.summaries]
        return pd.DataFrame(rows, index)

    @property
    def curves(self) -> pd.DataFrame:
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

    def _keys(self, summary: Summary) -> dict[str, Any]:
        """What tells a row from the others."""
        keys: dict[str, Any] = {"metric": summary.metric} if len(self.options.metrics) > 1 else {}
        if any(group.panel for group in self.groups):
            keys["panel"] = summary.panel.value if summary.panel else None
        return keys | {"group": summary.label}


def compare_once(grouping: Grouping, options: Options) -> ComparisonData:
    """Of the logs as they are now, so a path with no run is an error."""
    groups = grouping.find()
    if absent := [cause for group in groups for cause in group.absent]:
        raise FileNotFoundError(str(absent[0]))
    data = ComparisonData(groups, options, styles={}, keep_empty=False)
    data.check_not_empty()
    data.warn()
    return data
