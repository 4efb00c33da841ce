"""What stays in the cell."""

from __future__ import annotations

from dataclasses import replace

from nbviz.dashboard.settings import Setting, Settings


class Clear(Setting):
    """Says which of nbviz's pictures are removed. Your own prints and figures never are.

    Args:
        between_episodes: Each played episode replaces the last. ``False`` keeps one picture for
            each episode.
        after_play: Remove the picture when a play ends.
        after_train: Remove the picture when a training ends.
    """

    def __init__(
        self, *, between_episodes: bool = True, after_play: bool = False, after_train: bool = False
    ) -> None:
        if after_play and not between_episodes:
            raise ValueError(
                "between_episodes=False keeps a picture of each episode, and after_play=True "
                "keeps none. Pass only one of them."
            )
        self._between_episodes = between_episodes
        self._after_play, self._after_train = after_play, after_train

    def _applied_to(self, settings: Settings) -> Settings:
        return replace(
            settings,
            keeps_episodes=not self._between_episodes,
            clears_after_play=self._after_play,
            clears_after_train=self._after_train,
        )
