"""The player as an ipywidget, which can ask the kernel for episodes that it does not hold."""

from __future__ import annotations

import threading
from typing import Any

import anywidget
import traitlets

from nbviz.display.clips import CELL_BUDGET
from nbviz.playback import page, payload
from nbviz.playback.branch_clicks import BranchClicks
from nbviz.playback.branches import Brancher
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData, throttled
from nbviz.playback.film_recorder import Film
from nbviz.playback.outcomes import BranchData


class ReplayWidget(anywidget.AnyWidget):
    """Its traits count from 0, and link both ways.

    Attributes:
        step: The cursor. Past the episode's end, the last frame is shown.
        episode: Of the play, or of the evaluation.
        evaluation: The row of ``history.evaluations``; always 0 for a play. Setting it opens the
            episode that a click on the curve would, so set ``episode`` after it.
    """

    _esm = f"export default {{ render: {page.script('render', 'detours', 'widget')} }};"
    _css = page.style()
    _data = traitlets.Dict().tag(sync=True)
    _followed = traitlets.Int(None, allow_none=True).tag(sync=True)
    """The episode that was last pinned or picked."""

    step = traitlets.CInt(0, min=0).tag(sync=True)
    episode = traitlets.CInt(0, min=0).tag(sync=True)
    evaluation = traitlets.CInt(0, min=0).tag(sync=True)

    def __init__(self, replay: ReplayData, brancher: Brancher) -> None:
        if not replay.embedded:
            raise ValueError("Nothing was played, so there is nothing for a widget to show.")
        self._replay = replay
        self._open = replay.start
        self._rendering = threading.Lock()
        replay.source.prepare()
        first = [key for key in (replay.start, replay.pinned) if key is not None]
        # A busy kernel sends nothing, so small clips are all sent at the start.
        size = sum(Film.of(each).bytes for each in replay.embedded.values())
        keys = list(replay.embedded) if size < CELL_BUDGET // 4 else first
        data = payload.pack(replay, CELL_BUDGET, keys)
        step = replay.outcomes.step if isinstance(replay, BranchData) else 0
        super().__init__(_data=data, step=step, **replay.start._asdict())
        self._clicks = BranchClicks(replay, brancher, self.send)
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return f"<Replay widget: episode {self.episode}, step {self.step}>"

    def notify_change(self, change: Any) -> None:
        """A view hears of an evaluation and of the episode that it opens in one message."""
        with self.hold_sync():
            super().notify_change(change)

    @traitlets.observe("evaluation", "episode")
    def _move(self, _: object) -> None:
        before = self._open
        self._open = EpisodeKey(self.evaluation, self.episode)
        has_moved = self.evaluation != before.evaluation
        was_picked = self.episode != before.episode
        curve = self._replay.curve
        if was_picked and not has_moved:
            self._followed = self.episode
        elif has_moved and not was_picked and curve and curve.playable[self.evaluation]:
            number = curve.openings.episode(self.evaluation, self._followed)
            self._open = EpisodeKey(self.evaluation, number)
            self.episode = number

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
        if "whatIf" in message:
            self._clicks.take(message)
            return
        key = EpisodeKey(*map(int, message["want"]))
        report = throttled(lambda share: self.send({"key": str(key), "progress": share}))
        answer: Json = {"error": "Rendering was interrupted. Click again to retry."}
        report(0.0)  # At once, so that the view knows that the kernel is there.
        try:
            with self._rendering:  # Some kernels run handlers on threads of their own.
                episode = self._replay.source.render(key, report)
            packed, _ = payload.pack_episodes(self._replay, {key: episode}, CELL_BUDGET)
            answer = {"episode": packed[str(key)]}
        except Exception as error:  # A handler's traceback would be seen by nobody.
            answer = {"error": str(error) or repr(error)}
        finally:
            menu = payload.menu(self._replay, key.evaluation)
            self.send({"key": str(key), "menu": menu, **answer})
