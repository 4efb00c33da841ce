"""Recorded episodes, and the player that shows them.

``play`` and ``replay`` make one. So can a loop that steps an env itself: see ``teach/attempt.py``.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from nbviz.core.checks import as_path
from nbviz.core.env_names import ActionNames, EnvNames, ObservationNames
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.text import plural
from nbviz.display.clips import CELL_BUDGET
from nbviz.envs.api import AnyEnv, check_env
from nbviz.envs.describe import describe
from nbviz.playback import page, replay_file
from nbviz.playback.data import EpisodeKey, PlayedEpisodes, ReplayData
from nbviz.playback.options import discount, info_names

if TYPE_CHECKING:
    from nbviz.playback.widget import ReplayWidget


class Replay:
    """Episodes in a player that runs in the browser alone. It shows itself in a cell.

    Args:
        episodes: Such as those of other replays.
        env: The env that they were played on, for its id and the names of its actions.
        labels: One for each episode.
        side_by_side: Open with the first episode pinned beside the second.
        action_names: As :class:`Run` takes them.
        observation_names: Likewise.
        info: The numeric entries of ``info`` to show, each with a trace.
        gamma: The discount of the return that predicted values are set against.

    Attributes:
        episodes: Those that were played; of a training, one for each evaluation shown.
    """

    def __init__(
        self,
        episodes: Iterable[Episode],
        env: AnyEnv | EnvInfo | None = None,
        *,
        labels: Iterable[str] | None = None,
        side_by_side: bool = False,
        action_names: ActionNames | None = None,
        observation_names: ObservationNames | None = None,
        info: Iterable[str] | str | None = None,
        gamma: float | None = None,
    ) -> None:
        played = list(episodes)
        strays = [each for each in played if not isinstance(each, Episode)]
        if strays:
            raise TypeError(
                f"A Replay takes episodes, such as play(...).episodes, not {strays[0]!r}."
            )
        names = None if labels is None else [str(label) for label in labels]
        if names is not None and len(names) != len(played):
            raise ValueError(f"labels has {len(names)} names for {plural(len(played), 'episode')}.")
        if side_by_side and len(played) < 2:
            raise ValueError("side_by_side needs two episodes.")
        if env is not None and not isinstance(env, EnvInfo):
            check_env(env)
            env = describe(env)
        about = EnvNames(action_names, observation_names).on(env or EnvInfo())
        self.episodes = list(played)
        self.data = ReplayData(
            about.id or "Replay",
            about,
            {EpisodeKey(0, index): episode for index, episode in enumerate(played)},
            PlayedEpisodes(played),
            start=EpisodeKey(0, int(side_by_side)),
            pinned=EpisodeKey(0, 0) if side_by_side else None,
            labels=names,
            info=info_names(info),
            gamma=discount(gamma),
        )
        self.data.warn_of_unknown_info()

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the player as ``.html``, or the episodes in turn as ``.mp4`` or ``.gif``."""
        place = as_path("path", path)
        replay_file.save(self.data, place)
        return place

    def widget(self) -> ReplayWidget:
        """The player as an ipywidget, with ``step``, ``episode`` and ``evaluation`` traits.

        For a training, it renders any episode of any evaluation when that is chosen.
        """
        from nbviz.playback.widget import ReplayWidget

        widget = ReplayWidget(self.data)
        self.data.make_way()
        return widget

    def _repr_html_(self) -> str | None:
        return page.fragment(self.data, CELL_BUDGET) if self.data.make_way() else None

    def _display_(self) -> object:
        """For marimo, which would put the HTML in a frame that is too low for it."""
        return self.widget() if self.data.embedded else "Nothing was played."

    def __repr__(self) -> str:
        steps = plural(sum(map(len, self.episodes)), "step")
        return f"<Replay: {plural(len(self.episodes), 'episode')}, {steps}>"
