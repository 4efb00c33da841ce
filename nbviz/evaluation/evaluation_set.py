"""One of a run's evaluation sets: when it is due, and what it keeps."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from nbviz.core.context import AgentContext, TrainState
from nbviz.core.episode import Evaluation
from nbviz.core.history import HistoryData
from nbviz.core.links import weakly
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import history_envs
from nbviz.evaluation.runner import EvaluationRunner
from nbviz.evaluation.scenarios import began_otherwise
from nbviz.playback.origin import Origin
from nbviz.policies.inspection import frame_stack, normalizer
from nbviz.policies.weights import Checksum, checksum
from nbviz.save.divergence import DivergenceCheck

_NEVER_WATCHED = (
    "The Evaluator has no env, and this run has watched none for it to copy, so nothing is "
    "evaluated. Call run.watch(env), or pass the Evaluator an env."
)
_OTHER_SCENARIOS = (
    "The scenarios are not those of the run that is resumed, so its curve joins scores that do not "
    "compare. Give the new ones a set of their own, or pass overwrite=True or another directory."
)


class EvaluationSet:
    """Is evaluated at a run's start, at multiples of ``every_steps``, and at its end.

    Attributes:
        due: The step of the next evaluation.
        first_waits: Whether the evaluation at the start is still to be played.
        may_have_learned: Whether training has gone on since the latest, perhaps with no step.
        listeners: Get a further set's play hooks. The run's own callbacks get the main set's.
    """

    def __init__(
        self,
        runner: EvaluationRunner,
        history: HistoryData,
        context: AgentContext,
        train: TrainState,
        *,
        every_steps: int | None,
        baselines: Mapping[str, object],
    ) -> None:
        self.runner = runner
        self.history = history
        self.due: float = math.inf
        self.first_waits = False
        self.may_have_learned = False
        self.listeners: CallbackList | None = None
        self._context = context
        self._train = train
        self._every_steps = every_steps
        self._baselines = baselines
        self._baseline_cap: int | None = None
        self._planned_at = 0
        self._divergence: DivergenceCheck | None = None
        self._evaluated: Checksum | None = None
        if runner.copies_watched_env:
            runner.target = None  # It may hold the copy of an earlier run's.
        elif runner.target is not None:
            runner.target.recipe.renew()
        if runner.policy_env is not None:  # Before the first evaluation has stepped it.
            runner.refuse(runner.policy_env)
        self._publish()

    def begin(self) -> None:
        """A resumed run keeps to its schedule: it evaluates at once only if one was missed."""
        latest, options = self._latest, self.runner.options
        self._plan()
        self._divergence = DivergenceCheck(self.runner.model)
        every = self._every_steps or math.inf
        self.first_waits = latest is None or latest.step // every < self._train.step // every
        if latest is not None and not self._context.storage.dry_run:
            had_options = any(episode.options for episode in latest.episodes)
            is_listed = options.has_scenarios or had_options
            if is_listed and began_otherwise(latest.episodes, options.starts):
                self.runner.warn_once(_OTHER_SCENARIOS)

    def adopt(self, env: object) -> None:
        """Take the training env. Only the first is copied."""
        self.runner.refuse(env)
        self.runner.training_env = env
        if self.runner.target is None:
            self.runner.copy_from(env)
            self._publish()

    def takes_turn(self) -> bool:
        """Whether it is to be evaluated inside this step."""
        step, total = self._train.step, self._train.total_steps
        if step < self.due:
            return False
        # The evaluation at the last step waits for the last update.
        is_last = total is not None and self._planned_at < total <= step
        self._plan()
        return self._has_env() and not is_last

    def is_stale(self) -> bool:
        """Whether the latest evaluation may be of another policy than the present one."""
        latest, before = self._latest, self._evaluated
        if not self._has_env():
            return False
        if latest is None or latest.step != self._train.step or self._counts_no_steps:
            return True
        changed = before is not None and before != checksum(self.runner.model)
        return changed or (self.may_have_learned and not (before and before.is_whole))

    def evaluate(self, callbacks: CallbackList, *, inside_a_step: bool) -> None:
        self._plan()
        context, train = self._context, self._train
        listeners = self.listeners or callbacks
        try:
            self._keep(self.runner.play(listeners, train))
            self.play_baselines()
            # After the copies are closed, so that a checkpoint sees the model as training left it.
            callbacks.send("on_evaluation_end", self.history.set_name)
            listeners.send("on_play_end")
        finally:
            context.play = None
        self.first_waits = False
        self.may_have_learned = inside_a_step
        if self._divergence is not None:
            self._divergence.has_diverged(context, train.step, "Scores from here on mean nothing.")
        total = train.total_steps
        may_be_last = not inside_a_step or total is None or train.step >= total
        self._evaluated = checksum(self.runner.model) if may_be_last or context.stopped else None

    def play_baselines(self) -> None:
        """Once; and again those that were cut off, if the default cap has risen since."""
        was, now = self._baseline_cap, self.runner.default_cap.steps
        if was == now:
            return
        self._baseline_cap = now
        for name, policy in self._baselines.items():
            if was is None or self.history.played_baselines[name].cut_off:
                evaluation = self.runner.play_baseline(name, policy, self._context)
                self.runner.origin(policy, weakly).mark(evaluation.episodes)
                self.history.played_baselines[name] = evaluation
                self.history.baselines[name] = float(evaluation.returns.mean())

    def close(self) -> None:
        self.runner.copies.hand_back()
        if self.runner.target is not None:
            self.runner.target.recipe.rest()

    @property
    def _is_main(self) -> bool:
        return self.history is self._context.history_data

    @property
    def _latest(self) -> Evaluation | None:
        """``None`` after a logged one, which says nothing of what this set would score."""
        latest = self.history.played[-1] if self.history.played else None
        return latest if latest is not None and latest.logged is None else None

    @property
    def _counts_no_steps(self) -> bool:
        """A loop that reports no steps at all may still learn in its iterations."""
        return self._train.iterating and self._train.step == 0

    def _has_env(self) -> bool:
        if self.runner.target is None:
            self.runner.warn_once(_NEVER_WATCHED)
        return self.runner.target is not None

    def _keep(self, evaluation: Evaluation) -> None:
        """A step has one evaluation, that of its final weights."""
        latest = self._latest
        if latest is not None:
            latest.frame = None
        self.history.origin = origin = self._origin()
        replace(origin, step=evaluation.step).mark(evaluation.episodes)
        if self._is_main:
            self._context.evaluation = evaluation
        is_again = latest is not None and latest.step == evaluation.step
        self.history.add_evaluation(evaluation, replaces=is_again and not self._counts_no_steps)

    def _origin(self) -> Origin:
        return replace(
            self.runner.origin(self.runner.model, weakly),
            env_info=self.history.env_info,
            saved_models=self._context.storage.saved_models,
        )

    def _plan(self) -> None:
        self._planned_at = self._train.step
        if every := self._every_steps:
            self.due = (self._train.step // every + 1) * every

    def _publish(self) -> None:
        context, target = self._context, self.runner.target
        if target is None:
            return
        policy = target.policy
        if self._is_main:
            context.policy = policy
            context.env = target.sample
            context.env_info = target.info
        info = replace(
            target.replay_info, frame_stack=frame_stack(policy), normalizer=normalizer(policy)
        )
        history_envs.remember(self.history, info, target.recipe)
        context.apply_names()
        self.history.origin = self._origin()
