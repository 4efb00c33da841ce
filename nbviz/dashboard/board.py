"""Routing events to subplots by their flags, and what they show to a viewer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, reduce
from operator import or_
from time import perf_counter
from typing import TYPE_CHECKING

from nbviz.charts.marks import Series
from nbviz.charts.presenters import Content, Renewal, presenter_for
from nbviz.charts.scene import Panel, Scene, marks_in
from nbviz.core import checks
from nbviz.core.arrays import Pixels
from nbviz.core.context import AgentContext
from nbviz.core.events import PLAY_EVENTS, TRAIN_EVENTS, Callback, Need, PlotType, needs_of
from nbviz.dashboard.budget import Budget
from nbviz.dashboard.closed_panels import ClosedPanels
from nbviz.dashboard.plot import BuiltIn, Plot
from nbviz.dashboard.progress import progress
from nbviz.dashboard.scene_clips import SceneClips
from nbviz.dashboard.settings import Listener, Observer, listeners_of, settings_of
from nbviz.dashboard.slots import Slots
from nbviz.dashboard.subplot import Subplot
from nbviz.display.images import Picture
from nbviz.display.viewer import NOWHERE, Status, Viewer
from nbviz.policies.copies import copied
from nbviz.policies.isolation import held_still

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nbviz.dashboard.figure import DashboardFigure

_STATUS_INTERVAL, _LONGEST_SILENCE = 0.1, 1.0
_RENEWAL = Renewal(first=120.0, every=120.0, share=0.004)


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
        self.viewer = self.place = viewer or NOWHERE
        self.settings = settings_of(callbacks)
        self._observers = [callback for callback in callbacks if isinstance(callback, Observer)]
        self._listeners: list[Listener] = []
        self.due = math.inf
        """The time before which ``poll`` does nothing."""
        self._playing = context.is_play
        chosen = [callback for callback in callbacks if isinstance(callback, Plot)]
        phase = PLAY_EVENTS if self._playing else TRAIN_EVENTS
        subplots = [Subplot(plot, optional=not chosen) for plot in chosen or defaults()]
        self.subplots = [subplot for subplot in subplots if subplot.plot.plot_type & phase]
        self._chosen = bool(chosen)
        if self._playing and not (chosen and self.subplots):
            self.viewer = NOWHERE
        self._is_seen = self.viewer is not NOWHERE
        self._presenter = presenter_for(self.viewer, _RENEWAL)
        self._budget = Budget()
        self._figure: DashboardFigure | None = None
        self._figure_is_taken = False
        self._events = 0
        self._slots = Slots(context, self.subplots, self.settings.grid)
        self._closed = ClosedPanels(context, self.subplots)
        self._clips = SceneClips(context)
        self._version = 0
        """Grows whenever a subplot goes stale."""
        self._rasterized = 0
        """How many panels matplotlib drew for the last update."""
        self._status_due = self._picture_due = 0.0
        self._drawing = self._ended = False

    @property
    def needs(self) -> Need:
        """What the subplots want kept. A default dashboard that nobody sees wants nothing."""
        needs = Need.NOTHING
        if self._chosen or self._is_seen or self._observers:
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
        self._say()
        if self._is_seen:
            self.due = self._picture_due = perf_counter()

    def take_over_from(self, other: Dashboard) -> None:
        """In place of ``begin``: go on in the other's view, which keeps what the reader has set."""
        self._presenter = other._presenter
        self._version = other._version + 1
        self.due = 0.0

    def notify(self, event: PlotType) -> None:
        self._events |= event._value_  # A plain int: Flag's own | costs a microsecond.
        for listener in self._listeners:
            listener(event)

    def poll(self) -> None:
        """Refresh, if the time budget allows."""
        if (start := perf_counter()) < self.due:
            return
        if (late := start - self._picture_due) >= 0:
            before = len(self._slots.all), self._figure
            self.refresh()
            now = perf_counter()
            # A panel's first draw may import matplotlib or load fonts: no reason to slow others.
            cost = now - start if before == (len(self._slots.all), self._figure) else 0.0
            self._picture_due = now + self._budget.wait_after(cost, late, self._rasterized)
            with self._viewing():
                self._presenter.renew_fallback(self._live())
        else:  # The progress line costs little, and shows that all is well between slow pictures.
            self._say()
        self.due = min(
            self._picture_due, perf_counter() + max(_LONGEST_SILENCE, self._budget.interval)
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Around several reports that belong in one update."""
        due = self.due
        self.due = math.inf
        try:
            yield
        finally:
            self.due = due
        self.poll()

    def refresh(self) -> None:
        """Update now, whatever the time budget says."""
        if self._drawing:  # A user's draw has called back into the run.
            return
        with self._viewing():
            self._presenter.update(self._live(), progress(self.context))
        self._draw_unseen()
        self._status_due = perf_counter() + _STATUS_INTERVAL

    def show_once(self, events: PlotType, status: Status) -> None:
        """In place of ``begin`` and ``end``, for results that are all there."""
        self._ended = True
        self.notify(events)
        self.viewer.open()
        self._keep_picture(status)
        self.viewer.close()

    def show_now(self) -> None:
        """Refresh, unless only the progress line has changed, and it is still fresh."""
        self._route()
        if any(subplot.stale for subplot in self.subplots) or perf_counter() >= self._status_due:
            self.refresh()

    def figure(self) -> Figure:
        """It is kept up to date from now on."""
        self._figure_is_taken = True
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
        self.due, self._ended = math.inf, True
        ending = "stopped" if self.context.stopped else "done"
        if error is not None:
            ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        status = progress(self.context, ending=ending)
        settings = self.settings
        if settings.clears_after_play if self._playing else settings.clears_after_train:
            status = Status("") if self._playing else status
            self._draw_unseen()
            with self._viewing():
                self._presenter.clear(status)
        else:
            self._keep_picture(status, waits=error is None)
        with self._viewing():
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
                self._mark_stale(subplot)
        for listener in self._listeners:
            listener(PlotType.PLAY_STEP)

    def end_episode(self, *, last: bool) -> None:
        """Of a play."""
        if self.settings.keeps_episodes and not last:
            self._keep_picture()
            with self._viewing():
                self.viewer.next_picture()
            self._presenter = presenter_for(self.viewer, _RENEWAL)
        elif self._chosen:
            self.refresh()

    def _say(self) -> None:
        with self._viewing():
            self._presenter.say(progress(self.context))

    def _live(self) -> Content:
        self._route()
        return Content(self._live_scene, self._live_picture, self._version)

    def _live_scene(self) -> Scene:
        """matplotlib draws only what a scene cannot describe."""
        self._describe(final=False)
        panels = [slot.panel for slot in self._slots.all if slot.panel]
        self._rasterized = len(self._slots.all) - len(panels)
        if self._rasterized:
            figure = self._draw(tight=False, marks=False)
            with self._isolated():
                panels = [slot.panel or figure.image(slot) for slot in self._slots.all]
        return self._clips.added(self._scene(panels, final=False))

    def _live_picture(self) -> Picture | None:
        pixels = self.pixels()
        self._rasterized = len(self._slots.all)
        return None if pixels is None else Picture(pixels, 1)

    def _keep_picture(self, status: Status | None = None, *, waits: bool = False) -> None:
        still = cache(self._still)
        scene = partial(self._kept_scene, still, waits=waits)
        with self._viewing():
            self._presenter.keep(Content(scene, still, version=object()), status)
            self._clips.add_late(self._presenter.amend)
        self._draw_unseen()

    def _kept_scene(self, still: Callable[[], Picture | None], *, waits: bool) -> Scene:
        self._describe(final=True)
        panels = [slot.panel for slot in self._slots.all if slot.panel]
        if len(panels) < len(self._slots.all) and (picture := still()):
            panels = [slot.panel or slot.cut_from(picture) for slot in self._slots.all]
        return self._clips.kept(self._scene(panels, final=True), waits=waits)

    def _scene(self, panels: Sequence[Panel], *, final: bool) -> Scene:
        closed = self._closed.beside(panels, final=final)
        opens = any(isinstance(mark, Series) and mark.opens for mark in marks_in(panels))
        completions = self.context.history_data.completions.snapshot() if opens else None
        return Scene(panels, self.settings.grid, closed=closed, completions=completions)

    def _still(self) -> Picture | None:
        figure = self._draw(tight=True)
        with self._isolated():
            return figure.still()

    def _draw_unseen(self) -> None:
        """Draw what no viewer has asked for, but the user will miss.

        That is a figure which they hold, and their own subplots, whose faults are so found early.
        """
        self._route()
        own = [subplot for subplot in self.subplots if not subplot.keeps_artists]
        if self._figure_is_taken or any(subplot.stale for subplot in own):
            self._draw(tight=self._ended, marks=self._figure_is_taken)

    def _route(self) -> None:
        events = PlotType(self._events)
        self._events = 0
        for subplot in self.subplots:
            if subplot.plot.plot_type & events:
                self._mark_stale(subplot)

    def _mark_stale(self, subplot: Subplot) -> None:
        subplot.stale = True
        self._version += 1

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
        """A user's subplot may call the policy, or draw from the training's generators."""
        users = [subplot.plot for subplot in self.subplots if not subplot.keeps_artists]
        context, train = self.context, self.context.train
        drawing, self._drawing = self._drawing, True
        try:
            with ExitStack() as stack:
                if users and train:
                    stack.enter_context(held_still(context.policy, train.env, *users))
                    stack.callback(setattr, context, "policy", context.policy)
                    context.policy = copied(context.policy, context.env)
                else:
                    stack.enter_context(held_still())
                yield
        finally:
            self._drawing = drawing

    @contextmanager
    def _viewing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            broken = self.viewer
            self.viewer = NOWHERE
            self._presenter = presenter_for(self.viewer, _RENEWAL)
            self.due = math.inf
            checks.warn_failed("Showing the dashboard", error)
            with suppress(Exception):
                broken.status(Status(f"The dashboard failed ({error}). The run goes on."))
