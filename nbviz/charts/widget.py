"""The browser's renderer as a widget."""

from __future__ import annotations

from collections.abc import Mapping

import anywidget
import traitlets

from nbviz.charts import page


class SceneWidget(anywidget.AnyWidget):
    """Has the last message of each channel: the stream's three levels, and the assets."""

    _esm = page.script("widget")
    css = traitlets.Unicode(page.asset("charts.css")).tag(sync=True)
    channel0 = traitlets.Unicode().tag(sync=True)
    channel1 = traitlets.Unicode().tag(sync=True)
    channel2 = traitlets.Unicode().tag(sync=True)
    channel3 = traitlets.Unicode().tag(sync=True)

    def post(self, messages: Mapping[int, str]) -> None:
        with self.hold_sync():
            for channel, message in messages.items():
                setattr(self, f"channel{channel}", message)
