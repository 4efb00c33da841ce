"""Scenes in a notebook: once as an output that stays, or one after another in the same view."""

from __future__ import annotations

import secrets
import time
from base64 import b64encode
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from nbviz.charts import encoding, page
from nbviz.charts.encoding import Asset
from nbviz.charts.scene import Scene
from nbviz.core.arrays import Pixels
from nbviz.display import images
from nbviz.display.viewer import Bundle, Status

if TYPE_CHECKING:
    from nbviz.charts.widget import SceneWidget

KEPT_SIZE = 5_000_000
"""Characters. Clips and sliders' pictures get what the curves and the picture leave of it."""
_SCRIPT = 100_000
_ASSETS_A_MESSAGE = 2_000_000


class LiveView:
    """One view in the browser. ``set`` a scene, and then pass the view to a viewer's ``page``.

    Each message carries the whole scene, since Jupyter may drop one. Only assets go once.
    ``pause`` is how many seconds are meant to pass between messages, and so are no silence.
    """

    def __init__(self, pause: float = 0.0) -> None:
        self._pause = pause
        self._id = secrets.token_hex(8)
        self._count = -1
        self._state = "null"
        self._assets: list[Asset] = []
        self._sent: set[Hashable] = set()
        self._png: tuple[bytes, int] | None = None
        self._widget: SceneWidget | None = None
        self.final = False

    @property
    def state(self) -> str:
        """The last scene that was set, as JSON."""
        return self._state

    def set(self, scene: Scene, status: Status | None = None, *, final: bool = False) -> LiveView:
        """``final`` is for a scene that is to stay. A view of any other expects updates."""
        self._count, self.final = self._count + 1, final
        self._assets = list(encoding.assets_of(scene))
        note = scene.clip_note
        panels = ",".join(map(encoding.panel_json, scene.panels))
        picture = len(self._png[0]) * 8 // 3 if self._png else 0  # It is in the output twice.
        room = KEPT_SIZE - _SCRIPT - len(panels) - picture
        if final and len(kept := _within(self._assets, room)) < len(self._assets):
            note = f"A saved dashboard has {KEPT_SIZE / 1e6:g} MB at most. Use nbviz.replay(run)."
            self._assets = kept
        (width, _), cells = scene.grid.cells(max(len(scene.panels), 1))
        about = {
            "id": self._id,
            "count": self._count,
            "time": round(time.time()),
            "live": not final,
            "status": status and status._asdict(),
            "columns": width // cells[0].width,
            "size": cells[0][2:],
            "clips": [(row, playable.time) for row, playable in sorted(scene.clips.items())],
            "clips_coming": scene.clips_coming,
            "clip_note": note,
            "heading": scene.heading and scene.heading._asdict(),
            "pause": self._pause,
        }
        self._state = f'{encoding.to_json(about)[:-1]},"panels":[{panels}]}}'
        if self._widget is not None:
            self._update_widget(self._widget)
        return self

    def set_picture(self, pixels: Pixels, scale: int) -> LiveView:
        """What shows where scripts do not run, drawn at ``scale`` times the size to show."""
        self._png = images.png(pixels), pixels.shape[1] // scale
        return self

    def bundle(self) -> Bundle:
        """An output that needs no other."""
        png, width = self._png or (None, 0)
        markup = page.view(self._id, self._message(again=True), png, width)
        data = {"text/html": markup, "text/plain": "<nbviz picture>"}
        if png is None:
            return data, {}
        return data | {"image/png": b64encode(png).decode()}, {"image/png": {"width": width}}

    def place(self) -> str:
        """HTML that takes in the view that the page has already."""
        return page.view(self._id, None)

    def update(self) -> str:
        """HTML that shows nothing, and hands the view an update."""
        return page.update(self._message())

    def widget(self) -> SceneWidget:
        """The one widget of this view. It follows each later ``set``, from any thread."""
        if self._widget is None:
            from nbviz.charts.widget import SceneWidget

            self._widget = SceneWidget(state=self._state, assets=self._unsent())
        return self._widget

    def _update_widget(self, widget: SceneWidget) -> None:
        with widget.hold_sync():
            if (assets := self._unsent()) != "{}":
                widget.assets = assets
            widget.state = self._state

    def _message(self, *, again: bool = False) -> str:
        return f'{{"state":{self._state},"assets":{self._unsent(again=again)}}}'

    def _unsent(self, *, again: bool = False) -> str:
        """All of a final scene's assets. Else some that were not sent, or ``again`` some of all."""
        chosen = self._assets
        if not self.final:
            lacking = [asset for asset in chosen if again or asset.key not in self._sent]
            chosen = _within(lacking, _ASSETS_A_MESSAGE) or lacking[:1]
            self._sent &= {asset.key for asset in self._assets}
        self._sent |= {asset.key for asset in chosen}
        return encoding.assets_json(chosen)


def bundle(scene: Scene) -> Bundle:
    """For ``_repr_mimebundle_``."""
    from nbviz.charts.drawing.panel_axes import to_figure
    from nbviz.display import figures

    return LiveView().set(scene, final=True).set_picture(*figures.sharp(to_figure(scene))).bundle()


def _within(assets: Iterable[Asset], budget: int) -> list[Asset]:
    chosen = []
    for asset in assets:
        if asset.size <= budget:
            chosen.append(asset)
            budget -= asset.size
    return chosen
