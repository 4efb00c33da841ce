"""From what ``replay`` is given to a history, and the episodes of it that are wanted."""

from __future__ import annotations

from typing import Any, NamedTuple

from nbviz.core.episode import Evaluation
from nbviz.core.evaluation_table import owner_of
from nbviz.core.history import HistoryData
from nbviz.core.internal import internal
from nbviz.playback import selection
from nbviz.playback.lone_evaluations import history_around
from nbviz.readers.loading import history_of


class Source(NamedTuple):
    """``is_lone`` says that the history is only made around one evaluation, and has no curve."""

    history: HistoryData
    episodes: Any
    is_lone: bool = False


def read(source: object, episodes: object) -> Source:
    """The arguments are those of ``replay``."""
    if (owner := owner_of(source)) is not None:
        if episodes is not None:
            raise ValueError("These rows name their own episodes. Leave episodes= out.")
        source, episodes = owner, source
    if isinstance(source, HistoryData):
        return Source(source, episodes)
    if isinstance(source, Evaluation):
        return Source(history_around(source), _places(source, episodes), is_lone=True)
    if (history := history_of(source)) is not None:
        return Source(internal(history), episodes)
    if hasattr(source, "evaluation") and hasattr(source, "episode"):
        raise ValueError(
            "These rows no longer tell which run they are from, as after a file, a join or "
            "itertuples. Name it too: nbviz.replay(run, episodes=rows)."
        )
    raise TypeError(
        "replay takes a Run, a History, a run's folder, an Evaluation or rows of their tables, "
        f"not {source!r:.60}. To watch a policy as it is now, use nbviz.play(policy, env). For a "
        "list of episodes, use nbviz.Replay(episodes)."
    )


def _places(evaluation: Evaluation, episodes: Any) -> Any:
    """Rows have the evaluation's number in its run, where its own history has it first."""
    if isinstance(episodes, str) or not evaluation.episodes:
        return episodes
    if episodes is None:
        return range(len(evaluation.episodes))
    chosen = selection.from_rows(episodes, {evaluation.number: evaluation})
    return [key.episode for key in chosen.listed]
