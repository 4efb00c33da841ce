"""The progress of episodes that are rendered while a cell waits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.playback.data import throttled

Report: TypeAlias = Callable[[int, int, float], None]
"""Told an episode's index, how many there are, and the share of it that is done."""


@contextmanager
def progress_bar() -> Iterator[Report]:
    """It is removed afterwards."""
    viewer = choose_viewer()

    def show(index: int, total: int, share: float) -> None:
        words = f"Rendering episode {index + 1} / {total}"
        viewer.status(Status(words, (index + share) / total))

    viewer.open()
    with ExitStack() as cleanup:
        cleanup.callback(viewer.close)
        cleanup.callback(viewer.status, Status(""))
        yield throttled(show)
