"""When a run evaluates, and on what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.envinfo import EnvCheck
from nbviz.core.episode import Evaluation
from nbviz.core.events import PlotType
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs.traits import Traits
from nbviz.evaluation.env_check import EnvChecker, before_unseen_reset
from nbviz.evaluation.evaluation_set import EvaluationSet
from nbviz.evaluation.runner import EvaluationRunner


class EvaluationSchedule:
    """A run's evaluation sets. The first of ``runners`` is the main one.

    Attributes:
        sets: The main one is last, so that its hooks find the others' scores of the same step.
    """

    def __init__(
        self,
        runners: Mapping[str | None, EvaluationRunner],
        baselines: Mapping[str, object],
        context: AgentContext,
        train: TrainState,
    ) -> None:
        self._context = context
        self._train = train
        self._checkers: list[EnvChecker] = []
        self._expected: Any = None
        (main_name, main), *others = runners.items()
        history = context.history_data
        history.set_name = main_name
        played = [(runner, history.further_set(str(name))) for name, runner in others]
        self.sets = [
            EvaluationSet(
                runner,
                kept,
                context,
                train,
                every_steps=runner.options.every_steps or main.options.every_steps,
                baselines=baselines,
            )
            for runner, kept in [*played, (main, history)]
        ]
        self._main = main
        self.warn_once = main.warn_once
        for _, runner in others:
            runner.warned = main.warned
        context.evaluates = True

    @property
    def due(self) -> float:
        """The step of the next evaluation."""
        return min(one.due for one in self.sets)

    def note_learning(self) -> None:
        """Training has gone on, perhaps with no step."""
        for one in self.sets:
            one.may_have_learned = True

    def begin(self, callbacks: CallbackList) -> None:
        if self._main.policy_env is not None:
            self._expected = before_unseen_reset(self._main.policy_env)
        for one in self.sets:
            one.begin()
        self.catch_up(callbacks)

    def adopt(self, env: object, traits: Traits) -> EnvChecker | None:
        """Take the training env. Only the first is checked against.

        Every set's wrappers are looked at. The episode is played again on nbviz's own copy, if a
        set has one, and else on the main set's env.
        """
        for one in self.sets:
            one.adopt(env)
        if self._checkers:
            return None
        expected = self._expected if env is self._main.policy_env else None
        targets = {one: one.runner.target for one in reversed(self.sets) if one.runner.target}
        copies = [one for one, target in targets.items() if target.is_copy]
        groups = [copies, *([one] for one in targets if one not in copies)]
        for group in filter(None, groups):
            report = partial(_keep_verdict, group)
            self._checkers.append(EnvChecker(env, traits, targets[group[0]], report, expected))
        return self._checkers[0]

    def adopt_outer(self, env: object, observation_wrappers: Sequence[str]) -> None:
        """The watched env has turned out to lie inside further wrappers."""
        for one in self.sets:
            one.runner.training_env = env
        for checker in self._checkers:
            checker.look_at_wrappers(observation_wrappers, outside_watch=True)

    def catch_up(self, callbacks: CallbackList) -> None:
        """Play what belongs to the start, on each set that does not wait for the training env."""
        ready = [
            one
            for one in self.sets
            if one.runner.target and (self._checkers or not one.runner.lacks_statistics())
        ]
        self._evaluate([one for one in ready if one.first_waits], callbacks)
        for one in ready:
            one.play_baselines()

    def on_due(self, callbacks: CallbackList) -> None:
        due = [one for one in self.sets if one.takes_turn()]
        self._evaluate(due, callbacks, inside_a_step=True)

    def evaluate(self, callbacks: CallbackList) -> Evaluation:
        """Every set, now. Returns the main one's."""
        for one in self.sets:
            one.runner.renew()
        self._evaluate(self.sets, callbacks)
        assert self._context.evaluation is not None
        return self._context.evaluation

    def end(self, callbacks: CallbackList) -> None:
        """See to it that each set's last evaluation is of the policy as it is now."""
        if self._checkers and self._train.step > self._train.start[0]:
            self._checkers[0].finish()
        self._evaluate([one for one in self.sets if one.is_stale()], callbacks)

    def close(self) -> None:
        for one in reversed(self.sets):
            one.close()

    def _evaluate(
        self, sets: Sequence[EvaluationSet], callbacks: CallbackList, *, inside_a_step: bool = False
    ) -> None:
        for one in sets:
            one.evaluate(callbacks, inside_a_step=inside_a_step)
        if any(one.history.played[-1].means for one in sets):
            callbacks.listener.notify(PlotType.TRAIN_METRICS)
        if sets and self._context.evaluation is not None:  # A plot may count on having that.
            callbacks.listener.notify(PlotType.TRAIN_EVAL)
            callbacks.listener.poll()


def _keep_verdict(sets: Sequence[EvaluationSet], check: EnvCheck) -> None:
    for one in sets:
        one.history.env_check = check
