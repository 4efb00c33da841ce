"""When a run evaluates, and on what."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.envinfo import EnvCheck
from nbviz.core.episode import Evaluation
from nbviz.core.events import PlotType
from nbviz.core.internal import internal
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import replay_envs, views
from nbviz.envs.traits import Traits
from nbviz.evaluation.env_check import EnvChecker, before_unseen_reset
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.policies.inspection import frame_stack, normalizer
from nbviz.policies.weights import weights_checksum
from nbviz.save.divergence import DivergenceCheck

_NEVER_WATCHED = (
    "The Evaluator has no env, and this run has watched none for it to copy, so nothing is "
    "evaluated. Call run.watch(env), or pass the Evaluator an env."
)


class EvaluationSchedule:
    """One run's evaluations: at its start, at multiples of ``every_steps``, and at its end.

    Attributes:
        due: The step at which the next one is.
        may_have_learned: Whether training has gone on since the latest, perhaps with no step.
    """

    def __init__(self, runner: EvaluationRunner, context: AgentContext, train: TrainState) -> None:
        self._runner, self._context, self._train = runner, context, train
        self.due: float = math.inf
        self.may_have_learned = False
        self._checker: EnvChecker | None = None
        self._expected: Any = None
        self._first_waits = False
        self._divergence: DivergenceCheck | None = None
        self._weights: int | None = None
        self.warn_once = runner.warn_once
        context.evaluates = True
        if runner.copies_watched_env:
            runner.env = None  # It may hold the copy of an earlier run's.
        elif runner.policy_env is not None:  # Before the first evaluation has stepped it.
            runner.refuse(runner.policy_env)
        self._publish()

    def begin(self, callbacks: CallbackList) -> None:
        """A resumed run keeps to its schedule: it evaluates at once only if one was missed."""
        runner, latest, step = self._runner, self._context.evaluation, self._train.step
        if runner.policy_env is not None:
            self._expected = before_unseen_reset(runner.policy_env)
        self._plan()
        self._divergence = DivergenceCheck(runner.model)
        every = runner.options.every_steps or math.inf
        self._first_waits = latest is None or latest.step // every < step // every
        if runner.env is not None and (self._checker or not runner.lacks_statistics()):
            self.catch_up(callbacks)

    def adopt(self, env: object, traits: Traits) -> EnvChecker | None:
        """Take the training env. Only the first is copied and checked against."""
        runner = self._runner
        runner.refuse(env)
        runner.training_env = env
        if self._checker is not None:
            return None
        if runner.env is None:
            runner.copy_from(env)
            self._publish()
        assert runner.env is not None
        expected = self._expected if env is runner.policy_env else None
        self._checker = EnvChecker(env, traits, runner.env, self._keep_verdict, expected)
        return self._checker

    def adopt_outer(self, env: object, observation_wrappers: Sequence[str]) -> None:
        """The watched env has turned out to lie inside further wrappers."""
        self._runner.training_env = env
        if self._checker is not None:
            self._checker.look_at_wrappers(observation_wrappers, outside_watch=True)

    def catch_up(self, callbacks: CallbackList) -> None:
        """Play the first evaluation, if it has been waiting for an env."""
        if self._first_waits:
            self.evaluate(callbacks)

    def on_due(self, callbacks: CallbackList) -> None:
        total = self._train.total_steps
        if self._runner.env is None:
            self._plan()
            self._runner.warn_once(_NEVER_WATCHED)
        elif total is not None and self.due <= total <= self._train.step:
            self._plan()  # The evaluation at the last step waits for the last update.
        else:
            self.evaluate(callbacks, inside_a_step=True)

    def evaluate(self, callbacks: CallbackList, *, inside_a_step: bool = False) -> Evaluation:
        self._plan()
        evaluation = self._runner.evaluate(callbacks, self._train)
        self._first_waits, self.may_have_learned = False, inside_a_step
        if self._divergence is not None:
            consequence = "Scores from here on mean nothing."
            self._divergence.has_diverged(self._context, self._train.step, consequence)
        self._weights = None if inside_a_step else weights_checksum(self._runner.policy)
        played_on, time = self._context.env, evaluation.time
        for name, mean in views.means_of(played_on, len(evaluation.episodes)).items():
            internal(self._context.history).metric(f"eval/{name}").append(
                (evaluation.step, time, mean)
            )
            callbacks.listener.notify(PlotType.TRAIN_METRICS)
        callbacks.listener.notify(PlotType.TRAIN_EVAL)
        callbacks.listener.poll()
        return evaluation

    def end(self, callbacks: CallbackList) -> None:
        """See to it that the last evaluation is of the policy as it is now."""
        runner, latest, train = self._runner, self._context.evaluation, self._train
        if runner.env is None:
            runner.warn_once(_NEVER_WATCHED)
            return
        if self._checker is not None and train.step > train.start[0]:
            self._checker.finish()
        # A loop that reports no steps at all may still have learned in its iterations.
        if latest is None or latest.step != train.step or (train.iterating and train.step == 0):
            self.evaluate(callbacks)
            return
        changed = self._weights not in (None, weights_checksum(runner.policy))
        if (changed or self.may_have_learned) and not runner.would_repeat(self._context, train):
            self.evaluate(callbacks)

    def _plan(self) -> None:
        if every := self._runner.options.every_steps:
            self.due = (self._train.step // every + 1) * every

    def _publish(self) -> None:
        context, history, target = self._context, self._context.history, self._runner.env
        if target is not None:
            context.policy, context.env = self._runner.policy, target.env
            context.env_info = target.info
            info = replace(target.replay_info, frame_stack=frame_stack(self._runner.policy))
            info = replace(info, normalizer=normalizer(self._runner.policy))
            replay_envs.remember(internal(history), info, target.replay_source)

    def _keep_verdict(self, check: EnvCheck) -> None:
        internal(self._context.history).env_check = check
