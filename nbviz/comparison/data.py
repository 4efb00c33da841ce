"""What lies behind a ``Comparison``: its groups, their numbers and their picture."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nbviz.comparison.groups import Group, Grouping
from nbviz.comparison.options import Options
from nbviz.comparison.sources import expanded
from nbviz.comparison.summaries import Summary, summarize
from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.problems import LogError, LogWarnings
from nbviz.storage import files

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
    ) -> None:
        self.groups, self.options, self.styles = groups, options, styles
        for group in groups:
            styles.setdefault(group.label, len(styles))
        self.summaries = [summarizer(group, options) for group in groups]
        self._lengths = [
            summarizer(group, replace(options, metric="length", target=None))
            for group in (groups if options.lengths else ())
        ]
        self.on_display: Callable[[], None] | None = None
        """Called once, when a cell first shows the comparison."""

    @cached_property
    def figure(self) -> Figure:
        from nbviz.comparison.figure import draw  # ``import nbviz`` loads no matplotlib.

        return draw(self.summaries, self._lengths, self.options, self.styles)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        labels = pd.Index([summary.label for summary in self.summaries], name="group")
        return pd.DataFrame([summary.row(self.options) for summary in self.summaries], labels)

    def pixels(self) -> tuple[Pixels, int]:
        """The picture, and how many times larger it is than it should be shown."""
        from nbviz.display import figures

        return figures.sharp_pixels(self.figure), figures.SHARP

    def save(self, place: Path) -> Path:
        from nbviz.display import figures, style

        drawn, kind, dpi = io.BytesIO(), place.suffix[1:].lower(), style.DPI * figures.SHARP
        self.figure.savefig(drawn, format=kind, dpi=dpi, facecolor="auto", transparent=False)
        real = place.resolve()
        draft = real.with_name(f".nbviz-{os.getpid()}-{id(self)}.part")
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            files.replace(real, drawn.getvalue(), draft=draft)
        except OSError as error:
            raise type(error)(f"{place} cannot be written: {error.strerror}.") from None
        return place

    def problems(self) -> str | None:
        notes, summaries = LogWarnings(), self.summaries + self._lengths
        for problem in dict.fromkeys(problem for s in summaries for problem in s.problems):
            notes.add(problem)
        return notes.message()

    def warn(self) -> None:
        if message := self.problems():
            checks.warn(f"This comparison lacks some data.\n{message}")


def compare_once(grouping: Grouping, options: Options) -> ComparisonData:
    """Of the logs as they are now, so a group with no run is an error."""
    groups = grouping.find()
    if absent := [cause for group in groups for cause in group.absent]:
        raise FileNotFoundError(absent[0])
    data = ComparisonData(groups, options, styles={})
    if empty := [summary for summary in data.summaries if not summary.scores]:
        raise LogError(f"The group {empty[0].label!r} has no run to show. {empty[0].problems[-1]}")
    data.warn()
    return data


def picture_path(path: str | os.PathLike[str]) -> Path:
    if (place := expanded(path)).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ValueError(
            f"The picture's name must end in .png, .svg, .pdf or .jpg, and {place} does not."
        )
    return place
