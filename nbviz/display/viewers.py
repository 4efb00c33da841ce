"""Choosing where a live picture goes."""

from __future__ import annotations

from nbviz.display.capture import capturing_outputs, in_notebook
from nbviz.display.cell import CellViewer
from nbviz.display.marimo_cell import MarimoViewer, in_marimo
from nbviz.display.terminal import TerminalViewer
from nbviz.display.viewer import NOWHERE, Viewer
from nbviz.display.widgets import CapturedViewer, WidgetViewer
from nbviz.display.window import WindowViewer
from nbviz.envs.frames import has_screen


def choose_viewer(show: bool = True, output: object = None) -> Viewer:
    if not show:
        return NOWHERE
    if output is not None:
        return WidgetViewer(output)
    if in_notebook():
        return CapturedViewer() if capturing_outputs() else CellViewer()
    if in_marimo():
        return MarimoViewer()
    return WindowViewer() if has_screen() else TerminalViewer()
