"""The player as an ipywidget, which can ask the kernel for episodes that it does not hold."""

from __future__ import annotations

import threading
from typing import Any

import anywidget
import traitlets

from nbviz.display.clips import CELL_BUDGET
from nbviz.playback import page, payload
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData, throttled
from nbviz.playback.film_recorder import Film


class ReplayWidget(anywidget.AnyWidget):
    """Its traits count from 0, and link both ways.

    Attributes:
        step: The cursor. Past the episode's end, the last frame is shown.
        episode: Of the play, or of the evaluation.
        evaluation: The row of ``history.evaluations``; always 0 for a play.
    """

    _esm = f"export default {{ render: {page.script('widget', 'render')} }};"
    _css = page.style()
    _data = traitlets.Dict().tag(sync=True)

    step = traitlets.CInt(0, min=0).tag(sync=True)
    episode = traitlets.CInt(0, min=0).tag(sync=True)
    evaluation = traitlets.CInt(0, min=0).tag(sync=True)

    def __init__(self, replay: ReplayData) -> None:
        if not replay.embedded:
            raise ValueError("Nothing was played, so there is nothing for a widget to show.")
        self._replay = replay
        self._rendering = threading.Lock()
        replay.source.prepare()
        first = [key for key in (replay.start, replay.pinned) if key is not None]
        # A busy kernel sends nothing, so small clips are all sent at the start.
        size = sum(Film.of(each).bytes for each in replay.embedded.values())
        keys = list(replay.embedded) if size < CELL_BUDGET // 4 else first
        data = payload.pack(replay, CELL_BUDGET, keys)
        super().__init__(_data=data, **replay.start._asdict())
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return f"<Replay widget: episode {self.episode}, step {self.step}>"

    @traitlets.validate("evaluation", "episode")
    def _within_range(self, proposal: dict[str, Any]) -> int:
        name = proposal["trait"].name
        value = proposal["value"]
        curve = self._replay.curve
        if name == "evaluation":
            count = len(curve.steps) if curve else 1
        else:
            count = max(len(self._replay.source.episodes_of(self.evaluation)), 1)
        if value >= count:
            raise traitlets.TraitError(f"{name} must be from 0 to {count - 1}, not {value}.")
        return int(value)

    def _answer(self, _: object, message: Json, buffers: object) -> None:
        """Send the episode that a view asks for, or the reason why not."""
        key = EpisodeKey(*map(int, message["want"]))
        report = throttled(lambda share: self.send({"key": str(key), "progress": share}))
        answer: Json = {"error": "Rendering was interrupted. Click again to retry."}
        report(0.0)  # At once, so that the view knows that the kernel is there.
        try:
            with self._rendering:  # Some kernels run handlers on threads of their own.
                episode = self._replay.source.render(key, report)
            packed, _ = payload.pack_episodes(self._replay, {key: episode}, CELL_BUDGET)
            answer = {
                "episode": packed[str(key)],
                "menu": payload.menu(self._replay, key.evaluation),
            }
        except Exception as error:  # A handler's traceback would be seen by nobody.
            answer = {"error": str(error) or repr(error)}
        finally:
            self.send({"key": str(key), **answer})
