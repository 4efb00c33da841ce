"""Routing events to subplots by their flags, and their pixels to a viewer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import TYPE_CHECKING, Any

from nbviz.adapters.isolation import isolated, stateful
from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext, PlayState
from nbviz.core.events import PLAY_EVENTS, TRAIN_EVENTS, Callback, Need, PlotType
from nbviz.core.internal import internal
from nbviz.dashboard.grid import Grid
from nbviz.dashboard.pace import Budget, Metronome
from nbviz.dashboard.plot import Plot, Setting
from nbviz.dashboard.progress import progress
from nbviz.dashboard.slot import Slot
from nbviz.display.viewer import Status, Viewer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbviz.dashboard.sheet import Sheet

_STATUS_INTERVAL, _LONGEST_SILENCE = 0.1, 1.0


class Dashboard:
    """The subplots of one training or play. An event only marks them stale; drawing comes later.

    Attributes:
        due: The ``perf_counter`` time from which ``poll`` has work to do.
        listeners: Called with each event, once it has marked its subplots.
        place: The viewer as it was given, even in a play that draws nothing live.
    """

    def __init__(
        self,
        context: AgentContext,
        callbacks: Sequence[Callback],
        viewer: Viewer | None = None,
        defaults: Callable[[], Sequence[Plot]] = tuple,
        *,
        fps: float | None = None,
    ) -> None:
        self.context = context
        self.viewer = self.place = viewer or Viewer()
        self.grid = Grid()
        self.keeps_episodes = self.removes_picture = False
        self.listeners: list[Callable[[PlotType], None]] = []
        self.due = math.inf
        self._playing = context.is_play
        chosen = [callback for callback in callbacks if isinstance(callback, Plot)]
        phase = PLAY_EVENTS if self._playing else TRAIN_EVENTS
        slots = [Slot(plot, optional=not chosen) for plot in chosen or defaults()]
        self.slots = [slot for slot in slots if slot.plot.plot_type & phase]
        self._chosen = bool(chosen)
        if self._playing and not (chosen and self.slots):
            self.viewer = Viewer()
        for callback in callbacks:
            if isinstance(callback, Setting):
                callback._configure(self)
        self._fps = fps
        self._metronome: Metronome | None = None
        self._budget = Budget()
        self._sheet: Sheet | None = None
        self._events = 0
        self._draw_count = -1
        """The sum of the slots' draws when the viewer last got a picture."""
        self._began = perf_counter()
        self._status_due = self._picture_due = 0.0
        self._drawing = self._ended = self._capture_failed = False

    @property
    def needs(self) -> Need:
        """What the subplots want kept. A default dashboard that nobody sees wants nothing."""
        needs = Need.NOTHING
        if self._chosen or self.viewer.shows_status or self.listeners:
            for slot in self.slots:
                needs |= slot.plot._needs
        return needs

    @property
    def age(self) -> float:
        """Seconds since ``begin``."""
        return perf_counter() - self._began

    def begin(self) -> None:
        self._began = perf_counter()
        with self._viewing():
            self.viewer.open()
            self.viewer.status(progress(self.context))
        if self.viewer.shows_status:
            self.due = 0.0
            info = internal(self.context).env_info
            if self._playing and info and (self._fps or self.viewer.shows_pictures):
                self._metronome = Metronome(self._fps or info.fps)

    def notify(self, event: PlotType) -> None:
        self._events |= event._value_  # A plain int: Flag's own | costs a microsecond.
        for listener in self.listeners:
            listener(event)
        if self._playing:
            self._follow_play(event)

    def poll(self) -> None:
        """Refresh, if the time budget allows."""
        start = perf_counter()
        if start < self.due:
            return
        if (late := start - self._picture_due) >= 0:
            first = self._sheet is None
            self._refresh(unseen_too=False)
            now = perf_counter()
            # The first draw imports matplotlib and loads fonts: no reason to slow later ones.
            cost, panels = 0.0 if first else now - start, len(self._sheet or ())
            self._picture_due = now + self._budget.wait_after(cost, late, panels)
        else:  # The progress line costs little, and shows that all is well between slow pictures.
            self._show_status()
        self.due = min(self._picture_due, perf_counter() + _LONGEST_SILENCE)

    def refresh(self) -> None:
        self._status_due = 0.0
        self._refresh(unseen_too=True)

    def figure(self) -> Figure:
        return self._draw(tight=True).figure

    def pixels(self) -> Pixels | None:
        """The picture now, as RGBA in a buffer that is reused; ``None`` while it has no panel."""
        sheet = self._draw(tight=self._ended)
        if all(slot.keeps_artists for slot in self.slots):  # Then no user's code runs now.
            return sheet.pixels()
        with self._isolated():
            return sheet.pixels()

    def end(self, error: BaseException | None = None) -> None:
        """Draw what is stale, and leave a sharp picture."""
        self.due, self._ended = math.inf, True
        if self.removes_picture:
            self._draw_unseen()
            with self._viewing():
                self.viewer.remove_picture()
        else:
            self._keep_picture()
        ending = "stopped" if internal(self.context).stopped else "done"
        if error is not None:
            ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        with self._viewing():
            gone = self.removes_picture and self._playing
            self.viewer.status(Status("") if gone else progress(self.context, ending=ending))
            self.viewer.close()

    def guard(self, plot: Any, hook: Callable[..., None]) -> Callable[..., None]:
        """A subplot's hook, made to fail its panel instead of the run."""
        slot = next((slot for slot in self.slots if slot.plot is plot), Slot(plot))

        def guarded(*arguments: Any) -> None:
            if slot.failure is None:
                with slot.guarded():
                    hook(*arguments)

        return guarded

    def capture(self, play: PlayState) -> Any:
        """The frame now, or ``None`` if the env has failed to render."""
        try:
            return None if self._capture_failed else play.frame
        except Exception as error:
            self._capture_failed = True
            for slot in self.slots:
                if Need.FRAME in slot.plot._needs:
                    slot.fail(error)
            return None

    def _follow_play(self, event: PlotType) -> None:
        play = self.context.play
        if event is PlotType.PLAY_EPISODE and play is not None:
            if self.keeps_episodes and len(play.episodes) < internal(play).planned:
                self._keep_picture()
                with self._viewing():
                    self.viewer.next_picture()
            elif self._chosen:
                self.refresh()
        elif self._metronome is None:
            self.poll()
        elif self._metronome.step():
            start = perf_counter()
            self._refresh(unseen_too=False)
            self._metronome.drew(perf_counter() - start)

    def _refresh(self, *, unseen_too: bool) -> None:
        if self._drawing:  # A user's draw has called back into the run.
            return
        if self.viewer.shows_pictures:
            with self._viewing():
                if self._anything_stale() and (pixels := self.pixels()) is not None:
                    self.viewer.picture(pixels)
                    self._draw_count = sum(slot.draws for slot in self.slots)
        elif unseen_too or self._chosen:
            self._draw_unseen()
        self._show_status()

    def _show_status(self) -> None:
        if perf_counter() >= self._status_due:
            self._status_due = perf_counter() + _STATUS_INTERVAL
            with self._viewing():
                self.viewer.status(progress(self.context))

    def _keep_picture(self) -> None:
        if not self.viewer.shows_pictures:
            self._draw_unseen()
            return
        with self._viewing():
            sheet = self._draw(tight=True)
            with self._isolated():
                still = sheet.still()
            if still is not None:
                self.viewer.still(*still)

    def _draw_unseen(self) -> None:
        """A user's own subplots run with no viewer too, so that a fault in one is found early."""
        if self._sheet is not None or not all(slot.keeps_artists for slot in self.slots):
            self._draw(tight=self._ended)

    def _anything_stale(self) -> bool:
        self._route()
        drawn_since = sum(slot.draws for slot in self.slots) != self._draw_count
        return drawn_since or any(slot.stale for slot in self.slots)

    def _route(self) -> None:
        events, self._events = PlotType(self._events), 0
        for slot in self.slots:
            slot.stale |= bool(slot.plot.plot_type & events)

    def _draw(self, *, tight: bool) -> Sheet:
        from nbviz.dashboard.sheet import Sheet

        if self._sheet is None:
            self._sheet = Sheet(self.context, self.slots, self.grid)
        if not self._drawing:
            self._route()
            with self._isolated():
                self._sheet.draw(tight=tight)
        return self._sheet

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        # Only a user's subplot can call the policy, and searching it takes time.
        users = [slot.plot for slot in self.slots if not slot.keeps_artists]
        train = self.context.train
        held = stateful(self.context.policy, internal(train).env, *users) if users and train else ()
        drawing, self._drawing = self._drawing, True
        try:
            with isolated(held):
                yield
        finally:
            self._drawing = drawing

    @contextmanager
    def _viewing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            broken, self.viewer = self.viewer, Viewer()
            self.due, self._metronome = math.inf, None
            checks.warn_failed("Showing the dashboard", error)
            with suppress(Exception):
                broken.status(Status(f"The dashboard failed ({error}). The run goes on."))
