"""Rendering the episodes that a training's replay holds, within its time and its size."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter

from nbviz.core import checks
from nbviz.core.episode import Episode
from nbviz.display.clips import CELL_BUDGET
from nbviz.display.viewer import Status, Viewer
from nbviz.display.viewers import choose_viewer
from nbviz.playback import payload
from nbviz.playback.data import EpisodeKey, throttled
from nbviz.playback.renderer import EpisodeRenderer
from nbviz.playback.selection import Choice

_ROOM = 0.9 * CELL_BUDGET
"""The rest is for the script and the poster."""


def render_choice(
    renderer: EpisodeRenderer,
    choice: Choice,
    stored: Callable[[EpisodeKey], Episode],
    seconds: float,
) -> tuple[dict[EpisodeKey, Episode], str | None]:
    """The episodes, and the limit that left others out. Those rendered before cost no time."""
    keys, began = [*choice.needed, *choice.optional], perf_counter()
    rendered: dict[EpisodeKey, Episode] = {}
    viewer: Viewer | None = None
    limit, size, count = None, 0, 0

    @throttled
    def report(share: float) -> None:
        if viewer is not None:
            words = f"Rendering episode {count + 1} / {len(keys)}"
            viewer.status(Status(words, (count + share) / len(keys)))

    with ExitStack() as stack:
        for count, key in enumerate(keys):
            optional, episode = count >= len(choice.needed), stored(key)
            if (shown := renderer.ready(key, episode)) is None:
                if optional and perf_counter() - began > seconds:
                    limit = f"since rendering stops after max_seconds={seconds:g}"
                    continue
                if viewer is None:
                    viewer = _open(stack, renderer)
                shown = renderer.render(key, episode, report)
            if (size := size + payload.cost(shown)) > _ROOM and optional:
                limit = f"to stay within {CELL_BUDGET / 1e6:g} MB"
                break
            rendered[key] = shown
    if failures := renderer.failures:
        checks.warn(f"In {len(failures)} of {len(rendered)} episodes: {failures[0]}")
    return rendered, limit


def _open(stack: ExitStack, renderer: EpisodeRenderer) -> Viewer:
    """A progress bar, which is removed afterwards."""
    viewer = choose_viewer()
    viewer.open()
    stack.callback(viewer.close)
    stack.callback(viewer.status, Status(""))
    stack.enter_context(renderer.open())
    return viewer
