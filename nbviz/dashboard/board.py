"""Routing events to subplots by their flags, and what they show to a viewer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import or_
from time import perf_counter
from typing import TYPE_CHECKING

from nbviz.charts.scene import Panel
from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.events import PLAY_EVENTS, TRAIN_EVENTS, Callback, Need, PlotType, needs_of
from nbviz.dashboard.browser import BrowserView
from nbviz.dashboard.budget import Budget
from nbviz.dashboard.plot import BuiltIn, Plot
from nbviz.dashboard.progress import progress
from nbviz.dashboard.settings import Listener, Observer, listeners_of, settings_of
from nbviz.dashboard.slots import Slots
from nbviz.dashboard.subplot import Subplot
from nbviz.display.viewer import Status, Viewer
from nbviz.policies.isolation import preserved, stateful

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbviz.dashboard.figure import DashboardFigure

_STATUS_INTERVAL, _LONGEST_SILENCE = 0.1, 1.0
_SHARP = 2


class Dashboard:
    """The subplots of one training or play. An event only marks them stale; drawing comes later.

    Attributes:
        viewer: Where it is shown: nowhere in a play that draws nothing live, or after a failure.
        place: The viewer as it was given, even in a play that draws nothing live.
    """

    def __init__(
        self,
        context: AgentContext,
        callbacks: Sequence[Callback],
        viewer: Viewer | None = None,
        defaults: Callable[[], Sequence[Plot]] = tuple,
    ) -> None:
        self.context = context
        self.callbacks = callbacks
        self.viewer = self.place = viewer or Viewer()
        self.settings = settings_of(callbacks)
        self._observers = [callback for callback in callbacks if isinstance(callback, Observer)]
        self._listeners: list[Listener] = []
        self._due = math.inf
        self._playing = context.is_play
        chosen = [callback for callback in callbacks if isinstance(callback, Plot)]
        phase = PLAY_EVENTS if self._playing else TRAIN_EVENTS
        subplots = [Subplot(plot, optional=not chosen) for plot in chosen or defaults()]
        self.subplots = [subplot for subplot in subplots if subplot.plot.plot_type & phase]
        self._chosen = bool(chosen)
        if self._playing and not (chosen and self.subplots):
            self.viewer = Viewer()
        self._budget = Budget()
        self._figure: DashboardFigure | None = None
        self._events = 0
        self._slots = Slots(context, self.subplots, self.settings.grid)
        self._browser = BrowserView(context, self.settings.grid)
        self._shown = self._paused = -1
        """The count of updates when the viewer last got a picture."""
        self._updates = 0
        self._status_due = self._picture_due = 0.0
        self._drawing = self._ended = False

    @property
    def needs(self) -> Need:
        """What the subplots want kept. A default dashboard that nobody sees wants nothing."""
        needs = Need.NOTHING
        if self._chosen or self.viewer.shows_status or self._observers:
            for subplot in self.subplots:
                needs |= needs_of(subplot.plot)
        return needs

    @property
    def plot_type(self) -> PlotType:
        return reduce(or_, (subplot.plot.plot_type for subplot in self.subplots), PlotType.NONE)

    def include(self, kind: Callable[[], Plot]) -> None:
        """Add a subplot for something that the user has logged to see, unless it has one."""
        if not any(type(subplot.plot) is kind for subplot in self.subplots):
            self.subplots.append(Subplot(kind(), optional=True))

    def begin(self) -> None:
        self._listeners = listeners_of(self._observers, self)
        with self._viewing():
            self.viewer.open()
            self._show_status()
        if self.viewer.shows_status:
            self._due = 0.0

    def notify(self, event: PlotType) -> None:
        self._events |= event._value_  # A plain int: Flag's own | costs a microsecond.
        for listener in self._listeners:
            listener(event)

    def poll(self) -> None:
        """Refresh, if the time budget allows."""
        if (start := perf_counter()) < self._due:
            return
        if (late := start - self._picture_due) >= 0:
            before = len(self._slots.all), self._figure
            self._refresh(unseen_too=False)
            now, panels = perf_counter(), len(self._slots.all)
            # A panel's first draw may import matplotlib or load fonts: no reason to slow others.
            cost = now - start if before == (panels, self._figure) else 0.0
            if self.viewer.shows_html:  # The browser draws the others.
                panels = sum(slot.panel is None for slot in self._slots.all)
            self._picture_due = now + self._budget.wait_after(cost, late, panels)
            if self.viewer.keeps_pictures and self._browser.wants_picture():
                with self._viewing(), self._browser.taking_picture():
                    self._browser.set_picture(self.pixels(), 1)
        else:  # The progress line costs little, and shows that all is well between slow pictures.
            self._show_status()
        self._due = min(self._picture_due, perf_counter() + _LONGEST_SILENCE)

    def refresh(self) -> None:
        self._status_due = 0.0
        self._refresh(unseen_too=True)

    def pause(self) -> None:
        """Between two cells of an open run: leave a view that is fit to be saved."""
        self._route()
        if self._paused != self._updates:
            self._paused = self._updates
            if self.viewer.keeps_pictures:
                with self._viewing():
                    self._browser.set_picture(self.pixels(), 1)
        self.refresh()

    def show_once(self, events: PlotType, status: Status) -> None:
        """In place of ``begin`` and ``end``, for results that are all there."""
        self._ended = True
        self.notify(events)
        self.viewer.open()
        self._keep_picture()
        self.viewer.status(status)
        self.viewer.close()

    def show_now(self) -> None:
        """Redraw for a viewer, and not otherwise, whatever the time budget says."""
        self._refresh(unseen_too=False)

    def figure(self) -> Figure:
        return self._draw(tight=True).figure

    def pixels(self) -> Pixels | None:
        """The picture now, as RGBA in a buffer that is reused; ``None`` while it has no panel."""
        figure = self._draw(tight=self._ended)
        if all(subplot.keeps_artists for subplot in self.subplots):  # Then no user's code runs now.
            return figure.pixels()
        with self._isolated():
            return figure.pixels()

    def end(self, error: BaseException | None = None) -> None:
        """Draw what is stale, and leave a sharp picture."""
        self._due, self._ended = math.inf, True
        ending = "stopped" if self.context.stopped else "done"
        if error is not None:
            ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        status, settings = progress(self.context, ending=ending), self.settings
        if settings.clears_after_play if self._playing else settings.clears_after_train:
            status = Status("") if self._playing else status
            self._draw_unseen()
            with self._viewing():
                self.viewer.remove_picture()
        else:
            self._keep_picture(waits=error is None)
        with self._viewing():
            self.viewer.status(status)
            self.viewer.close()

    def guard(self, plot: Plot, hook: Callable[..., None]) -> Callable[..., None]:
        """A subplot's hook, made to fail its panel instead of the run."""
        subplot = next(
            (subplot for subplot in self.subplots if subplot.plot is plot), Subplot(plot)
        )

        def guarded(*arguments: object) -> None:
            if subplot.failure is None:
                with subplot.guarded():
                    hook(*arguments)

        return guarded

    def begin_episode(self) -> None:
        """Show a play's start state. A user's own ``draw`` may count on a step, so it waits."""
        for subplot in self.subplots:
            if isinstance(subplot.plot, BuiltIn) and PlotType.PLAY_STEP in subplot.plot.plot_type:
                subplot.stale = True
        for listener in self._listeners:
            listener(PlotType.PLAY_STEP)

    def end_episode(self, *, last: bool) -> None:
        """Of a play."""
        if self.settings.keeps_episodes and not last:
            self._keep_picture()
            with self._viewing():
                self.viewer.next_picture()
            self._browser = BrowserView(self.context, self.settings.grid)
        elif self._chosen:
            self.refresh()

    def _refresh(self, *, unseen_too: bool) -> None:
        if self._drawing:  # A user's draw has called back into the run.
            return
        if self.viewer.shows_html:
            with self._viewing():
                panels, due = self._panels(), self._status_is_due()
                self._browser.show(self.viewer, panels, progress(self.context), anyway=due)
            return
        if self.viewer.shows_pictures:
            with self._viewing():
                self._route()
                if self._shown != self._updates and (pixels := self.pixels()) is not None:
                    self.viewer.picture(pixels)
                    self._shown = self._updates
        elif unseen_too or self._chosen:
            self._draw_unseen()
        self._show_status()

    def _show_status(self) -> None:
        if self._status_is_due():
            with self._viewing():
                if self.viewer.shows_html:
                    self._browser.show(self.viewer, None, progress(self.context), anyway=True)
                else:
                    self.viewer.status(progress(self.context))

    def _status_is_due(self) -> bool:
        if due := perf_counter() >= self._status_due:
            self._status_due = perf_counter() + _STATUS_INTERVAL
        return due

    def _keep_picture(self, *, waits: bool = False) -> None:
        if not self.viewer.shows_pictures:
            self._draw_unseen()
            return
        with self._viewing():
            self._describe(final=True)
            still, own = None, not all(slot.subplot.in_marks for slot in self._slots.all)
            if own or self.viewer.keeps_pictures or not self.viewer.shows_html:
                figure = self._draw(tight=True)
                with self._isolated():
                    still = figure.still()
            if self.viewer.shows_html:
                panels = [slot.panel or figure.image(slot, sharp=still) for slot in self._slots.all]
                self._browser.set_picture(still if self.viewer.keeps_pictures else None, _SHARP)
                self._browser.keep(self.viewer, panels, waits=waits)
            elif still is not None:
                self.viewer.still(still, _SHARP)

    def _panels(self) -> list[Panel]:
        """For the browser. matplotlib draws only what a scene cannot describe."""
        self._describe(final=False)
        if all(slot.panel for slot in self._slots.all):
            return [slot.panel for slot in self._slots.all if slot.panel]
        figure = self._draw(tight=False, marks=False)
        with self._isolated():
            return [slot.panel or figure.image(slot) for slot in self._slots.all]

    def _draw_unseen(self) -> None:
        """A user's own subplots run with no viewer too, so that a fault in one is found early."""
        if self._figure is not None or not all(subplot.keeps_artists for subplot in self.subplots):
            self._draw(tight=self._ended)

    def _route(self) -> None:
        events, self._events = PlotType(self._events), 0
        for subplot in self.subplots:
            if subplot.plot.plot_type & events:
                subplot.stale, self._updates = True, self._updates + 1

    def _describe(self, *, final: bool) -> None:
        if not self._drawing:
            self._route()
            self._slots.update(final=final)

    def _draw(self, *, tight: bool, marks: bool = True) -> DashboardFigure:
        from nbviz.dashboard.figure import DashboardFigure

        if self._figure is None:
            self._figure = DashboardFigure(self.context, self._slots)
        if not self._drawing:
            self._describe(final=tight)
            with self._isolated():
                self._figure.draw(tight=tight, marks=marks)
        return self._figure

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        # Only a user's subplot can call the policy, and searching it takes time.
        users = [subplot.plot for subplot in self.subplots if not subplot.keeps_artists]
        train = self.context.train
        held = stateful(self.context.policy, train.env, *users) if users and train else ()
        drawing, self._drawing = self._drawing, True
        try:
            with preserved(held):
                yield
        finally:
            self._drawing = drawing

    @contextmanager
    def _viewing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            broken, self.viewer = self.viewer, Viewer()
            self._due = math.inf
            checks.warn_failed("Showing the dashboard", error)
            with suppress(Exception):
                broken.status(Status(f"The dashboard failed ({error}). The run goes on."))
