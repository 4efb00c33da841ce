"""A comparison that keeps up with logs which other processes are writing."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, Literal, overload

from nbviz.comparison.background import Following
from nbviz.comparison.figure_output import picture_path
from nbviz.comparison.groups import Group, Grouping, Groups
from nbviz.comparison.live import LiveComparison
from nbviz.comparison.options import Options
from nbviz.comparison.result import Comparison
from nbviz.comparison.sources import Member
from nbviz.comparison.summaries import Summarizer
from nbviz.core import checks
from nbviz.core.text import duration, plural
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.readers.experiments import experiment_ended

EVERY_SECONDS = 2.0
GRACE_SECONDS = 5.0
"""How long to wait for another run once all have finished: a script may train seeds in turn."""
RETRY_SECONDS = 30.0
_UNSEEN_GROWTH = 0.001
"""Of a curve's length: about a pixel."""
_ENDINGS = ("finished", "interrupted", "failed")


@overload
def follow(groups: Groups, *, block: Literal[True] = True, **options: Any) -> Comparison: ...
@overload
def follow(groups: Groups, *, block: Literal[False], **options: Any) -> Following: ...
def follow(
    groups: Groups,
    *,
    every_seconds: float = EVERY_SECONDS,
    timeout: float | None = None,
    idle_timeout: float | None = None,
    path: str | os.PathLike[str] | None = None,
    visdom: str | None = None,
    show: bool = True,
    output: object = None,
    by: str | Sequence[str] | None = None,
    panels: str | None = None,
    keep_failed: bool = False,
    run: str | Sequence[str] | None = None,
    block: bool = True,
    **options: Any,
) -> Comparison | Following:
    """Keep a comparison up to date while other processes write, and return the last one.

    Runs may appear later, and only what has changed is read again. It ends on an
    interrupt, on a timeout, or when every run has ended. nbviz's own runs and Ray Tune's
    experiments say when they have; other tools' logs do not.

    Args:
        groups: As for :func:`compare`.
        every_seconds: The pause between two looks at the files.
        timeout: End after this many seconds.
        idle_timeout: End when nothing has changed for this many seconds, instead of when every
            run has finished. For other tools' logs, and for jobs that wait in a queue.
        path: A picture file to keep up to date.
        visdom: The address of a visdom server, on which one window is kept up to date.
        show: ``False`` shows nothing here.
        output: An ``ipywidgets.Output`` to show in.
        by: As for :func:`compare`.
        panels: As for :func:`compare`.
        keep_failed: As for :func:`compare`.
        run: As for :func:`compare`.
        block: ``False`` returns at once, and keeps the cell up to date while others run. That goes
            on until a timeout, until the cell is run again, or until ``stop()`` is called on the
            result, which returns the last comparison.
        **options: The others of :func:`compare`, such as ``metric`` and ``band``.
    """
    known = [option.name for option in fields(Options)]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(
            f"follow has no option {unknown[0]!r}. It takes every_seconds, timeout, idle_timeout, "
            f"path, visdom, show, output, by, panels, keep_failed, run, block, "
            f"{', '.join(known)}."
        )
    chosen = Options(**options)
    grouping = Grouping(groups, by, panels, keep_failed, x=options.get("x"), run=run)
    viewer = choose_viewer(show, output)
    follower = Follower(grouping, chosen, destinations_for(chosen, path, visdom))
    pace = Pace(every_seconds, timeout, idle_timeout)
    shown = LiveComparison(viewer, pace.every)
    viewer.open()  # Here, since a thread's first output lands in whichever cell is running.
    if not block:
        return Following(lambda stop: follower.run(shown, pace, stop), shown)
    comparison = follower.run(shown, pace)
    comparison.on_display = viewer.remove_picture  # Else the cell would show it twice.
    comparison.warn()
    return comparison


class Destination:
    """A file or a server that is sent each new comparison.

    A failure at the first try is raised, since it is likely a wrong name and nothing is lost yet.
    A later one warns once, and it is then retried now and then until it works again.
    """

    def __init__(self, send: Callable[[Comparison], object]) -> None:
        self._send = send
        self.delivered: Comparison | None = None
        self._warned = False
        self._retry_at = 0.0

    def offer(self, comparison: Comparison, *, last: bool = False) -> None:
        if comparison is self.delivered or (time.monotonic() < self._retry_at and not last):
            return
        try:
            self._send(comparison)
            self.delivered = comparison
        except OSError as error:
            if self.delivered is None:
                raise
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if not self._warned:
                self._warned = True
                checks.warn(f"{error} nbviz goes on, and tries every {RETRY_SECONDS:g} seconds.")


def destinations_for(
    options: Options, path: str | os.PathLike[str] | None, visdom: str | None
) -> list[Destination]:
    made = []
    if path is not None:
        place = picture_path(path)
        made.append(Destination(lambda comparison: comparison.save(place)))
    if visdom is not None:
        from nbviz.display.visdom import VisdomWindow

        window = VisdomWindow(visdom, options.title or ", ".join(options.metrics))
        made.append(Destination(lambda comparison: window.show(*comparison.sharp_picture())))
    return made


class Pace:
    """How often to look and for how long, checked."""

    def __init__(self, every: float, timeout: float | None, idle: float | None) -> None:
        self.every = checks.positive("every_seconds", every)
        # With no time at all, there is still one poll.
        self.limit = (
            math.inf if timeout is None else timeout and checks.positive("timeout", timeout)
        )
        self.idle = None if idle is None else checks.positive("idle_timeout", idle)


class Follower:
    def __init__(
        self, grouping: Grouping, options: Options, destinations: Sequence[Destination]
    ) -> None:
        self._grouping, self._options, self._destinations = grouping, options, destinations
        self._summarizer = Summarizer()
        self._styles: dict[str, int] = {}
        self._comparison: Comparison | None = None
        self._groups: list[Group] = []
        self._outline: list[object] = []
        self._started = self._changed = time.monotonic()

    def poll(self, *, exact: bool = True) -> Comparison:
        """The comparison now. If nothing has changed, it is the same object as last time.

        Smoothing takes time for every point of a run. So unless it is ``exact``, it is also the
        same until some curve has grown by enough to show.
        """
        groups = self._grouping.find()
        if groups != self._groups:
            self._groups = groups
            self._changed = time.monotonic()
        if self._comparison is not None and groups == self._comparison.groups:
            return self._comparison
        outline: list[object] = [_outline(group) for group in groups]
        if self._comparison is None or exact or outline != self._outline:
            self._comparison = Comparison(groups, self._options, self._styles, self._summarizer)
            self._outline = outline
        return self._comparison

    def run(
        self, shown: LiveComparison, pace: Pace, stop: threading.Event | None = None
    ) -> Comparison:
        """It closes the open viewer. With ``stop``, finished runs are no reason to end."""
        try:
            try:
                ending = self._loop(shown, pace, stop)
            except KeyboardInterrupt:
                if self._comparison is None:
                    raise
                ending = "interrupted"
            comparison = self.poll()
            self._deliver(comparison, last=True)
            shown.show(comparison, self._status(comparison.groups, ending), final=True)
        except Exception as error:
            if stop is not None:  # A thread's traceback would land in some other cell.
                shown.fail(Status(f"Following has stopped. {error}"))
            raise
        finally:
            shown.viewer.close()
        return comparison

    def _loop(self, shown: LiveComparison, pace: Pace, stop: threading.Event | None) -> str:
        """Returns why it ended."""
        last_running, idle, deadline = None, pace.idle, self._started + pace.limit
        while True:
            began = time.monotonic()
            stopping = stop is not None and stop.is_set()
            comparison = self.poll(exact=False)
            busy = time.monotonic() - began
            finished = _all_ended(comparison.groups)
            self._deliver(comparison)
            if not finished:
                last_running = time.monotonic()
            if idle is not None:
                end = self._changed + idle
                ending = f"nothing changed for {duration(idle)}"
            elif stop is not None:  # The next training may be begun in another cell at any time.
                end, ending = math.inf, "timed out"
            elif last_running is None:  # All had finished before the first poll.
                return "done"
            elif finished:
                end = max(self._changed, last_running) + GRACE_SECONDS
                ending = "done"
            else:
                end, ending = math.inf, ""
            # By the time at which this poll began, so that the last one misses nothing.
            if began >= min(end, deadline):
                return ending if began >= end or (finished and idle is None) else "timed out"
            if stopping:
                return "stopped"
            shown.show(comparison, self._status(comparison.groups))
            # Logs that are slow to read are read less often: the trainings may need the CPU.
            pause = min(max(pace.every, 2 * busy), min(end, deadline) - time.monotonic())
            (time.sleep if stop is None else stop.wait)(max(pause, 0))

    def _deliver(self, comparison: Comparison, *, last: bool = False) -> None:
        for destination in self._destinations:
            destination.offer(comparison, last=last)

    def _status(self, groups: list[Group], ending: str | None = None) -> Status:
        members = {member for group in groups for member in group.members}
        parts = [f"{'Followed' if ending else 'Following'} {plural(len(members), 'run')}"]
        endings = Counter(map(_ending, members))
        parts += [f"{endings[word]:,} {word}" for word in _ENDINGS if endings[word]]
        if died := sum(len(group.died) for group in groups):
            parts.append(f"{died:,} more failed")
        if damaged := sum(member.problem is not None for member in members):
            parts.append(f"{damaged:,} not read in full")
        now = time.monotonic()
        parts.append(duration(now - self._started))
        parts.append(ending or f"last change {duration(now - self._changed)} ago")
        return Status(" · ".join(parts))


def _outline(group: Group) -> object:
    """All about a group that a picture shows, with its tables' lengths rounded."""
    runs = []
    for member in [*group.members, *group.died]:
        parts = member.data.sets().values() if member.data else ()
        tables = [
            t for one in parts for t in (one.episodes, one.evaluations, *one.metrics.values())
        ]
        lengths = [int(math.log1p(len(table)) / _UNSEEN_GROWTH) for table in tables]
        runs.append((member.history, member.status, member.finished, member.problem, lengths))
    return group.label, group.panel, group.problems, runs


def _all_ended(groups: list[Group]) -> bool:
    return all(not group.absent and all(map(_ending, group.members)) for group in groups)


def _ending(member: Member) -> str | None:
    """One of ``_ENDINGS``, or ``None`` while it may write more."""
    ended = None if member.path is None else experiment_ended(member.path)
    if ended is None:
        ended = member.finished or member.status == "failed"
    if not ended:
        return None
    return member.status if member.status in _ENDINGS else "finished"
