"""What lies behind a ``Run``: its parts, and its life from beginning to end."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter
from typing import Any

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.events import Callback
from nbviz.core.history import History
from nbviz.core.internal import internal
from nbviz.core.signals import SIGNALS
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.callback_list import CallbackList
from nbviz.display.viewer import NOWHERE, NotebookViewer, Status, Viewer
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.evaluation.schedule import EvaluationSchedule
from nbviz.limit import DryRun
from nbviz.playback.evaluation_clips import EvaluationClips
from nbviz.playback.kept_clips import KeptEpisodeClips
from nbviz.playback.stored_clips import StoredClips
from nbviz.plot.defaults import default_plots
from nbviz.run import open_runs
from nbviz.run.config import RunConfig
from nbviz.run.folder_options import FolderOptions
from nbviz.run.reporter import Reporter
from nbviz.run.writer import RunWriter, warn_of_unsaved
from nbviz.save.latest import Latest
from nbviz.storage.file_callback import FileCallback, claim
from nbviz.storage.manifest import set_folder


class RunState:
    """Begins and ends a run. In between, ``reporter`` takes what the loop reports."""

    def __init__(
        self,
        context: AgentContext,
        callbacks: Sequence[Callback],
        viewer: Viewer,
        folder: FolderOptions,
        *,
        runners: Mapping[str | None, EvaluationRunner],
        baselines: Mapping[str, object],
        total_steps: int | None,
    ) -> None:
        self.context = context
        self.train = TrainState(total_steps, directory=folder.path)
        self.history = internal(context.history)
        self.config = RunConfig(self.history)
        self.folder_options = folder
        self.arguments: dict[str, Any] = {}
        """With those of a folder, they make another ``Run`` like this one."""
        context.train = self.train
        context.write = viewer.write
        context.storage.overwrite = folder.overwrite
        context.storage.dry_run = any(isinstance(one, DryRun) for one in callbacks)
        schedule = EvaluationSchedule(runners, baselines, context, self.train) if runners else None
        plays_clips = isinstance(viewer, NotebookViewer)
        has_clips = plays_clips or folder.path is not None
        context.kept_clips = KeptEpisodeClips(self.history, is_live=has_clips)
        if schedule is not None and has_clips:
            clips = EvaluationClips(self.history, folder.path, is_shown=plays_clips)
            context.clips = clips
            callbacks = [*callbacks, clips]
        elif schedule is None:  # Those of log_evaluation.
            context.clips = StoredClips(self.history)
        self._set_listeners: list[CallbackList] = []
        for further in schedule.sets[:-1] if schedule else ():
            name = str(further.history.set_name)
            place = folder.path and set_folder(folder.path, name)
            clips = EvaluationClips(further.history, place, is_shown=plays_clips)
            context.further_clips |= {name: clips} if has_clips else {}
            unseen = Dashboard(AgentContext(), [])
            further.listeners = CallbackList(context, [clips] if has_clips else [], unseen)
            self._set_listeners.append(further.listeners)
        dashboard = Dashboard(context, callbacks, viewer, default_plots)
        writer = None
        if folder.path is not None:
            restore = next((one.restore for one in callbacks if isinstance(one, Latest)), None)
            writer = RunWriter(context, self.train, folder.path, folder, self.config, restore)
            callbacks = [writer, *callbacks]
        everyone = CallbackList(context, callbacks, dashboard)
        self.reporter = Reporter(
            context, self.train, self.config, dashboard, everyone, schedule, writer
        )
        self.phase = self.reporter.phase
        self._file_callbacks = [one for one in callbacks if isinstance(one, FileCallback)]
        self._handles_signals = False

    @property
    def folder(self) -> Path | None:
        return self.train.directory

    @property
    def dashboard(self) -> Dashboard:
        return self.reporter.dashboard

    def begin(self) -> None:
        if self.phase.has_begun:
            raise RuntimeError("This run has been used already. Make a new nbviz.Run(...).")
        writer = self.reporter.writer
        if writer is not None and self.folder is not None:
            writer.check()
            open_runs.make_way(self.folder)
        for callback in self._file_callbacks:
            claim(callback, self.context)
        self.train.origin = perf_counter()
        self.history.status = "running"
        if writer is not None:
            writer.open()
        try:
            self.phase.open()
            self._handles_signals = SIGNALS.open_run()
            open_runs.add(self)
            self.history.finished = False
            self.reporter.begin()
        except BaseException as error:
            self.end(error)
            if writer is not None and isinstance(error, Exception):
                writer.discard_if_empty()
            raise

    @SIGNALS.entrance
    def end(self, error: BaseException | None, *, evaluate: bool = True) -> None:
        """The last evaluation may be interrupted. What follows it holds interrupts back."""
        if not self.phase.is_open:
            return
        try:
            if error is None:
                self.reporter.catch_up(evaluate=evaluate)
        except BaseException as late:
            error = late
            raise
        finally:
            stopped = isinstance(error, KeyboardInterrupt | SystemExit)
            with SIGNALS.held(stopping=stopped), ExitStack() as ending:
                self.history.status = (
                    "interrupted" if stopped else "failed" if error else "finished"
                )
                self.train.ended = self.train.time
                # Last to first, and each even if another raises.
                ending.push(lambda _, late, __: self._close(late or error))
                if self.reporter.writer is not None:
                    ending.callback(self.reporter.writer.close)
                for listeners in (*self._set_listeners, self.reporter.callbacks):
                    ending.callback(listeners.send_to_all, "on_train_end")
                if stopped and self.folder is not None:
                    with suppress(Exception):  # A failing picture never costs a checkpoint.
                        self.dashboard.viewer.status(Status(f"Saving step {self.train.step:,}"))

    def show_latest(self) -> None:
        self.dashboard.refresh()

    def detach(self) -> None:
        """In another process than its own, a run has no folder and no signals."""
        self.context.storage.flush = None
        self.context.kept_clips = KeptEpisodeClips(self.history, is_live=False)
        self.train.directory = None
        self._handles_signals = False
        self.reporter.detach()

    def __reduce__(self) -> tuple[Callable[..., RunState], tuple[object, ...]]:
        """A copy has the results. Callbacks, the evaluator and the folder stay behind."""
        if self.phase.is_open:
            open_runs.warn_if_spawning()
        return _copied, (self.context.history, self.train.step, self.train.total_steps)

    def _close(self, error: BaseException | None) -> None:
        self.phase.close()
        self.history.finished = True
        open_runs.remove(self)
        if self._handles_signals:
            SIGNALS.close_run()
        self.reporter.at_end.clear()
        self.reporter.taps.clear()
        self.reporter.keeper.close()
        self.reporter.models.close(finished=error is None)
        self.dashboard.end(error)
        self.reporter.not_finite.check_at_end()
        self.phase.warn_of_use_in_child()
        if SIGNALS.gave_up and self._handles_signals:
            warn_of_unsaved(self.folder, self.train.step)


def _copied(history: History, step: int, total_steps: int | None) -> RunState:
    context = AgentContext(history=history)
    state = RunState(
        context, [], NOWHERE, FolderOptions(), runners={}, baselines={}, total_steps=total_steps
    )
    state.train.step = step
    if state.history.played:
        context.evaluation = state.history.played[-1]
    state.detach()
    return state
