"""One training, from the inside of the user's loop."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from time import perf_counter
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nbviz.adapters import envs
from nbviz.adapters.describe import describe
from nbviz.adapters.traits import Traits, traits_of
from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Evaluation
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.numbers import to_scalar
from nbviz.core.text import short
from nbviz.dashboard.board import Dashboard
from nbviz.display.viewers import choose_viewer
from nbviz.limit import DryRun
from nbviz.loops import reports
from nbviz.loops.counting import Ended
from nbviz.loops.env_check import EnvChecker
from nbviz.loops.evaluator import Evaluator, runner_of
from nbviz.loops.keeper import keeper_for
from nbviz.loops.rollout import ReturnReader
from nbviz.loops.schedule import EvaluationSchedule
from nbviz.loops.stage import Stage, as_callbacks
from nbviz.loops.watch import watched
from nbviz.plot.defaults import default_plots
from nbviz.storage.storing import Storing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EnvT = TypeVar("EnvT", bound="envs.AnyEnv")


class Run:
    """A context manager around one training. Your loop reports to it, and it does the rest.

    >>> with Run(show=False) as run:
    ...     for epoch in run.iterations(3):
    ...         run.log(loss=1 / (epoch + 1))
    >>> run.history.metrics["step"].tolist()
    [1, 2, 3]

    Args:
        callbacks: Plots, logs, savers, limits and your own. The default dashboard appears
            unless they hold a ``Plot``.
        evaluator: Evaluates on entering, on its schedule, and at the end.
        total_steps: The step at which ``iterations`` and ``steps`` end.
        directory: A folder to keep the run in. With none, nothing is written.
        resume: Continue the run in ``directory``; or the step to rewind it to first.
        overwrite: Replace the run in ``directory``.
        name: Shown in the progress line and in comparisons.
        show: ``False`` shows nothing.
        output: An ``ipywidgets.Output`` to show in.
    """

    def __init__(
        self,
        callbacks: Iterable[Callback] | None = None,
        *,
        evaluator: Evaluator | None = None,
        total_steps: int | None = None,
        directory: str | PathLike[str] | None = None,
        resume: bool | int = False,
        overwrite: bool = False,
        name: str | None = None,
        show: bool = True,
        output: Any = None,
    ) -> None:
        reports.check_evaluator(evaluator)
        self._context = context = AgentContext()
        self._train = context.train = TrainState(checks.optional_count("total_steps", total_steps))
        self._history = context.history
        internal(self._history).name = None if name is None else str(name)
        self._schedule: EvaluationSchedule | None = None
        if evaluator is not None:
            self._schedule = EvaluationSchedule(runner_of(evaluator), context, self._train)
        chosen = as_callbacks(callbacks)
        internal(context).storage.dry_run = any(isinstance(one, DryRun) for one in chosen)
        self._dashboard = Dashboard(context, chosen, choose_viewer(show, output), default_plots)
        internal(context).write = self._dashboard.place.write
        self._keeper = keeper = keeper_for(context, self._train, directory, resume, overwrite)
        self._stage = Stage(context, [keeper, *chosen] if keeper else chosen, self._dashboard)
        self._storing = [callback for callback in chosen if isinstance(callback, Storing)]

        self._entered = self._open = False
        self._reports_steps = False
        self._log_calls = 0
        self._next_evaluation: float = math.inf
        self._leftovers: list[Callable[[], list[Ended]]] = []
        self._knows_of_stop = True
        """False while a loop that looks out for a stop has yet to see it."""
        self._warned_of_stop = False

    @property
    def history(self) -> History:
        """The results so far."""
        return self._history

    @property
    def figure(self) -> Figure:
        """The dashboard as a matplotlib figure, up to date whether or not it is shown."""
        return self._dashboard.figure()

    @property
    def step(self) -> int:
        """The steps reported so far; where nothing reports steps, the count of ``log`` calls."""
        return self._train.step

    @property
    def total_steps(self) -> int | None:
        """The step at which the run ends, if it has one."""
        return self._train.total_steps

    @property
    def stopped(self) -> bool:
        """Whether the loop should end: ``stop()`` was called, or ``total_steps`` is reached."""
        self._knows_of_stop = internal(self._context).stopped
        total = self._train.total_steps
        return self._knows_of_stop or (total is not None and self._train.step >= total)

    def stop(self) -> None:
        """Ask the loop to end."""
        self._context.stop()

    def watch(self, env: EnvT, *, episode_return: ReturnReader | None = None) -> EnvT:
        """The env or vector env, wrapped so that it reports its steps and episodes.

        ``episode_return`` is a key of an episode's last ``info``, or a function of that ``info``,
        for an env that keeps its own score.
        """
        if self._entered:
            self._check_open()
        inner = reports.env_to_watch(env, episode_return)
        traits = traits_of(inner)
        checker = self._adopt(inner, traits, warn=episode_return is None)
        wrapped: EnvT = watched(inner, self, episode_return, traits, checker)
        return wrapped

    def advance(self, n: int = 1) -> None:
        """Report ``n`` steps of a simulator that ``watch`` cannot wrap."""
        steps = n if type(n) is int and n >= 0 else checks.count("n", to_scalar("n", n), least=0)
        self._count_real_steps()
        self._advance(steps)

    def log_episode(self, episode_return: Any, length: Any) -> None:
        """Report one finished episode. This does not advance the step."""
        self._report(0, [reports.one_episode(episode_return, length)])

    def log(
        self, values: Mapping[str, Any] | None = None, /, *, step: int | None = None, **named: Any
    ) -> None:
        """Record numbers by name. A list, array or tensor is logged as its mean.

        ``step`` defaults to ``run.step``.
        """
        self._check_open()
        if values is not None:
            named = {**reports.by_name(values), **named}
        metrics = {
            name: value if type(value) is float else to_scalar(f"The metric {name!r}", value)
            for name, value in named.items()
        }
        if step is not None and (type(step) is not int or step < 0):
            step = checks.count("step", to_scalar("step", step), least=0)
        train, history = self._train, self._history
        if not self._reports_steps:
            self._log_calls += 1
            step = self._log_calls if step is None else step
            train.step = max(train.step, step)
        elif step is None:
            step = train.step
        time = perf_counter() - internal(train).origin
        for name, value in metrics.items():
            internal(history).metric(name).append((step, time, value))
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._stage.send("on_train_metrics", metrics)
        self._dashboard.notify(PlotType.TRAIN_METRICS)
        self._advance(0, not self._reports_steps)

    def iterations(self, n: int | None = None) -> Iterator[int]:
        """Yield 0, 1, … until ``n``, a stop or ``total_steps``, and send the iteration events."""
        self._check_open()
        return self._iterate(checks.optional_count("n", n, least=0))

    def steps(self) -> Iterator[int]:
        """Yield ``run.step`` until a stop or ``total_steps``."""
        first = self._train.step
        for passes in itertools.count():
            if self._check_open() and self.stopped:
                return
            if passes == reports.IDLE_PASSES and self._train.step == first:
                checks.warn(reports.NO_STEPS)
            yield self._train.step

    def evaluate(self) -> Evaluation:
        """Evaluate now, apart from the schedule."""
        self._check_open()
        if self._schedule is None:
            raise RuntimeError("This run has no evaluator. Pass evaluator=Evaluator(policy, env).")
        if self._context.play is not None:
            raise RuntimeError("An evaluation is under way. Call evaluate() from a training hook.")
        evaluation = self._schedule.evaluate(self._stage)
        self._next_evaluation = self._schedule.due
        return evaluation

    def refresh(self) -> None:
        """Redraw and show what is stale now, whatever the time budget says."""
        self._check_open()
        self._dashboard.refresh()

    def __enter__(self) -> Self:
        if self._entered:
            raise RuntimeError("This run has been used already. Make a new nbviz.Run(...).")
        if self._keeper is not None:
            self._keeper.check()
        for callback in self._storing:
            callback._claim(self._context)
        internal(self._train).origin = perf_counter()
        if self._keeper is not None:
            self._keeper.open()
        self._entered = self._open = True
        self._log_calls = self._train.step
        internal(self._history).finished = False
        try:
            self._stage.send("on_train_begin")
            self._dashboard.begin()
            if self._schedule is not None:
                self._schedule.begin(self._stage)
                self._next_evaluation = self._schedule.due
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            if self._keeper is not None and isinstance(error, Exception):
                self._keeper.discard_if_empty()
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with ExitStack() as ending:  # Last to first, and each even if another raises.
            ending.push(lambda _, late, __: self._close(late or error))
            if self._keeper is not None:
                ending.callback(self._keeper.close)
            ending.callback(self._stage.send_to_all, "on_train_end")
            if error is None:
                self._next_evaluation = math.inf
                if games := [game for take in self._leftovers for game in take()]:
                    self._report(0, games)
                if self._schedule is not None:
                    self._schedule.end(self._stage)

    def __repr__(self) -> str:
        history = self._history
        parts = [f"{self.step:,} steps"]
        if len(internal(history).episodes):
            parts.append(f"{len(internal(history).episodes):,} episodes")
        if len(internal(history).evaluations):
            parts.append(
                f"last evaluation {short(internal(history).evaluations.last('return_mean'), 4)}"
            )
        name = internal(history).name
        return f"<Run{f' {name}' if name else ''}: {', '.join(parts)}>"

    def _close(self, error: BaseException | None) -> None:
        self._open = False
        internal(self._history).finished = True
        self._dashboard.end(error)

    def _check_open(self) -> bool:
        if self._open:
            return True
        if self._entered:
            raise RuntimeError(
                "This run has ended: its history and figure remain, but it takes no more. "
                "Start a new one with `with nbviz.Run(...) as run:`, and watch the env again."
            )
        raise RuntimeError("This run has not begun. Use it as `with nbviz.Run(...) as run:`.")

    def _adopt(self, env: Any, traits: Traits, *, warn: bool = True) -> EnvChecker | None:
        """Take ``env`` as the training env. Returns what wants to see its first episode."""
        checker = self._schedule.adopt(env, traits) if self._schedule else None
        if warn and traits.problem:
            (self._schedule.warn_once if self._schedule else checks.warn)(traits.problem)
        self._count_real_steps()
        internal(self._train).env = env
        internal(self._context).env_info = internal(self._context).env_info or describe(env)
        if self._open and self._schedule is not None:
            self._schedule.catch_up(self._stage)
        return checker

    def _adopt_outer(self, env: Any) -> None:
        """The watched env lies inside further wrappers, of which ``env`` is the outermost."""
        internal(self._train).env = env
        if self._schedule is not None:
            self._schedule.adopt_outer(env, traits_of(env).observation_wrappers)

    def _count_real_steps(self) -> None:
        if not self._reports_steps:
            self._reports_steps = True
            self._train.step = internal(self._train).start[
                0
            ]  # Earlier log calls were not steps after all.

    def _iterate(self, n: int | None) -> Iterator[int]:
        internal(self._train).iterations = n
        for iteration in itertools.count() if n is None else range(n):
            if self._check_open() and self.stopped:
                return
            self._begin_iteration(iteration)
            yield iteration
            self._end_iteration()

    def _begin_iteration(self, iteration: int) -> None:
        self._train.iteration, internal(self._train).iterating = iteration, True
        self._stage.send("on_train_iteration_begin")

    def _end_iteration(self) -> None:
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._stage.send("on_train_iteration_end")
        self._dashboard.notify(PlotType.TRAIN_ITERATION)
        self._dashboard.poll()

    def _report(self, steps: int, ended: Iterable[Ended]) -> None:
        """Steps, and the episodes that ended with them."""
        self._check_open()
        train, stopped = self._train, internal(self._context).stopped
        train.step += steps
        for episode_return, length, actions, observations in ended:
            time = perf_counter() - internal(train).origin
            internal(self._history).episodes.append((train.step, episode_return, length, time))
            internal(train).actions, internal(train).observations = actions, observations
            if actions:
                internal(train).recent_actions.append(actions)
            self._stage.send("on_train_episode_end")
            self._dashboard.notify(PlotType.TRAIN_EPISODE)
        self._advance(0, steps > 0 and stopped)

    def _advance(self, steps: int, moved: bool = False) -> None:
        """Count steps, then do what has become due. This runs at every step of a watched env."""
        if not self._open:
            self._check_open()
        train = self._train
        train.step += steps
        if internal(self._context).stopped and (steps or moved):
            self._warn_of_stop()
        if train.step >= self._next_evaluation and self._context.play is None and self._schedule:
            self._schedule.on_due(self._stage)
            self._next_evaluation = self._schedule.due
        if perf_counter() >= self._dashboard.due:
            self._dashboard.poll()

    def _warn_of_stop(self) -> None:
        if self._knows_of_stop and not self._warned_of_stop:
            self._warned_of_stop = True
            checks.warn(reports.NOT_STOPPING)
