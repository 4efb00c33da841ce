"""What a policy has learned, over the whole of its world."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from gymnasium.vector import VectorEnv

from nbviz.charts.grid import Grid
from nbviz.charts.scene import Chart, Panel, Scene, Slider
from nbviz.core.context import AgentContext
from nbviz.core.events import Need, PlotType, StepResult
from nbviz.core.internal import internal
from nbviz.dashboard.plot import BuiltIn
from nbviz.envs.grid_layout import layout_of
from nbviz.envs.observations import small_values
from nbviz.plot.values import snapshot_charts
from nbviz.plot.values.grid_world import GridOptions, GridWorld
from nbviz.plot.values.heatmaps import fitting_grid, kept_positions
from nbviz.plot.values.plane import Plane, PlaneOptions
from nbviz.plot.values.snapshots import Snapshot, ValueRecorder
from nbviz.policies.isolation import held_still

if TYPE_CHECKING:
    from nbviz.dashboard.panel import ChartPanel


class ValueMap(BuiltIn):
    """Each state's value as colour, and the greedy action there.

    A grid world gets an arrow in each cell, and several where actions tie. A ``teach.Grid``,
    FrozenLake and CliffWalking need no arguments. Continuous observations get two panels, value and
    action, over two of their dimensions. The policy is the evaluator's, and should return a
    ``Decision``.

    >>> import nbviz
    >>> values = ValueMap()
    >>> agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
    >>> run = nbviz.train(agent, total_steps=100, callbacks=[values], show=False)
    >>> slider = values.widget()

    Args:
        shape: ``(rows, columns)`` of a grid of your own. Row 0 is at the top.
        directions: For each action, ``"up"``, ``"down"``, ``"left"``, ``"right"``, ``"stay"``, or
            the ``(rows, columns)`` that it moves; as a list, or a dict by action.
        holes: The ``(row, column)`` of each cell to mark as a hole.
        goals: The same for goals.
        observe: A function from ``row, column`` to the observation there. It is needed unless
            that is the cell's number, counted row by row, or the pair itself.
        dimensions: Of continuous observations, the two to show, by number or name.
        limits: ``(low, high)`` for each of them. By default their bounds, or 3 past 0.
        at: An observation that the other dimensions are held at. By default their middle.
        visits: Add a panel of how often each cell was visited.
        title: Of the first panel.
        plot_type: The events that redraw it, in place of its own.
    """

    plot_type = (
        PlotType.TRAIN_EPISODE | PlotType.TRAIN_ITERATION | PlotType.TRAIN_EVAL | PlotType.PLAY_STEP
    )
    _needs = Need.OBSERVATIONS

    def __init__(
        self,
        *,
        shape: tuple[int, int] | None = None,
        directions: Sequence[Any] | Mapping[int, Any] | None = None,
        holes: Iterable[tuple[int, int]] | None = None,
        goals: Iterable[tuple[int, int]] | None = None,
        observe: Callable[[int, int], Any] | None = None,
        dimensions: tuple[int | str, int | str] | None = None,
        limits: tuple[tuple[float, float], tuple[float, float]] | None = None,
        at: Any = None,
        visits: bool = False,
        title: str | None = None,
        plot_type: PlotType | None = None,
    ) -> None:
        super().__init__(title or "", plot_type)
        self._grid = GridOptions(shape, directions, holes, goals, observe)
        self._plane = PlaneOptions(dimensions, limits, at)
        if shape is not None and self._plane.given:
            raise ValueError(
                "shape is for a grid world, and dimensions, limits and at are for continuous "
                "observations. Pass one kind."
            )
        self._visits = visits
        # By context, so that one list of callbacks can serve many runs.
        self._recorders: WeakKeyDictionary[AgentContext, ValueRecorder] = WeakKeyDictionary()
        self._trained: ValueRecorder | None = None

    def widget(self) -> Any:
        """A slider over the evaluations of the last training, all on one colour scale.

        Shown by itself, it works with no kernel.
        """
        from nbviz.charts.kept_widget import KeptWidget

        recorder = self._trained
        if recorder is None or not recorder.evaluations:
            raise RuntimeError(
                "This ValueMap has seen no evaluation. Put it among the callbacks of a training "
                "that evaluates, and call widget() afterwards."
            )
        pages = self._pages(recorder)
        places = kept_positions(len(recorder.evaluations), recorder.visits.size * pages)
        kept = [recorder.evaluations[place] for place in places]
        charts = [Chart() for _ in range(pages)]
        for page, chart in enumerate(charts):
            self._describe(chart, page, recorder.world, kept)
        slider = Slider([f"step {snapshot.step:,}" for snapshot in kept], start=len(kept) - 1)
        is_plane = isinstance(recorder.world, Plane)
        layout = Grid() if is_plane else fitting_grid(recorder.world.shape, pages)
        return KeptWidget(Scene([Panel([chart]) for chart in charts], layout, slider=slider))

    def on_train_begin(self, context: AgentContext) -> None:
        self._trained = None

    def on_train_episode_end(self, context: AgentContext) -> None:
        if context.train and (recorder := self._recorder(context)):
            recorder.count(context.train.observations)

    def on_train_end(self, context: AgentContext) -> None:
        self._take_snapshot(context)

    def on_play_begin(self, context: AgentContext) -> None:
        if context.is_play:
            self._take_snapshot(context)

    def on_play_episode_begin(self, context: AgentContext) -> None:
        if context.is_play and context.play and (recorder := self._recorder(context)):
            recorder.count([small_values(context.play.observation)])

    def on_play_step_end(self, context: AgentContext, action: Any, step_result: StepResult) -> None:
        self.on_play_episode_begin(context)

    def on_play_end(self, context: AgentContext) -> None:
        if context.is_eval and (snapshot := self._take_snapshot(context)):
            kept = self._recorders[context].evaluations
            if kept and len(kept) == len(context.history_data.evaluations):
                kept.pop()  # This evaluation has replaced that one.
            kept.append(snapshot)

    def _recorder(self, context: AgentContext) -> ValueRecorder | None:
        """Made as soon as the policy and the env are known."""
        if (known := self._recorders.get(context)) is not None:
            return known
        train = context.train
        if (env := context.env) is None and train:
            env = train.env
        if isinstance(env, VectorEnv):
            env = next(iter(getattr(env.unwrapped, "envs", ())), None)
        if env is None or context.policy is None:
            return None
        layout = layout_of(env)
        shape = self._grid.shape or (layout.shape if layout else None)
        if shape is None and (self._grid.directions or self._grid.observe):
            raise ValueError("The size of this grid is not known. Pass shape=(rows, columns).")
        with held_still(env.np_random):  # An observation wrapper may add noise.
            world = (
                GridWorld(env, shape, self._grid)
                if shape
                else Plane(env, self._plane, context.names)
            )
        fresh = train is not None and not train.start[0]
        recorder = ValueRecorder(world, env.action_space, from_start=fresh)
        self._recorders[context] = recorder
        if train:
            self._trained = recorder
        return recorder

    def _take_snapshot(self, context: AgentContext) -> Snapshot | None:
        recorder = self._recorder(context)
        return recorder.take(context, context.policy) if recorder and context.policy else None

    def _pages(self, recorder: ValueRecorder | None) -> int:
        return 1 + bool(recorder and isinstance(recorder.world, Plane)) + bool(self._visits)

    def _panels(self, context: AgentContext) -> int:
        return self._pages(self._recorder(context))

    def _paint(self, panel: ChartPanel, context: AgentContext) -> None:
        recorder, policy = self._recorder(context), context.policy
        if recorder is None or policy is None:
            panel.chart().title = self._title or "Value"
            panel.chart().note = "A value map needs the policy. Pass evaluator= to the Run."
            return
        live = context.is_train and not internal(context.history).finished
        if (live and panel.page == 0) or recorder.latest is None:
            recorder.take(context, policy)
        assert recorder.latest is not None
        chart, world = panel.chart(), recorder.world
        self._describe(chart, panel.page, world, [replace(recorder.latest, visits=recorder.visits)])
        if context.is_play and context.play and not chart.note:
            for cell in world.locate([small_values(context.play.observation)]) or ():
                snapshot_charts.position(chart, world, cell)

    def _describe(
        self, chart: Chart, page: int, world: GridWorld | Plane, snapshots: list[Snapshot]
    ) -> None:
        if page == 0:
            snapshot_charts.values(chart, world, snapshots)
            chart.title = self._title or chart.title
        elif page == 1 and isinstance(world, Plane):
            snapshot_charts.actions(chart, world, snapshots)
        else:
            snapshot_charts.visits(chart, world, snapshots)
