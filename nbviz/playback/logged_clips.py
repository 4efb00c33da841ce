"""Evaluations that were played elsewhere, as the player takes them."""

from __future__ import annotations

import numpy as np

from nbviz.core.episode import Episode, Evaluation
from nbviz.core.history import HistoryData


def playable(history: HistoryData) -> dict[int, Evaluation]:
    """By row. A logged evaluation has one episode, which is its clip, or none."""
    played = history.numbered_evaluations()
    # Asking a stored evaluation reads its file, and one that has lengths was not logged.
    unmeasured = np.isnan(history.evaluations["length_mean"])
    logged = {row: _as_played(one) for row, one in played.items() if unmeasured[row] and one.logged}
    if logged and len(logged) == len(played) and not any(one.episodes for one in logged.values()):
        raise ValueError(
            "These evaluations were logged without frames, so there is nothing to replay. Pass "
            "frames= to run.log_evaluation."
        )
    return played | logged


def _as_played(evaluation: Evaluation) -> Evaluation:
    episodes = []
    if (logged := evaluation.logged) and logged.clip:
        unknown = np.full(logged.clip.frames - 1, np.nan)
        episode = Episode(
            episode_return=logged.mean,
            action_rows=unknown,
            reward_rows=unknown,
            clip=logged.clip,
            frames_only=True,
        )
        episodes.append(episode)
    return Evaluation(episodes, evaluation.step, time=evaluation.time)
