"""The dashboard's curves, kept up to date in a picture file."""

from __future__ import annotations

import io
from collections.abc import Mapping
from os import PathLike
from time import perf_counter

import numpy as np

from nbviz.core import checks
from nbviz.core.context import AgentContext
from nbviz.core.events import TRAIN_EVENTS, Callback
from nbviz.core.internal import internal
from nbviz.core.text import duration, short
from nbviz.dashboard.board import Dashboard
from nbviz.plot import Loss, Metrics, Plot, Returns
from nbviz.storage import files

_FORMATS = ("jpg", "jpeg", "png", "svg", "pdf")
_SHARE = 0.03
"""The largest share of wall time that drawing takes, after its first ``_FREE_SECONDS``."""
_FREE_SECONDS = 3.0
_BETWEEN_EVALUATIONS = 10.0
"""Seconds from one picture to the next at the least, unless an evaluation asks for it."""
_TITLE_PIXELS = 30


class LearningCurve(Callback):
    """Keeps a picture of the returns, the losses and the other metrics up to date.

    It is drawn after each evaluation as far as time allows, now and then between them, and at the
    end. A viewer never finds it half written.

    Args:
        path: Its ending sets the format: ``.jpg``, ``.png``, ``.svg`` or ``.pdf``.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = checks.as_path("path", path)
        self._format = self._path.suffix.lower().lstrip(".")
        if self._format not in _FORMATS or self._path.is_dir():
            raise ValueError(f"{path} must name a file that ends in .jpg, .png, .svg or .pdf.")
        self._dashboard: Dashboard | None = None
        self._warned = self._evaluated = False
        self._drawn = self._next_free = 0.0

    def on_train_begin(self, context: AgentContext) -> None:
        self._dashboard = Dashboard(context, [], defaults=_plots)
        self._warned = self._evaluated = False
        self._drawn = self._next_free = perf_counter()

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval:
            self._evaluated = True
            self.on_train_episode_end(context)

    def on_train_episode_end(self, context: AgentContext) -> None:
        now = perf_counter()
        wanted = self._evaluated or now >= self._drawn + _BETWEEN_EVALUATIONS
        if wanted and self._next_free <= now + _FREE_SECONDS / _SHARE:
            self._write(context)
            self._evaluated, self._drawn = False, perf_counter()
            self._next_free = max(self._next_free, now) + (self._drawn - now) / _SHARE

    def on_train_metrics(self, context: AgentContext, metrics: Mapping[str, float]) -> None:
        self.on_train_episode_end(context)

    def on_train_end(self, context: AgentContext) -> None:
        self._write(context)
        self._dashboard = None

    def _write(self, context: AgentContext) -> None:
        try:
            if self._dashboard is not None:
                picture = self._draw(self._dashboard, _title(context))
                self._path.parent.mkdir(parents=True, exist_ok=True)
                files.replace(self._path, picture)
        except Exception as error:
            if not self._warned:
                self._warned = True
                checks.warn_failed(f"Writing {self._path}", error)

    def _draw(self, dashboard: Dashboard, title: str) -> bytes:
        from matplotlib.transforms import Bbox

        from nbviz.display import figures, style, text

        dashboard.notify(TRAIN_EVENTS)
        figure = dashboard.figure()
        width, height = figure.get_size_inches()
        title = text.wrap(title, width * style.DPI - 20, style.TITLE_SIZE, lines=2)
        above = (_TITLE_PIXELS + 16 * title.count("\n")) / style.DPI
        look = text.literal(title, style.TITLE_SIZE)
        heading = figure.text(0.5, 1 + above / 2 / height, title, ha="center", va="center", **look)
        picture = io.BytesIO()
        try:
            figure.savefig(
                picture,
                format=self._format,
                dpi=style.DPI * figures.SHARP,
                bbox_inches=Bbox.from_bounds(0, 0, width, height + above),
                facecolor=style.PAPER,
                transparent=False,
                **({"pil_kwargs": {"quality": 90}} if self._format.startswith("j") else {}),
            )
        finally:
            heading.remove()
        return picture.getvalue()


def _plots() -> list[Plot]:
    return [Returns(band="std"), Loss(), Metrics()]


def _title(context: AgentContext) -> str:
    history, train = internal(context.history), context.train
    parts = [history.name]
    if train is not None:
        parts += [f"{train.step:,} steps", duration(train.time)]
    for kind, returns in (
        ("evaluation", history.evaluations["return_mean"]),
        ("training", history.episodes["episode_return"]),
    ):
        if not np.isnan(returns).all():
            parts.append(f"best {kind} return {short(float(np.nanmax(returns)), 4)}")
            break
    return " · ".join(filter(None, parts))
