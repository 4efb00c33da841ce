"""Several runs of each of several set-ups, side by side."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nbviz.comparison.groups import Group, Grouping, Groups
from nbviz.comparison.options import Options
from nbviz.comparison.summaries import Summary, summarize
from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.problems import LogError, Notes
from nbviz.core.text import plural
from nbviz.curves.bands import Spread

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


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
    return compared(Grouping(groups, by), options)


def compared(grouping: Grouping, options: Options) -> Comparison:
    groups = grouping.find()
    if absent := [cause for group in groups for cause in group.absent]:
        raise FileNotFoundError(absent[0])
    comparison = Comparison(groups, options)
    for summary in comparison._summaries:
        if not summary.scores:
            raise LogError(
                f"The group {summary.label!r} has no run to show. {summary.problems[-1]}"
            )
    comparison._warn()
    return comparison


class Comparison:
    """What :func:`compare` and :func:`follow` return. It shows itself in a cell."""

    def __init__(
        self,
        groups: list[Group],
        options: Options,
        looks: dict[str, int] | None = None,
        summarizer: Callable[[Group, Options], Summary] = summarize,
    ) -> None:
        self._groups, self._options = groups, options
        self._summaries = [summarizer(group, options) for group in groups]
        self._lengths = [
            summarizer(group, replace(options, metric="length", target=None))
            for group in (groups if options.lengths else ())
        ]
        self._looks = {} if looks is None else looks
        for group in groups:
            self._looks.setdefault(group.label, len(self._looks))
        self._on_display: Callable[[], None] | None = None

    @cached_property
    def figure(self) -> Figure:
        """A matplotlib figure. Changes to it show in the cell and in ``save``."""
        from nbviz.comparison.figure import draw

        return draw(self._summaries, self._lengths, self._options, self._looks)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, indexed by its label.

        ``runs``; ``steps`` and ``min_steps``, of the longest and the shortest run; ``final`` and
        ``best``, the centre of the runs' last and best smoothed values, each with the ``_low`` and
        ``_high`` of a 95% bootstrap interval. With a ``target``: how many runs ``reached`` it,
        and the median ``steps_to_target``, which is NaN unless more than half did.
        """
        import pandas as pd

        labels = pd.Index([summary.label for summary in self._summaries], name="group")
        return pd.DataFrame([summary.row(self._options) for summary in self._summaries], labels)

    @property
    def curves(self) -> pd.DataFrame:
        """What is drawn: ``group``, ``step``, ``center``, ``low``, ``high`` and ``runs``.

        ``step`` is in the units of the x axis. ``low`` and ``high`` are NaN where there is no band.
        """
        import pandas as pd

        parts = [
            pd.DataFrame({"group": summary.label, "step": summary.grid, **summary.spread._asdict()})
            for summary in self._summaries
            if summary.scores
        ]
        if not parts:
            return pd.DataFrame(columns=["group", "step", *Spread._fields])
        curves = pd.concat(parts, ignore_index=True)
        if self._options.x == "steps" and ((curves.step % 1 == 0) & (curves.step < 2**53)).all():
            curves["step"] = curves.step.astype(np.int64)
        return curves[curves.runs > 0].reset_index(drop=True)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure as ``.png``, ``.svg``, ``.pdf`` or ``.jpg``, and return the path.

        The file is replaced in one step, so that a viewer never sees half of it.
        """
        from nbviz.display import figures, style

        place, drawn = picture_path(path), io.BytesIO()
        look = {"dpi": style.DPI * figures.SHARP, "facecolor": "auto", "transparent": False}
        self.figure.savefig(drawn, format=place.suffix[1:].lower(), **look)  # type: ignore[arg-type]
        real = place.resolve()
        partial = real.with_name(f".nbviz-{os.getpid()}-{id(self)}.part")
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(drawn.getbuffer())
                partial.replace(real)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise type(error)(f"{place} cannot be written: {error.strerror}.") from None
        return place

    def widget(self, env: Any = None) -> Any:
        """An ipywidgets explorer: choose groups, metric, smoothing and axis, and replay a run.

        Args:
            env: What to replay on, for runs whose env cannot be made again from their folder.
        """
        from nbviz.comparison.explorer import Explorer

        return Explorer(self, env)

    def __repr__(self) -> str:
        groups = (f"{s.label} ({plural(len(s.scores), 'run')})" for s in self._summaries)
        return f"<Comparison of {self._options.metric}: {', '.join(groups)}>"

    def _repr_png_(self) -> Any:
        if self._on_display is not None:
            self._on_display()
            self._on_display = None
        shown: Any = self.figure
        return shown._repr_png_()

    def _pixels(self) -> tuple[Pixels, int]:
        """The picture, and how many times larger it is than it should be shown."""
        from nbviz.display import figures  # Not at the top: ``import nbviz`` loads no matplotlib.

        return figures.sharp_pixels(self.figure), figures.SHARP

    def _problems(self) -> str | None:
        notes, summaries = Notes(), self._summaries + self._lengths
        for problem in dict.fromkeys(problem for s in summaries for problem in s.problems):
            notes.add(problem)
        return notes.message()

    def _warn(self) -> None:
        if message := self._problems():
            checks.warn(f"This comparison lacks some data.\n{message}")


def picture_path(path: str | os.PathLike[str]) -> Path:
    place = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$x.png")
    if place.suffix.lower() not in _PICTURES:
        raise ValueError(
            f"The picture's name must end in .png, .svg, .pdf or .jpg, and {place} does not."
        )
    return place
