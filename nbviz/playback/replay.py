"""Recorded episodes, and the player that shows them.

``play`` and ``replay`` make one. So can a loop that steps an env itself: see ``teach/attempt.py``.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbviz.core import checks
from nbviz.core.env_names import ActionNames, EnvNames, ObservationNames
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Episode
from nbviz.core.text import plural
from nbviz.display.clips import CELL_BUDGET
from nbviz.envs import sources
from nbviz.envs.api import EnvSource, check_env
from nbviz.envs.describe import describe
from nbviz.envs.recipe import EnvRecipe
from nbviz.playback import page, replay_file
from nbviz.playback.branches import Brancher, Question
from nbviz.playback.data import EpisodeKey, PlayedEpisodes, ReplayData
from nbviz.playback.lone_evaluations import with_frames
from nbviz.playback.options import discount, film_options, info_names
from nbviz.playback.origin import origin_of
from nbviz.playback.outcomes import BranchData
from nbviz.playback.progress_bar import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from nbviz.playback.widget import ReplayWidget


class Replay:
    """Episodes in a player that runs in the browser alone. It shows itself in a cell.

    Args:
        episodes: Such as those of other replays, or of an evaluation.
        env: An id, a factory or an env like the one that they were played on. Episodes that have no
            frames are rendered on it. By default an evaluation's are rendered on their own.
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
        env: EnvSource | EnvInfo | None = None,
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
        traced, gamma = info_names(info), discount(gamma)
        source = None if isinstance(env, EnvInfo) else env
        about = EnvNames(action_names, observation_names).on(_describe(env, played))
        film = film_options(traced, None, None, None)
        played = with_frames(played, source, film)
        self.brancher = Brancher(source, film)
        self.episodes = list(played)
        self.data = ReplayData(
            about.id or "Replay",
            about,
            {EpisodeKey(0, index): episode for index, episode in enumerate(played)},
            PlayedEpisodes(played),
            start=EpisodeKey(0, int(side_by_side)),
            pinned=EpisodeKey(0, 0) if side_by_side else None,
            labels=names,
            info=traced,
            gamma=gamma,
        )
        self.data.warn_of_unknown_info()

    def what_if(
        self, step: int, action: Any = None, *, episode: int = 0, policy: Any = None
    ) -> Branches:
        """Play an episode again up to ``step``, take another action, and let the policy go on.

        >>> from nbviz import play
        >>> played = play(lambda observation: 0, "CartPole-v1", seed=0)
        >>> played.what_if(3, "right").episodes[1].actions[:5]
        array([0, 0, 0, 1, 0])

        The result is a replay of the episode and then its branches, whose ``table`` has a row for
        each. They are played on copies of the env and the policy.

        Args:
            step: From 0, as the player counts.
            action: An action, or a discrete one's name. By default each discrete action that is
                allowed there, of up to 32.
            episode: Its place in ``episodes``.
            policy: To follow, as it is now. By default the episode's own, with the checkpoint of
                its training step if there is one.
        """
        count = len(self.episodes)
        index = checks.count("episode", episode, least=-count)
        if index >= count:
            raise ValueError(f"episode is {index:,}, and this has {plural(count, 'episode')}.")
        keys = {one: key for key, one in (self.data.embedded | self.data.unfilmed).items()}
        question = Question(keys[self.episodes[index]], step, action, policy)
        with progress_bar() as report:
            data, warning = self.brancher.what_if(self.data, question, report)
        if warning:
            checks.warn(warning)
        return Branches(data, self.brancher)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the player as ``.html``, or the episodes in turn as ``.mp4`` or ``.gif``."""
        place = checks.as_path("path", path)
        replay_file.save(self.data, place)
        return place

    def widget(self) -> ReplayWidget:
        """The player as an ipywidget, with ``step``, ``episode`` and ``evaluation`` traits.

        For a training, it renders any episode of any evaluation when that is chosen. A click on an
        action's bar does ``what_if``.
        """
        from nbviz.playback.widget import ReplayWidget

        widget = ReplayWidget(self.data, self.brancher)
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


class Branches(Replay):
    """What ``what_if`` gives: an episode, and then its branches."""

    data: BranchData

    def __init__(self, data: BranchData, brancher: Brancher) -> None:
        self.data = data
        self.brancher = brancher
        self.episodes = list(data.embedded.values())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each of ``episodes``: its action's prediction, and what followed."""
        import pandas as pd

        return pd.DataFrame(self.data.outcomes.rows)

    def __repr__(self) -> str:
        count, step = len(self.episodes) - 1, self.data.outcomes.step
        what = f"an episode and {count:,} branch{'es' * (count != 1)} at step {step:,}"
        return f"<Replay: {what}. {' '.join(self.data.outcomes.notes)}>"


def _describe(env: EnvSource | EnvInfo | None, episodes: list[Episode]) -> EnvInfo:
    """With no env, that of the episodes if they agree on one."""
    if env is None:
        first, *others = [origin_of(episode).env_info for episode in episodes] or [None]
        return first if first and all(other == first for other in others) else EnvInfo()
    if isinstance(env, EnvInfo):
        return env
    if not (isinstance(env, str) or sources.is_factory(env)):
        check_env(env)
        return describe(env)
    with closing(EnvRecipe.of(env)) as recipe:
        return describe(recipe.own)
