"""A finished scene as an object that a user holds."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nbviz.charts.live import PICTURE_BYTES, SMALL_PICTURE_BYTES, LiveView
from nbviz.charts.scene import Scene
from nbviz.comparison.figure_output import (
    marimo_picture,
    picture_bundle,
    picture_path,
    save_figure,
    sharp,
)
from nbviz.display.images import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbviz.charts.widget import SceneWidget


class Drawn:
    """Shows its ``scene`` in a cell, and has it as a matplotlib figure."""

    _picture_bytes = PICTURE_BYTES
    _figure_is_taken = False
    """Whether the user has had the figure, and so may have changed it."""

    @cached_property
    def scene(self) -> Scene:
        raise NotImplementedError

    @property
    def figure(self) -> Figure:
        """A matplotlib figure. Changes to it show in ``save``, and in a cell as a plain picture."""
        self._figure_is_taken = True
        return self._figure

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure as ``.png``, ``.svg``, ``.pdf`` or ``.jpg``, and return the path.

        The file is replaced in one step, so that a viewer never sees half of it.
        """
        return save_figure(self._figure, picture_path(path))

    def kept_picture(self) -> Picture:
        return sharp(self._figure)

    def _repr_mimebundle_(self, **_: object) -> object:
        if self._figure_was_edited():
            return picture_bundle(self._figure)
        view = LiveView().set(self.scene, final=True)
        return view.set_picture(*self.kept_picture(), self._picture_bytes).bundle()

    def _display_(self) -> object:
        if self._figure_was_edited():
            return marimo_picture(self._figure)
        return sys.modules["marimo"].ui.anywidget(LiveView().set(self.scene, final=True).widget())

    @cached_property
    def _figure(self) -> Figure:
        return self._new_figure()

    def _new_figure(self) -> Figure:
        # ``import nbviz`` loads no matplotlib.
        from nbviz.charts.drawing.panel_axes import to_figure

        return to_figure(self.scene)

    def _figure_was_edited(self) -> bool:
        """The browser draws the scene, which knows nothing of what a user did to the figure."""
        if not self._figure_is_taken:
            return False
        return not np.array_equal(sharp(self._figure).pixels, sharp(self._new_figure()).pixels)


class SceneFigure(Drawn):
    """``about`` is what it says where it cannot be drawn."""

    _picture_bytes = SMALL_PICTURE_BYTES

    def __init__(self, scene: Scene, about: str) -> None:
        self.scene, self._about = scene, about

    def widget(self) -> SceneWidget:
        """The same as an ipywidgets widget."""
        return LiveView().set(self.scene, final=True).widget()

    def __repr__(self) -> str:
        return f"<{self._about}>"
