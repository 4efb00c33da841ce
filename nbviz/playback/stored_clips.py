"""The clips that a run has logged or left in its folder, for a dashboard that has no env."""

from __future__ import annotations

from collections.abc import Mapping

from nbviz.core.episode import Clip, Evaluation, filmed_clip
from nbviz.core.history import HistoryData
from nbviz.core.text import short
from nbviz.storage import clips
from nbviz.storage.played import StoredEvaluation

SHOWN_EPISODE = 0
"""The same in each evaluation, so that any two clips start alike."""
_MOST_CLIPS = 200


class StoredClips:
    """The ``Clips`` of the evaluations that a history has from a folder, or that were logged."""

    def __init__(self, history: HistoryData) -> None:
        self._history = history
        self._newest: Evaluation | None = None
        self._chosen: dict[int, Evaluation] = {}
        self._clips: dict[Evaluation, Clip] = {}

    @property
    def failure(self) -> str | None:
        lacking = [one for one in self._chosen.values() if one not in self._clips]
        last = lacking[-1] if lacking else None
        if last is not None and last.logged is not None:
            return "An evaluation from log_evaluation has a clip only if it was given frames."
        if isinstance(last, StoredEvaluation) and (why := clips.read_failure(last.folder)):
            return why
        if self._history.status == "running":
            return None
        return "nbviz.replay shows the evaluations that have no clip here."

    def ready(self) -> Mapping[int, Clip]:
        self._choose()
        found = {one: self._clips.get(one) or _clip_of(one) for one in self._chosen.values()}
        self._clips = {one: clip for one, clip in found.items() if clip is not None}
        return {row: self._clips[one] for row, one in self._chosen.items() if one in self._clips}

    def caption(self, row: int) -> str:
        evaluation = self._history.numbered_evaluations()[row]
        if evaluation.logged is not None:
            return f"mean return {short(evaluation.logged.mean, 4)}"
        episodes = evaluation.episodes
        if not episodes:
            return f"Episode {SHOWN_EPISODE + 1}"
        total = short(episodes[SHOWN_EPISODE].episode_return, 4)
        return f"Episode {SHOWN_EPISODE + 1} of {len(episodes):,} · return {total}"

    def wait(self, seconds: float) -> bool:
        return True

    def _choose(self) -> None:
        """Of very many evaluations, every 2nd, 4th or 8th, and the newest."""
        newest = self._history.played[-1] if self._history.played else None
        if newest is self._newest:
            return
        self._newest = newest
        numbered = self._history.numbered_evaluations()
        every = 2 ** (len(numbered) // _MOST_CLIPS).bit_length()
        self._chosen = {
            row: one
            for row, one in numbered.items()
            if isinstance(one, StoredEvaluation) or one.logged is not None
            if row % every == 0 or one is newest
        }


def _clip_of(evaluation: Evaluation) -> Clip | None:
    """One that was filmed as it was played is kept with its episode."""
    if isinstance(evaluation, StoredEvaluation):
        return clips.read(evaluation.folder, evaluation) or filmed_clip(evaluation)
    return filmed_clip(evaluation)
