"""The browser's renderer as a widget."""

from __future__ import annotations

import anywidget
import traitlets

from nbviz.charts import page


class SceneWidget(anywidget.AnyWidget):
    """``state`` is always whole. ``assets`` holds those that were sent last."""

    _esm = page.script("widget")
    css = traitlets.Unicode(page.asset("charts.css")).tag(sync=True)
    state = traitlets.Unicode("null").tag(sync=True)
    assets = traitlets.Unicode("{}").tag(sync=True)
