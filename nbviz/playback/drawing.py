"""The user's own picture of an episode, and where its steps lie in it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from nbviz.core import checks
from nbviz.core.episode import Drawing, Episode
from nbviz.display import images, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw: TypeAlias = Callable[["Axes", Episode], object]

_SIZE = (760, 220)
_NO_INFOS = "episode.infos is None, since no number in the env's info is known for this episode."


class Drawer:
    """Calls the user's ``draw``, if there is one. A failure costs that picture and nothing else."""

    def __init__(self, draw: Draw | None) -> None:
        if draw is not None and not callable(draw):
            raise TypeError(f"draw must be a function of (axes, episode), not {draw!r:.60}.")
        self.draw = draw
        self._has_warned = False

    def add_to(self, episode: Episode) -> None:
        if self.draw is None:
            return
        try:
            drawing: Drawing | str = _drawing(self.draw, episode)
        except Exception as error:
            drawing = f"draw failed: {error!r:.300}"
            if episode.infos is None:
                error.add_note(f"{_NO_INFOS} {episode.why_no_frames or ''}")
            if not self._has_warned:
                self._has_warned = True
                checks.warn_failed("draw", error)
        episode.views = replace(episode.views, drawing=drawing)


def _drawing(draw: Draw, episode: Episode) -> Drawing:
    from PIL.Image import Quantize

    from nbviz.display import figures

    figure = figures.new_figure(*_SIZE)
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot()
    figures.style_axes(axes)
    axes.set_prop_cycle(color=style.PALETTE)
    axes.set_xmargin(0)
    draw(axes, copy.deepcopy(episode))  # It may change the arrays that it is given.
    _show_every_step(axes, len(episode))
    picture = images.as_image(figures.sharp_pixels(figure)).convert("RGB")
    # With a palette it takes a third of the bytes, and a page may hold a hundred pictures.
    png = images.encode(picture.quantize(method=Quantize.MAXCOVERAGE), "PNG")
    box = axes.get_position()
    low, high = axes.get_xlim()
    start, end = (box.x0 + box.width * (x - low) / (high - low) for x in (0, len(episode)))
    return Drawing(png, (start, end), (box.x0, box.y0, box.x1, box.y1))


def _show_every_step(axes: Axes, steps: int) -> None:
    """Limits that the user has set are kept."""
    low, high = sorted(axes.get_xlim())
    is_plain = axes.get_xscale() == "linear" and not axes.xaxis.have_units()
    if not is_plain or low > steps or high < 0:
        raise ValueError(
            f"The picture's x axis must count the episode's steps, from 0 to {steps:,}, for the "
            "cursor to run along it. Use axes.plot(values), and put dates in the tick labels."
        )
    if axes.get_autoscalex_on():
        axes.set_xbound(min(low, 0), max(high, steps))
