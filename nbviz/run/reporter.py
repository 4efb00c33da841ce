"""What a loop or a library's integration tells a run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter

import numpy as np

from nbviz.core import checks
from nbviz.core.arrays import Floats
from nbviz.core.completion_curves import curves_of
from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Evaluation, Logged
from nbviz.core.events import PlotType
from nbviz.core.groups import Group
from nbviz.core.info import TRAINING
from nbviz.core.internal import internal
from nbviz.core.signals import SIGNALS
from nbviz.dashboard.board import Dashboard
from nbviz.dashboard.callback_list import CallbackList
from nbviz.evaluation import logged as logged_evaluations
from nbviz.evaluation.schedule import EvaluationSchedule
from nbviz.plot.completions import Completions
from nbviz.plot.defaults import default_plots
from nbviz.plot.histograms import Histograms
from nbviz.plot.images import Images
from nbviz.plot.model import Model
from nbviz.run.abandoned_episodes import AbandonedEpisodes
from nbviz.run.config import RunConfig
from nbviz.run.counter import Ended
from nbviz.run.keeper import Keeper
from nbviz.run.media_log import MediaLog
from nbviz.run.not_finite import NotFiniteAlarm
from nbviz.run.phase import Phase
from nbviz.run.steps import StepSource
from nbviz.run.watched_models import WatchedModels
from nbviz.run.writer import RunWriter

_EPISODE = PlotType.TRAIN_EPISODE  # Looking a member up is slow in Python 3.11.
_NOT_STOPPING = (
    "The run was asked to stop, but the loop goes on. Loop over run.steps() or "
    "run.iterations(), or break when run.stopped is true."
)


class Reporter:
    """Puts reports into the history. Hooks, evaluations and drawing happen inside these calls.

    Attributes:
        at_end: Called when no more steps will come, before the last evaluation.
        taps: By the id of its env, a tap that outlives the call that made it.
        knows_of_stop: False while a loop that looks out for a stop has yet to see it.
    """

    def __init__(
        self,
        context: AgentContext,
        train: TrainState,
        config: RunConfig,
        dashboard: Dashboard,
        callbacks: CallbackList,
        schedule: EvaluationSchedule | None,
        writer: RunWriter | None,
    ) -> None:
        self.context = context
        self.train = train
        self.config = config
        self.dashboard = dashboard
        self.callbacks = callbacks
        self.schedule = schedule
        self.writer = writer
        self.history = internal(context.history)
        self.phase = Phase()
        self.steps = StepSource(context, train)
        self.media = MediaLog(context, train, self.history)
        self.not_finite = NotFiniteAlarm(self.history, train)
        self.abandoned = AbandonedEpisodes(self.history.episodes)
        self.keeper = Keeper(context, train)
        self.models = WatchedModels(self._note_of_model)
        self.at_end: list[Callable[[], object]] = []
        self.taps: dict[int, object] = {}
        self.knows_of_stop = True
        self._warned_of_stop = False
        self._next_evaluation: float = math.inf

    def begin(self) -> None:
        self.steps.begin()
        self.keeper.begin()
        self.callbacks.send("on_train_begin")
        self.dashboard.begin()
        if self.schedule is not None:
            self.schedule.begin(self.callbacks)
            self._next_evaluation = self.schedule.due

    def catch_up(self, *, evaluate: bool) -> None:
        """No more steps come."""
        self._next_evaluation = math.inf
        SIGNALS.deliver()
        for call in self.at_end:
            call()
        if self.schedule is not None and evaluate:
            self.schedule.end(self.callbacks)
        if self.schedule is not None:
            self.schedule.close()
        if len(self.history.episodes) and self.train.step > self.train.start[0]:
            self.context.info.warn_of_unmatched()

    def detach(self) -> None:
        """In another process than its own, a run only counts."""
        self.schedule = None
        self.writer = None
        self.dashboard = Dashboard(self.context, [], None, default_plots)
        self.callbacks = CallbackList(self.context, [], self.dashboard)
        self.phase.detach(finished=bool(self.history.finished))

    def advance(self, steps: int) -> None:
        """Steps with which no episode ended. This runs at every step: measure any change to it."""
        if not self.phase.is_open:
            self.phase.check_open()
        train = self.train
        train.step += steps
        if self.context.stopped and steps:
            self._warn_of_stop()
        if self.schedule and train.step >= self._next_evaluation and self.context.play is None:
            self.schedule.on_due(self.callbacks)
            self._next_evaluation = self.schedule.due
        if perf_counter() >= self.dashboard.due:  # Saves a call at most steps.
            self.dashboard.poll()
        if SIGNALS.waiting:
            SIGNALS.deliver()
        if self.writer is not None and self.writer.requests.pending:
            self.writer.heed_requests()

    def report(self, steps: int, ended: Iterable[Ended]) -> None:
        """Steps, and the episodes that ended with them."""
        self.phase.check_open()
        if self.context.stopped and steps:
            self._warn_of_stop()
        self.train.step += steps
        for episode in ended:
            self._add_episode(self.train.step, episode)
        self.advance(0)

    def report_alone(self, episode: Ended) -> None:
        """Where nothing reports steps, it ends no sooner than its length after the one before."""
        self.phase.check_open()
        if self.steps.counts_calls:
            episodes = self.history.episodes
            start = episodes.last("step") if len(episodes) else self.train.start[0]
            if (end := int(start + episode.length)) > self.train.step:
                self.steps.reach(end)
        self.report(0, [episode])

    def report_episode(
        self, step: int, episode_return: float, length: float, time: float | None = None
    ) -> None:
        """An episode that says where it ended, and maybe when. Its length may be NaN."""
        self.steps.reach(step)
        self._add_episode(step, Ended(episode_return, length), time)

    def report_many(self, returns: Floats, lengths: Floats, steps: Floats | None) -> None:
        """Episodes in the order of their steps. Only a user's hook makes them go one by one."""
        if not len(returns):
            return
        if steps is None:
            steps = self.train.step + lengths.cumsum() * (not self.steps.real)
        if self._has_hook("on_train_episode_end"):
            rows = zip(steps.tolist(), returns.tolist(), lengths.tolist(), strict=True)
            for step, episode_return, length in rows:
                self.report_episode(int(step), episode_return, length)
        else:
            self.history.episodes.extend(
                step=steps, episode_return=returns, length=lengths, time=self.train.time
            )
        self.not_finite.check_returns(returns, steps)
        self._after_many(int(steps[-1]), PlotType.TRAIN_EPISODE)

    def log(
        self, metrics: Mapping[str, float], step: int | None = None, time: float | None = None
    ) -> None:
        self._log_at(self.steps.of_log(step), metrics, time)

    def log_completions(self, groups: Sequence[Group], step: int | None = None) -> None:
        """One batch, which is one point of each of its curves."""
        self.phase.check_open()
        if not groups:
            return
        step = self.steps.of_completions(step)
        completions = self.history.completions
        for group in groups:
            placed = group.at(step, self.train.time, completions.totals.next_group)
            if self.writer is not None:
                self.writer.completions.add(placed)
            completions.add(placed)
        self.dashboard.include(Completions)
        self._log_at(step, curves_of(groups), None)

    def log_many(
        self, steps: Floats, columns: Mapping[str, Floats], times: Floats | None = None
    ) -> None:
        if not len(steps):
            return
        times = np.full(len(steps), self.train.time) if times is None else times
        self._time(float(times.max()))
        if self._has_hook("on_train_metrics"):
            for row, step in enumerate(steps):
                metrics = {name: float(values[row]) for name, values in columns.items()}
                self.log(metrics, int(step), float(times[row]))
        else:
            for name, values in columns.items():
                self.history.metric(name).extend(step=steps, time=times, value=values)
        self.not_finite.check_columns(columns, len(steps))
        self._after_many(int(steps[-1]), PlotType.TRAIN_METRICS)

    def note(self, metrics: Mapping[str, float], step: int) -> None:
        """Metrics that nobody passed to ``run.log``. No hook hears of them."""
        self._add_metrics(metrics, step)
        self.dashboard.notify(PlotType.TRAIN_METRICS)

    def log_media(self, name: str, value: object, step: object, *, image: bool) -> None:
        self.phase.check_open()
        self.media.add(name, value, step, image=image, has_steps=not self.steps.counts_calls)
        self.dashboard.include(Images if image else Histograms)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        self.dashboard.poll()

    def begin_iteration(self, iteration: int | None = None) -> None:
        """By default the next one."""
        following = self.train.iteration + self.train.iterating
        self.train.iteration = following if iteration is None else iteration
        self.train.iterating = True
        self.callbacks.send("on_train_iteration_begin")

    def end_iteration(self) -> None:
        self._may_have_learned()
        self.callbacks.send("on_train_iteration_end")
        self.dashboard.notify(PlotType.TRAIN_ITERATION)
        self.dashboard.poll()

    def evaluate(self) -> Evaluation:
        self.phase.check_open()
        if self.schedule is None:
            raise RuntimeError("This run has no evaluator. Pass evaluator=Evaluator(policy, env).")
        if self.context.play is not None:
            raise RuntimeError("An evaluation is under way. Call evaluate() from a training hook.")
        evaluation = self.schedule.evaluate(self.callbacks)
        self._next_evaluation = self.schedule.due
        return evaluation

    def log_evaluation(self, logged: Logged, step: int | None) -> None:
        if self.context.play is not None:
            raise RuntimeError("An evaluation is under way. Log another from a training hook.")
        if self.context.stopped:
            self._warn_of_stop()
        latest = self.context.evaluation
        has_no_step = step is None and not self.steps.real
        if step is not None:
            self.steps.reach(step)
        elif has_no_step and latest is not None and latest.step == self.train.step:
            self.steps.of_log(None)  # This call is all that has happened since, so it counts.
        step = self.train.step if step is None else step
        evaluation = Evaluation([], step, time=self.train.time, logged=logged)
        logged_evaluations.announce(evaluation, self.callbacks, may_replace=not has_no_step)
        self.advance(0)

    def _log_at(self, step: int, metrics: Mapping[str, float], time: float | None) -> None:
        self._add_metrics(metrics, step, time)
        self.not_finite.check_metrics(metrics, step)
        self._may_have_learned()
        self.callbacks.send("on_train_metrics", metrics)
        self.dashboard.notify(PlotType.TRAIN_METRICS)
        if self.context.stopped and self.steps.counts_calls:
            self._warn_of_stop()
        self.advance(0)

    def _add_episode(self, step: int, episode: Ended, time: float | None = None) -> None:
        train = self.train
        time = self._time(time)
        self.history.episodes.append((step, episode.episode_return, episode.length, time))
        self.keeper.offer(step, time, episode)
        self.not_finite.check_return(episode.episode_return, step)
        if episode.info is not None and (values := self.context.info.completed(episode.info)):
            self.note({TRAINING + key: value for key, value in values.items()}, step)
        train.actions = episode.actions
        train.observations = episode.observations
        if episode.actions:
            train.recent_actions.append(episode.actions)
        self.callbacks.send("on_train_episode_end")
        self.dashboard.notify(_EPISODE)

    def _add_metrics(
        self, metrics: Mapping[str, float], step: int, time: float | None = None
    ) -> None:
        time = self._time(time)
        for name, value in metrics.items():
            self.history.metric(name).append((step, time, value))

    def _time(self, given: float | None) -> float:
        """Now, by default. The clock is put forward to a later time, since times order the rows."""
        now = perf_counter() - self.train.origin
        if given is None:
            return now
        self.train.origin -= max(given - now, 0)
        return given

    def _note_of_model(self, metrics: Mapping[str, float]) -> None:
        """Inside an optimiser's step, where no callback or evaluation may run."""
        self.dashboard.include(Model)
        self.note(metrics, self.train.step)

    def _has_hook(self, name: str) -> bool:
        """Besides the folder's writer, which finds new rows by itself."""
        return len(self.callbacks.hooks[name]) > (self.writer is not None)

    def _after_many(self, step: int, event: PlotType) -> None:
        self.steps.reach(step)
        self._may_have_learned()
        self.dashboard.notify(event)
        self.advance(0)

    def _may_have_learned(self) -> None:
        if self.schedule is not None:
            self.schedule.note_learning()

    def _warn_of_stop(self) -> None:
        if self.knows_of_stop and not self._warned_of_stop:
            self._warned_of_stop = True
            checks.warn(_NOT_STOPPING)
