"""What lies behind a ``Run``: it takes a loop's reports, and does what becomes due."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from time import perf_counter

from nbviz.adapters.describe import describe
from nbviz.adapters.protocols import Policy
from nbviz.adapters.traits import Traits, traits_of
from nbviz.core import checks
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Evaluation
from nbviz.core.events import Callback, PlotType
from nbviz.core.internal import internal
from nbviz.dashboard.board import Dashboard
from nbviz.display.viewer import Viewer
from nbviz.limit import DryRun
from nbviz.loops.callback_list import CallbackList
from nbviz.loops.configuring import RunConfig
from nbviz.loops.counting import Ended
from nbviz.loops.env_check import EnvChecker
from nbviz.loops.evaluation_runner import EvaluationRunner
from nbviz.loops.media_log import MediaLog
from nbviz.loops.run_writer import FolderOptions, RunWriter
from nbviz.loops.schedule import EvaluationSchedule
from nbviz.playback.clips import EvaluationClips
from nbviz.plot.defaults import default_plots
from nbviz.storage.file_callback import FileCallback, claim

_NOT_STOPPING = (
    "The run was asked to stop, but the loop goes on. Loop over run.steps() or "
    "run.iterations(), or break when run.stopped is true."
)


class RunState:
    """A ``Reporter``. ``policy`` is for the plots of a run that has no evaluator.

    Attributes:
        knows_of_stop: False while a loop that looks out for a stop has yet to see it.
    """

    def __init__(
        self,
        callbacks: Sequence[Callback],
        viewer: Viewer,
        folder: FolderOptions,
        *,
        runner: EvaluationRunner | None,
        total_steps: int | None,
        name: str | None,
        policy: Policy | None = None,
    ) -> None:
        self.context = context = AgentContext()
        self.train = context.train = TrainState(total_steps)
        self._data, self._progress = internal(context), internal(self.train)
        self._history = internal(context.history)
        self._history.name, context.policy = None if name is None else str(name), policy
        self._progress.directory, self._data.storage.overwrite = folder.path, folder.overwrite
        self._data.storage.dry_run = any(isinstance(one, DryRun) for one in callbacks)
        self._data.write = viewer.write
        self._schedule = EvaluationSchedule(runner, context, self.train) if runner else None
        if runner is not None and viewer.shows_html:
            self._data.clips = clips = EvaluationClips(self._history)
            callbacks = [*callbacks, clips]
        self.dashboard = Dashboard(context, callbacks, viewer, default_plots)
        self.config = config = RunConfig(self._history)
        self._writer = (
            RunWriter(context, self.train, folder.path, folder, config) if folder.path else None
        )
        everyone = [self._writer, *callbacks] if self._writer else callbacks
        self._callbacks = CallbackList(context, everyone, self.dashboard)
        self._file_callbacks = [
            callback for callback in callbacks if isinstance(callback, FileCallback)
        ]
        self.needs = self._callbacks.needs
        self.media = MediaLog(context, self.train)

        self.has_begun = self._open = False
        self._reports_steps = False
        self._log_calls = 0
        self._next_evaluation: float = math.inf
        self._at_end: list[Callable[[], list[Ended]]] = []
        self.knows_of_stop = True
        self._warned_of_stop = False

    def begin(self) -> None:
        if self.has_begun:
            raise RuntimeError("This run has been used already. Make a new nbviz.Run(...).")
        if self._writer is not None:
            self._writer.check()
        for callback in self._file_callbacks:
            claim(callback, self.context)
        self._progress.origin, self._history.status = perf_counter(), "running"
        if self._writer is not None:
            self._writer.open()
        self.has_begun = self._open = True
        self._log_calls, self._history.finished = self.train.step, False
        try:
            self._callbacks.send("on_train_begin")
            self.dashboard.begin()
            if self._schedule is not None:
                self._schedule.begin(self._callbacks)
                self._next_evaluation = self._schedule.due
        except BaseException as error:
            self.end(error)
            if self._writer is not None and isinstance(error, Exception):
                self._writer.discard_if_empty()
            raise

    def end(self, error: BaseException | None) -> None:
        with ExitStack() as ending:  # Last to first, and each even if another raises.
            ending.push(lambda _, late, __: self._close(late or error))
            if self._writer is not None:
                ending.callback(self._writer.close)
            ending.callback(self._callbacks.send_to_all, "on_train_end")
            ending.push(lambda _, late, __: self._set_status(late or error))
            if error is None:
                self._next_evaluation = math.inf
                if games := [game for take in self._at_end for game in take()]:
                    self.report(0, games)
                if self._schedule is not None:
                    self._schedule.end(self._callbacks)

    def evaluate(self) -> Evaluation:
        self.check_open()
        if self._schedule is None:
            raise RuntimeError("This run has no evaluator. Pass evaluator=Evaluator(policy, env).")
        if self.context.play is not None:
            raise RuntimeError("An evaluation is under way. Call evaluate() from a training hook.")
        evaluation = self._schedule.evaluate(self._callbacks)
        self._next_evaluation = self._schedule.due
        return evaluation

    def check_open(self) -> None:
        if self._open:
            return
        if self.has_begun:
            raise RuntimeError(
                "This run has ended: its history and figure remain, but it takes no more. "
                "Start a new one with `with nbviz.Run(...) as run:`, and watch the env again."
            )
        raise RuntimeError("This run has not begun. Use it as `with nbviz.Run(...) as run:`.")

    def adopt(
        self, env: object, traits: Traits, *, own_score: bool = False, obeys_stop: bool = False
    ) -> EnvChecker | None:
        schedule = self._schedule
        checker = schedule.adopt(env, traits) if schedule else None
        if traits.problem and not own_score:
            (schedule.warn_once if schedule else checks.warn)(traits.problem)
        self.count_real_steps()
        self.knows_of_stop &= not obeys_stop
        self._progress.env, self._data.env_info = env, self._data.env_info or describe(env)
        if self._open and schedule is not None:
            schedule.catch_up(self._callbacks)
        return checker

    def adopt_outer(self, env: object) -> None:
        self._progress.env = env
        if self._schedule is not None:
            self._schedule.adopt_outer(env, traits_of(env).observation_wrappers)

    def count_real_steps(self) -> None:
        """From now on the step is not the count of ``log`` calls, and nor were the earlier ones."""
        if not self._reports_steps:
            self._reports_steps, self.train.step = True, self._progress.start[0]

    def advance(self, steps: int, moved: bool = False) -> None:
        """This runs at every step of a watched env: measure any change to it."""
        if not self._open:
            self.check_open()
        train = self.train
        train.step += steps
        if self._data.stopped and (steps or moved):
            self._warn_of_stop()
        if train.step >= self._next_evaluation and self.context.play is None and self._schedule:
            self._schedule.on_due(self._callbacks)
            self._next_evaluation = self._schedule.due
        self.dashboard.poll()

    def report(self, steps: int, ended: Iterable[Ended]) -> None:
        self.check_open()
        train, progress, stopped = self.train, self._progress, self._data.stopped
        train.step += steps
        for episode_return, length, progress.actions, progress.observations in ended:
            self._history.episodes.append((train.step, episode_return, length, progress.time))
            if progress.actions:
                progress.recent_actions.append(progress.actions)
            self._callbacks.send("on_train_episode_end")
            self.dashboard.notify(PlotType.TRAIN_EPISODE)
        self.advance(0, steps > 0 and stopped)

    def report_at_end(self, take: Callable[[], list[Ended]]) -> None:
        self._at_end.append(take)

    def log(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        train = self.train
        if not self._reports_steps:
            self._log_calls += 1
            step = self._log_calls if step is None else step
            train.step = max(train.step, step)
        elif step is None:
            step = train.step
        time = perf_counter() - self._progress.origin
        for name, value in metrics.items():
            self._history.metric(name).append((step, time, value))
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._callbacks.send("on_train_metrics", metrics)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        self.advance(0, not self._reports_steps)

    def log_media(self, name: str, value: object, step: object, *, image: bool) -> None:
        self.check_open()
        self.media.add(name, value, step, image=image, has_steps=self._reports_steps)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        self.dashboard.poll()

    def begin_iteration(self, iteration: int | None = None) -> None:
        following = self.train.iteration + self._progress.iterating
        self.train.iteration = following if iteration is None else iteration
        self._progress.iterating = True
        self._callbacks.send("on_train_iteration_begin")

    def end_iteration(self) -> None:
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._callbacks.send("on_train_iteration_end")
        self.dashboard.notify(PlotType.TRAIN_ITERATION)
        self.dashboard.poll()

    def _set_status(self, error: BaseException | None) -> None:
        stopped = isinstance(error, KeyboardInterrupt | SystemExit)
        self._history.status = "interrupted" if stopped else "failed" if error else "finished"

    def _close(self, error: BaseException | None) -> None:
        self._open, self._history.finished = False, True
        self.dashboard.end(error)

    def _warn_of_stop(self) -> None:
        if self.knows_of_stop and not self._warned_of_stop:
            self._warned_of_stop = True
            checks.warn(_NOT_STOPPING)
