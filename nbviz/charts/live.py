"""Scenes in a notebook: once as an output that stays, or one after another in the same view."""

from __future__ import annotations

import secrets
import time
from base64 import b64encode
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from nbviz.charts import completions, encoding, page
from nbviz.charts.encoding import Asset, Json
from nbviz.charts.pace import Pace
from nbviz.charts.scene import Scene
from nbviz.charts.stream import LEVELS, Stream
from nbviz.core.arrays import Pixels
from nbviz.display import images
from nbviz.display.viewer import Bundle, Status

if TYPE_CHECKING:
    from nbviz.charts.widget import SceneWidget

KEPT_SIZE = 5_000_000
"""Characters in a saved notebook. Assets get what the curves and the picture leave of it."""
_SCRIPT = 120_000
PICTURE_BYTES = 700_000
SMALL_PICTURE_BYTES = 120_000
"""For a scene of which a notebook may hold many."""
_ASSETS_A_MESSAGE = 1_000_000
_ASSETS_CHANNEL = LEVELS


class _State(NamedTuple):
    """``parts`` add up to the JSON of all that is not in the ``head``. Each panel is one."""

    head: Json
    parts: Sequence[str]


class LiveView:
    """One view in the browser. ``set`` a scene, and then pass the view to a viewer's ``page``.

    ``pause`` is how many seconds are meant to pass between updates, and so are no silence.
    """

    def __init__(self, pause: float = 0.0) -> None:
        self.id = secrets.token_hex(8)
        self.final = False
        self.bundle_size = 0
        """Characters of the last bundle."""
        self._pause = pause
        self._count = -1
        self._state = _State({}, [])
        self._stream = Stream()
        self._assets: list[Asset] = []
        self._sent: set[Hashable] = set()
        self._sent_too_much = False
        self._pace = Pace()
        self._png: tuple[bytes, int] | None = None
        self._widget: SceneWidget | None = None

    @property
    def state(self) -> str:
        """The last scene that was set, as JSON."""
        head, parts = self._state
        return f"{encoding.to_json(head)[:-1]},{''.join(parts)[1:]}"

    def set(
        self,
        scene: Scene,
        status: Status | None = None,
        *,
        final: bool = False,
        said_above: bool = False,
    ) -> LiveView:
        """``final`` is for a scene that is to stay. A view of any other expects updates.

        With ``said_above`` another output has the status, and only a reloaded page shows this one.
        """
        assets = list(encoding.assets_of(scene, completions.assets_of(scene.completions)))
        panels = [encoding.panel_json(panel) for panel in scene.panels]
        note = scene.clip_note
        if final and len(kept := _within(assets, self._room(panels))) < len(assets):
            note = f"A saved dashboard has {KEPT_SIZE / 1e6:g} MB at most. Use nbviz.replay(run)."
            assets = kept
        (width, _), cells = scene.grid.cells(max(len(scene.panels), 1))
        self._count += 1
        head: Json = {
            "count": self._count,
            "time": round(time.time(), 1),
            "live": not final,
            "status": status and status._asdict(),
            "said_above": said_above,
            "columns": width // cells[0].width,
            "size": cells[0][2:],
            "clips_coming": scene.clips_coming,
            "clip_note": note,
            "pause": max(self._pause, status.pause if status else 0),
            "completions": scene.completions and completions.about(scene.completions),
        }
        body = {
            "clips": [(number, clip.time) for number, clip in sorted(scene.clips.items())],
            "heading": scene.heading and scene.heading._asdict(),
            "slider": scene.slider and scene.slider._asdict(),
        }
        listed = [part for panel in panels for part in (",", panel)][1:]
        self._state = _State(head, [encoding.to_json(body)[:-1], ',"panels":[', *listed, "]}"])
        self._assets = assets
        self.final = final
        if self._widget is not None:
            self._widget.post(self.messages())
        return self

    def set_picture(self, pixels: Pixels, scale: int, limit: int = PICTURE_BYTES) -> LiveView:
        """What shows where scripts do not run, drawn at ``scale`` times the size to show."""
        self._png = images.png_within(pixels, limit), pixels.shape[1] // scale
        return self

    def bundle(self, kernel: str = "") -> Bundle:
        """An output that needs no other. A saved one can come back to the ``kernel`` of this id."""
        png, width = self._png or (None, 0)
        assets = self._saved_assets()
        self._sent |= {asset.key for asset in assets}
        self._pace.note_sent(assets)
        markup = page.view(self.id, self._whole(assets), png, width, kernel)
        data = {"text/html": markup, "text/plain": "<nbviz picture>"}
        metadata: dict[str, object] = {}
        if png is not None:
            data["image/png"] = b64encode(png).decode()
            metadata["image/png"] = {"width": width}
        self.bundle_size = sum(map(len, data.values()))
        return data, metadata

    def place(self) -> str:
        """HTML that takes in the view that the page has already."""
        return page.view(self.id, None)

    def update(self) -> dict[int, str]:
        """By channel, HTML that shows nothing and hands the view a message. Empty HTML has none."""
        messages = self.messages().items()
        return {channel: message and page.update(self.id, message) for channel, message in messages}

    def catch_up(self) -> list[str]:
        """The messages for a page that has missed some. Any thread may ask."""
        bases = [] if self.final else self._stream.bases
        return [self._whole(_within(self._assets, KEPT_SIZE)), *bases]

    def widget(self) -> SceneWidget:
        """The one widget of this view. It follows each later ``set``, from any thread."""
        if self._widget is None:
            from nbviz.charts.widget import SceneWidget

            self._widget = SceneWidget()
            if self._count >= 0:
                self._widget.post(self.messages())
        return self._widget

    def messages(self) -> dict[int, str]:
        """By channel, what has changed since they were last taken."""
        level, message = self._stream.add(*self._state, whole=self.final)
        messages = {level: message}
        if assets := self._assets_to_send():
            messages[_ASSETS_CHANNEL] = f'{{"assets":{encoding.assets_json(assets)}}}'
        elif self._sent_too_much:  # It must not stay there to be saved.
            messages[_ASSETS_CHANNEL] = ""
        self._sent_too_much = sum(asset.size for asset in assets) > _ASSETS_A_MESSAGE
        return messages

    def _whole(self, assets: Sequence[Asset]) -> str:
        return f'{{"state":{self.state},"assets":{encoding.assets_json(assets)}}}'

    def _assets_to_send(self) -> list[Asset]:
        """All of a final scene's. Else some of those that have not been sent."""
        if self.final:
            return self._assets
        lacking = [one for one in self._assets if not one.paced and one.key not in self._sent]
        chosen = _within(lacking, _ASSETS_A_MESSAGE) or lacking[:1]
        self._sent &= {asset.key for asset in self._assets}
        self._sent |= {asset.key for asset in chosen}
        return [*chosen, *self._pace.due([asset for asset in self._assets if asset.paced])]

    def _saved_assets(self) -> list[Asset]:
        """A live view leaves room for the outputs of its updates."""
        if self.final:
            return self._assets
        updates = LEVELS * encoding.saved_size(self._state.parts) + _ASSETS_A_MESSAGE
        return _within(
            self._assets, min(self._room(self._state.parts) - updates, _ASSETS_A_MESSAGE)
        )

    def _room(self, state: Sequence[str]) -> int:
        picture = len(self._png[0]) * 8 // 3 if self._png else 0  # It is in the output twice.
        return KEPT_SIZE - _SCRIPT - encoding.saved_size(state) - picture


def bundle(scene: Scene) -> Bundle:
    """For ``_repr_mimebundle_``."""
    from nbviz.charts.drawing.panel_axes import to_figure
    from nbviz.display import figures

    view = LiveView().set_picture(*figures.sharp(to_figure(scene)), SMALL_PICTURE_BYTES)
    return view.set(scene, final=True).bundle()


def _within(assets: Iterable[Asset], budget: int) -> list[Asset]:
    chosen = []
    for asset in assets:
        if asset.size <= budget:
            chosen.append(asset)
            budget -= asset.size
    return chosen
