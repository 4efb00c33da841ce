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
from nbviz.envs import history_envs
from nbviz.envs.traits import Traits
from nbviz.evaluation.env_check import EnvChecker, before_unseen_reset
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.policies.inspection import frame_stack, normalizer
from nbviz.policies.weights import Checksum, checksum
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
        self._planned_at = 0
        self.may_have_learned = False
        self._checker: EnvChecker | None = None
        self._expected: Any = None
        self._first_waits = False
        self._divergence: DivergenceCheck | None = None
        self._evaluated: Checksum | None = None
        self.warn_once = runner.warn_once
        context.evaluates = True
        if runner.copies_watched_env:
            runner.target = None  # It may hold the copy of an earlier run's.
        elif runner.target is not None:
            runner.target.recipe.renew()
        if runner.policy_env is not None:  # Before the first evaluation has stepped it.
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
        if runner.target is not None and (self._checker or not runner.lacks_statistics()):
            self.catch_up(callbacks)

    def adopt(self, env: object, traits: Traits) -> EnvChecker | None:
        """Take the training env. Only the first is copied and checked against."""
        runner = self._runner
        runner.refuse(env)
        runner.training_env = env
        if self._checker is not None:
            return None
        if runner.target is None:
            runner.copy_from(env)
            self._publish()
        assert runner.target is not None
        expected = self._expected if env is runner.policy_env else None
        self._checker = EnvChecker(env, traits, runner.target, self._keep_verdict, expected)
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
        if self._runner.target is None:
            self._plan()
            self._runner.warn_once(_NEVER_WATCHED)
        elif total is not None and self._planned_at < total <= self._train.step:
            self._plan()  # The evaluation at the last step waits for the last update.
        else:
            self.evaluate(callbacks, inside_a_step=True)

    def evaluate(self, callbacks: CallbackList, *, inside_a_step: bool = False) -> Evaluation:
        self._plan()
        context = self._context
        try:
            evaluation = self._runner.play(callbacks, self._train)
            self._keep(evaluation, callbacks)
            # After the copies are closed, so that a checkpoint sees the model as training left it.
            callbacks.send("on_play_end")
        finally:
            context.play = None
        self._first_waits, self.may_have_learned = False, inside_a_step
        if self._divergence is not None:
            consequence = "Scores from here on mean nothing."
            self._divergence.has_diverged(self._context, self._train.step, consequence)
        total = self._train.total_steps
        may_be_last = not inside_a_step or total is None or self._train.step >= total
        self._evaluated = checksum(self._runner.model) if may_be_last or context.stopped else None
        callbacks.listener.notify(PlotType.TRAIN_EVAL)
        callbacks.listener.poll()
        return evaluation

    def end(self, callbacks: CallbackList) -> None:
        """See to it that the last evaluation is of the policy as it is now."""
        runner, latest, train = self._runner, self._context.evaluation, self._train
        if runner.target is None:
            runner.warn_once(_NEVER_WATCHED)
            return
        if self._checker is not None and train.step > train.start[0]:
            self._checker.finish()
        if latest is None or latest.step != train.step or self._counts_no_steps:
            self.evaluate(callbacks)
            return
        before = self._evaluated
        changed = before is not None and before != checksum(runner.model)
        if changed or (self.may_have_learned and not (before and before.is_whole)):
            self.evaluate(callbacks)

    def close(self) -> None:
        self._runner.copies.hand_back()
        if self._runner.target is not None:
            self._runner.target.recipe.rest()

    def _keep(self, evaluation: Evaluation, callbacks: CallbackList) -> None:
        """A step has one evaluation, that of its final weights."""
        context, latest = self._context, self._context.evaluation
        if latest is not None:
            latest.frame = None
        context.evaluation = evaluation
        is_again = latest is not None and latest.step == evaluation.step
        replaces = is_again and not self._counts_no_steps
        internal(context.history).add_evaluation(evaluation, replaces=replaces)
        if evaluation.means:
            callbacks.listener.notify(PlotType.TRAIN_METRICS)

    @property
    def _counts_no_steps(self) -> bool:
        """A loop that reports no steps at all may still learn in its iterations."""
        return self._train.iterating and self._train.step == 0

    def _plan(self) -> None:
        self._planned_at = self._train.step
        if every := self._runner.options.every_steps:
            self.due = (self._train.step // every + 1) * every

    def _publish(self) -> None:
        context, history, target = self._context, self._context.history, self._runner.target
        if target is not None:
            context.policy = policy = target.policy
            context.env = target.sample
            context.env_info = target.info
            about = {"frame_stack": frame_stack(policy), "normalizer": normalizer(policy)}
            info = replace(target.replay_info, **about)  # type: ignore[arg-type]
            history_envs.remember(internal(history), info, target.recipe)

    def _keep_verdict(self, check: EnvCheck) -> None:
        internal(self._context.history).env_check = check
