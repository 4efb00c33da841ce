"""A sweep's live comparison, and each job's status."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from nbviz.comparison.follow import Follower
from nbviz.comparison.groups import Grouping
from nbviz.comparison.live import LiveComparison
from nbviz.comparison.options import Options
from nbviz.core.text import plural
from nbviz.display.viewer import Status, Viewer
from nbviz.jobs.controls import State
from nbviz.jobs.folder import ENDED, UNDER_WAY, JobFolder
from nbviz.jobs.news import News

_STATUSES = (*ENDED, *UNDER_WAY, "waiting")
_MOST_ROWS = 24
_MOST_TRACEBACKS = 3
_PAUSE = 2.0


class SweepView:
    def __init__(self, folders: Sequence[JobFolder], labels: Sequence[str], viewer: Viewer) -> None:
        self._folders = folders
        groups: dict[str, list[str]] = {}
        for folder, label in zip(folders, labels, strict=True):
            groups.setdefault(label, []).append(str(folder.path))
        self._follower = Follower(Grouping(groups), Options(), [])
        self._shown = LiveComparison(viewer, _PAUSE)

    def news(self) -> Mapping[str, News]:
        return news_of(self._folders)

    def has_ended(self) -> bool:
        return have_ended(self._folders)

    def state(self) -> State:
        statuses = {folder: folder.status() for folder in self._folders}
        listed = self._folders
        if len(listed) > _MOST_ROWS:
            urgency = {"running": 0, "paused": 0, "failed": 1, "waiting": 2}
            listed = sorted(listed, key=lambda folder: urgency.get(statuses[folder], 3))
        rows = [_row(folder, statuses[folder]) for folder in listed[:_MOST_ROWS]]
        if more := len(listed) - len(rows):
            rows.append([f"and {more:,} more"])
        failed = [folder for folder, status in statuses.items() if status == "failed"]
        errors = "\n".join(f"{one.path.name}: {one.error()}" for one in failed[:_MOST_TRACEBACKS])
        is_over = all(status in ENDED for status in statuses.values())
        buttons = {} if is_over else {"Stop": partial(ask_to_stop, self._folders)}
        return State("", buttons, rows, errors)

    def open(self) -> None:
        self._shown.viewer.open()

    def draw(self, *, final: bool) -> None:
        line = Status(summary(self._folders))
        self._shown.show(self._follower.poll(exact=final), line, final=final)


def summary(folders: Sequence[JobFolder]) -> str:
    counts = Counter[str](folder.status() for folder in folders)
    parts = [f"{counts[status]:,} {status}" for status in _STATUSES if counts[status]]
    return " · ".join([plural(len(folders), "job"), *parts])


def have_ended(folders: Sequence[JobFolder]) -> bool:
    return all(folder.status() in ENDED for folder in reversed(folders))


def ask_to_stop(folders: Sequence[JobFolder]) -> None:
    """Those that wait come first, so that none takes the place of one that has stopped."""
    for folder in sorted(folders, key=lambda folder: folder.status() != "waiting"):
        folder.ask("stop")


def news_of(folders: Sequence[JobFolder]) -> dict[str, News]:
    return {f"{folder.path.name}: ": News(folder) for folder in folders}


def _row(folder: JobFolder, status: str) -> list[str]:
    progress = folder.progress()
    steps = ""
    if progress is not None and progress.total_steps:
        steps = f"{progress.step:,} / {progress.total_steps:,} steps"
    cause = folder.error().summary if status == "failed" else ""
    return [folder.path.name, status, steps, cause]
