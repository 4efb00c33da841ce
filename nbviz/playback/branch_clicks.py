"""The kernel's side of a click on an action's bar in the widget."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Callable
from functools import partial

from nbviz.display.clips import CELL_BUDGET
from nbviz.playback import payload
from nbviz.playback.branches import Brancher, Question
from nbviz.playback.columns import Json
from nbviz.playback.data import EpisodeKey, ReplayData, throttled

_MOST_KEPT = 16
_FORGOTTEN = "These branches are no longer kept. Go back, and click the action again."


class BranchClicks:
    """Keeps the newest branches by number, so that they can be branched in their turn."""

    def __init__(
        self, replay: ReplayData, brancher: Brancher, send: Callable[[Json], None]
    ) -> None:
        self._replay = replay
        self._brancher = brancher
        self._send = send
        self._branches: dict[int, ReplayData] = {}
        self._numbers = itertools.count(1)

    def take(self, message: Json) -> None:
        _between_cells(partial(self._answer, message["key"], *map(int, message["whatIf"])))

    def _answer(self, key: str, number: int, row: int, index: int, step: int, action: int) -> None:
        report = throttled(lambda _, __, share: self._send({"key": key, "progress": share}))
        answer: Json = {"error": "The branch was interrupted. Click again to retry."}
        report(0, 1, 0.0)  # At once, so that the view knows that the kernel is there.
        try:
            replay = self._branches.get(number) if number else self._replay
            if replay is None:
                raise ValueError(_FORGOTTEN)
            question = Question(EpisodeKey(row, index), step, action)
            branches, _ = self._brancher.what_if(replay, question, report)
            packed = payload.pack(branches, CELL_BUDGET, list(branches.embedded))
            answer = {"branches": packed, "replay": self._keep(branches)}
        except Exception as error:  # A handler's traceback would be seen by nobody.
            answer = {"error": str(error) or repr(error)}
        finally:
            self._send({"key": key, **answer})

    def _keep(self, branches: ReplayData) -> int:
        number = next(self._numbers)
        self._branches[number] = branches
        self._branches.pop(number - _MOST_KEPT, None)
        return number


def _between_cells(work: Callable[[], None]) -> None:
    """A kernel may hand a click to another thread while a cell trains.

    A branch seeds the global generators and reads the weights, so it waits for the cells' thread.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    loop = getattr(getattr(shell, "kernel", None), "io_loop", None)
    if loop is None or threading.current_thread() is threading.main_thread():
        work()
    else:
        loop.add_callback(work)
