"""Choosing where a live picture goes."""

from __future__ import annotations

import sys
from typing import Any

from nbviz.adapters.frames import has_screen
from nbviz.output.cell import CellViewer
from nbviz.output.terminal import TerminalViewer
from nbviz.output.viewer import Viewer
from nbviz.output.widgets import WidgetViewer
from nbviz.output.window import WindowViewer


def in_notebook() -> bool:
    """Whether this is a Jupyter kernel, as opposed to a script or IPython in a terminal."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


def choose_viewer(show: bool = True, output: Any = None) -> Viewer:
    if not show:
        return Viewer()
    if output is not None:
        return WidgetViewer(output)
    if in_notebook():
        return CellViewer()
    return WindowViewer() if has_screen() else TerminalViewer()
