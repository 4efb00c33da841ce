"""Recorded episodes."""

from __future__ import annotations

from nbviz.core.episode import Episode


class Replay:
    """The episodes of a play."""

    def __init__(self, episodes: list[Episode]) -> None:
        self.episodes = episodes
