"""One training for one press.

A kernel gets a second click only when the training is over, and cannot tell that it is old. So the
browser must hold it back.
"""

from __future__ import annotations

from pathlib import Path

import anywidget
import traitlets


class PressGuard(anywidget.AnyWidget):
    """Guards the button of class ``nbviz-train`` in the box around it, of ``nbviz-experiment``.

    Attributes:
        handled: Add 1 when a press has been dealt with, to let the next one through.
    """

    _esm = Path(__file__).with_name("press_guard.js").read_text(encoding="utf-8")
    handled = traitlets.Int(0).tag(sync=True)
