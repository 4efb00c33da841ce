"""What lies behind a ``Run``: it takes a loop's reports, and does what becomes due."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter
from typing import Any

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.baselines import Baseline
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Evaluation
from nbviz.core.events import Callback, PlotType
from nbviz.core.history import History
from nbviz.core.info import TRAINING, InfoRules
from nbviz.core.internal import internal
from nbviz.core.protocols import Policy
from nbviz.core.signals import SIGNALS
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.callback_list import CallbackList
from nbviz.display.viewer import Status, Viewer
from nbviz.envs.adapters import adapter_for
from nbviz.envs.describe import describe
from nbviz.envs.traits import Traits, traits_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.evaluation.schedule import EvaluationSchedule
from nbviz.limit import DryRun
from nbviz.playback.evaluation_clips import EvaluationClips
from nbviz.plot.defaults import default_plots
from nbviz.plot.histograms import Histograms
from nbviz.plot.images import Images
from nbviz.plot.model import Model
from nbviz.run import open_runs
from nbviz.run.abandoned import AbandonedEpisodes
from nbviz.run.config import RunConfig
from nbviz.run.counting import Ended
from nbviz.run.media_log import MediaLog
from nbviz.run.not_finite import NotFiniteAlarm
from nbviz.run.steps import StepSource
from nbviz.run.watched_models import WatchedModels
from nbviz.run.writer import FolderOptions, RunWriter, warn_of_unsaved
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
        history: History | None = None,
        info: InfoRules | None = None,
        baselines: Sequence[Baseline] = (),
    ) -> None:
        self.context = context = AgentContext()
        context.history = history or context.history
        self.train = context.train = TrainState(total_steps)
        self._history = internal(context.history)
        self._history.name, context.policy = None if name is None else str(name), policy
        self.train.directory, self.context.storage.overwrite = folder.path, folder.overwrite
        self.context.storage.dry_run = any(isinstance(one, DryRun) for one in callbacks)
        self.context.info, self.context.baselines = (
            InfoRules() if info is None else info,
            list(baselines),
        )
        self.context.write = viewer.write
        self._schedule = EvaluationSchedule(runner, context, self.train) if runner else None
        if runner is not None and viewer.shows_html:
            self.context.clips = clips = EvaluationClips(self._history)
            callbacks = [*callbacks, clips]
        self.dashboard = Dashboard(context, callbacks, viewer, default_plots)
        self.folder_options = folder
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
        self.not_finite = NotFiniteAlarm(context, self.train)
        self.abandoned = AbandonedEpisodes(self._history.episodes)
        self.models = WatchedModels(self._note_of_model)

        self.has_begun = self._open = self._is_detached = self._handles_signals = False
        self._child_use: open_runs.ChildUse | None = None
        self._steps = StepSource(self.train)
        self._next_evaluation: float = math.inf
        self._at_end: list[Callable[[], list[Ended]]] = []
        self.knows_of_stop = True
        self._warned_of_stop = False

    def begin(self) -> None:
        if self.has_begun:
            raise RuntimeError("This run has been used already. Make a new nbviz.Run(...).")
        if self._writer is not None and self.folder is not None:
            self._writer.check()
            open_runs.make_way(self.folder)
        for callback in self._file_callbacks:
            claim(callback, self.context)
        self.train.origin, self._history.status = perf_counter(), "running"
        if self._writer is not None:
            self._writer.open()
        try:
            self.has_begun = self._open = True
            self._handles_signals, self._child_use = SIGNALS.open_run(), open_runs.ChildUse()
            open_runs.add(self)
            self._history.finished = False
            self._steps.begin()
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

    @SIGNALS.entrance
    def end(self, error: BaseException | None, *, evaluate: bool = True) -> None:
        """The last evaluation may be interrupted. What follows it holds interrupts back."""
        if not self._open:
            return
        try:
            if error is None:
                self._catch_up(evaluate)
        except BaseException as late:
            error = late
            raise
        finally:
            stopped = isinstance(error, KeyboardInterrupt | SystemExit)
            with SIGNALS.held(stopping=stopped), ExitStack() as ending:
                self._history.status = (
                    "interrupted" if stopped else "failed" if error else "finished"
                )
                # Last to first, and each even if another raises.
                ending.push(lambda _, late, __: self._close(late or error))
                if self._writer is not None:
                    ending.callback(self._writer.close)
                ending.callback(self._callbacks.send_to_all, "on_train_end")
                if stopped and self.folder is not None:
                    with suppress(Exception):  # A failing picture never costs a checkpoint.
                        self.dashboard.viewer.status(Status(f"Saving step {self.train.step:,}"))

    @property
    def folder(self) -> Path | None:
        return self.train.directory

    @property
    def info(self) -> InfoRules:
        return self.context.info

    def show_latest(self) -> None:
        self.dashboard.refresh()

    def detach(self) -> None:
        """In another process than its own, a run only counts."""
        self._schedule = self._writer = self.context.storage.flush = self.train.directory = None
        self.dashboard = Dashboard(self.context, [], None, default_plots)
        self._callbacks = CallbackList(self.context, [], self.dashboard)
        self.has_begun, self._open = True, False
        self._is_detached, self._handles_signals = not self._history.finished, False

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the results. Callbacks, the evaluator and the folder stay behind."""
        if self._open:
            open_runs.warn_if_spawning()
        train = self.train
        return _copied, (self.context.history, train.step, train.total_steps)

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
        if self._is_detached and not (self._open or self._history.finished):
            self._open = True
            if self._child_use is not None:
                self._child_use.note()
            checks.warn(open_runs.IN_CHILD)
        if self._open:
            return
        if self.has_begun:
            raise RuntimeError(
                "This run has ended: its history and figure remain, but it takes no more. "
                "Start a new one with `with nbviz.Run(...) as run:`, and watch the env again."
            )
        raise RuntimeError(
            "This run has not begun. Use `with nbviz.Run(...) as run:`, or run.start()."
        )

    def adopt(
        self, env: object, traits: Traits, *, own_score: bool = False, obeys_stop: bool = False
    ) -> EnvChecker | None:
        schedule = self._schedule
        checker = schedule.adopt(env, traits) if schedule else None
        if traits.problem and not own_score:
            (schedule.warn_once if schedule else checks.warn)(traits.problem)
        self.count_real_steps()
        self.train.own_score = own_score
        self.knows_of_stop &= not obeys_stop
        self.train.env, self.context.env_info = env, self.context.env_info or describe(env)
        if schedule is None:
            self._keep_task(env)
        if self._open and schedule is not None:
            schedule.catch_up(self._callbacks)
        return checker

    def adopt_outer(self, env: object) -> None:
        self.train.env = env
        if self._schedule is not None:
            self._schedule.adopt_outer(env, traits_of(env).observation_wrappers)

    def count_real_steps(self) -> None:
        self._steps.make_real()

    def advance(self, steps: int, moved: bool = False) -> None:
        """This runs at every step of a watched env: measure any change to it."""
        if not self._open:
            self.check_open()
        train = self.train
        train.step += steps
        if self.context.stopped and (steps or moved):
            self._warn_of_stop()
        if train.step >= self._next_evaluation and self.context.play is None and self._schedule:
            self._schedule.on_due(self._callbacks)
            self._next_evaluation = self._schedule.due
        self.dashboard.poll()
        if SIGNALS.waiting:
            SIGNALS.deliver()

    def report(self, steps: int, ended: Iterable[Ended]) -> None:
        self.check_open()
        train, stopped = self.train, self.context.stopped
        train.step += steps
        for episode_return, length, train.actions, train.observations, info in ended:
            self._history.episodes.append((train.step, episode_return, length, train.time))
            self.not_finite.check_return(episode_return)
            if info is not None and (values := self.info.completed(info)):
                self.note({TRAINING + key: value for key, value in values.items()}, train.step)
            if train.actions:
                train.recent_actions.append(train.actions)
            self._callbacks.send("on_train_episode_end")
            self.dashboard.notify(PlotType.TRAIN_EPISODE)
        self.advance(0, steps > 0 and stopped)

    def report_episode(self, step: int, episode_return: float, length: float) -> None:
        """An episode that says where it ended. Its length may be NaN."""
        self._steps.reach(step)
        self.train.actions = self.train.observations = ()
        self._history.episodes.append((step, episode_return, length, self.train.time))
        self.not_finite.check_return(episode_return, step)
        self._callbacks.send("on_train_episode_end")
        self.dashboard.notify(PlotType.TRAIN_EPISODE)

    def report_many(self, returns: Floats, lengths: Floats, steps: Floats | None) -> None:
        """Episodes in the order of their steps. Only a user's hook makes them go one by one."""
        if not len(returns):
            return
        if steps is None:
            steps = self.train.step + lengths.cumsum() * (not self._steps.real)
        if self._has_hook("on_train_episode_end"):
            for step, *episode in zip(
                *(c.tolist() for c in (steps, returns, lengths)), strict=True
            ):
                self.report_episode(int(step), *episode)
        else:
            self._history.episodes.extend(
                step=steps, episode_return=returns, length=lengths, time=self.train.time
            )
        self.not_finite.check_returns(returns, steps)
        self._after_many(int(steps[-1]), PlotType.TRAIN_EPISODE)

    def log_many(self, steps: Floats, columns: Mapping[str, Floats]) -> None:
        if not len(steps):
            return
        if self._has_hook("on_train_metrics"):
            for step, *row in zip(*(c.tolist() for c in (steps, *columns.values())), strict=True):
                self.log(dict(zip(columns, row, strict=True)), int(step))
        else:
            for name, values in columns.items():
                self._history.metric(name).extend(step=steps, time=self.train.time, value=values)
        self.not_finite.check_columns(columns, len(steps))
        self._after_many(int(steps[-1]), PlotType.TRAIN_METRICS)

    def report_at_end(self, take: Callable[[], list[Ended]]) -> None:
        self._at_end.append(take)

    def log(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        step, time = self._steps.of_log(step), perf_counter() - self.train.origin
        for name, value in metrics.items():
            self._history.metric(name).append((step, time, value))
        self.not_finite.check_metrics(metrics, step)
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._callbacks.send("on_train_metrics", metrics)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        self.advance(0, not self._steps.real)

    def note(self, metrics: Mapping[str, float], step: int) -> None:
        for name, value in metrics.items():
            self._history.metric(name).append((step, self.train.time, value))
        self.dashboard.notify(PlotType.TRAIN_METRICS)

    def log_media(self, name: str, value: object, step: object, *, image: bool) -> None:
        self.check_open()
        self.media.add(name, value, step, image=image, has_steps=self._steps.real)
        self.dashboard.include(Images if image else Histograms)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        self.dashboard.poll()

    def begin_iteration(self, iteration: int | None = None) -> None:
        following = self.train.iteration + self.train.iterating
        self.train.iteration = following if iteration is None else iteration
        self.train.iterating = True
        self._callbacks.send("on_train_iteration_begin")

    def end_iteration(self) -> None:
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self._callbacks.send("on_train_iteration_end")
        self.dashboard.notify(PlotType.TRAIN_ITERATION)
        self.dashboard.poll()

    def _note_of_model(self, metrics: Mapping[str, float]) -> None:
        """Inside an optimiser's step, where no callback or evaluation may run."""
        self.dashboard.include(Model)
        self.note(metrics, self.train.step)

    def _keep_task(self, env: object) -> None:
        """With no evaluations to name an env, the training env tells runs of other tasks apart."""
        if not len(self._history.evaluations):
            info = describe(next(iter(adapter_for(env).members), env))
            if self._writer is not None:
                self._writer.check_env(info)
            self._history.env_info = info

    def _has_hook(self, name: str) -> bool:
        """Besides the folder's writer, which finds new rows by itself."""
        return len(self._callbacks.hooks[name]) > (self._writer is not None)

    def _after_many(self, step: int, event: PlotType) -> None:
        self._steps.reach(step)
        if self._schedule is not None:
            self._schedule.may_have_learned = True
        self.dashboard.notify(event)
        self.advance(0)

    def _catch_up(self, evaluate: bool) -> None:
        self._next_evaluation = math.inf
        SIGNALS.deliver()
        if games := [game for take in self._at_end for game in take()]:
            self.report(0, games)
        if self._schedule is not None and evaluate:
            self._schedule.end(self._callbacks)
        if len(self._history.episodes) and self.train.step > self.train.start[0]:
            self.info.warn_of_unmatched()

    def _close(self, error: BaseException | None) -> None:
        self._open, self._history.finished = False, True
        open_runs.remove(self)
        if self._handles_signals:
            SIGNALS.close_run()
        self.models.close(finished=error is None)
        self.dashboard.end(error)
        self.not_finite.check_at_end()
        if self._child_use and not self._is_detached:
            checks.warn(open_runs.IN_CHILD)
        if SIGNALS.gave_up and self._handles_signals:
            warn_of_unsaved(self.folder, self.train.step)

    def _warn_of_stop(self) -> None:
        if self.knows_of_stop and not self._warned_of_stop:
            self._warned_of_stop = True
            checks.warn(_NOT_STOPPING)


def _copied(history: History, step: int, total_steps: int | None) -> RunState:
    data, nowhere = internal(history), FolderOptions(None, resume=False, overwrite=False)
    state = RunState(
        [], Viewer(), nowhere, runner=None, total_steps=total_steps, name=data.name, history=history
    )
    state.train.step, state.context.evaluation = step, data.played[-1] if data.played else None
    state.detach()
    return state
