"""Checking the evaluation's env against the start of a real training episode."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from nbviz.core import checks
from nbviz.core.envinfo import EnvCheck
from nbviz.core.numbers import to_scalar
from nbviz.core.random_state import isolated
from nbviz.envs import normalization
from nbviz.envs.adapters import adapter_for
from nbviz.envs.traits import Traits
from nbviz.evaluation.reference_episode import (
    LONGEST,
    Comparison,
    EnvState,
    Outcome,
    ReferenceEpisode,
    compare,
    fingerprint,
    generator_state,
)
from nbviz.evaluation.runner import Target

_FIX = "Pass an env like the training's to the Evaluator, or as eval_env= to train."
_RESET = tuple[EnvState, int | None, dict[str, Any] | None]


def before_unseen_reset(env: object) -> _RESET | None:
    """How the first episode will begin, where a library resets the env before it arguments."""
    adapter = adapter_for(env)
    if not adapter.size or (arguments := adapter.next_reset()) is None:
        return None
    return adapter.ask(EnvState.of), *arguments


class EnvChecker:
    """Is told of the first single env's resets and steps until it has a verdict. It only reads.

    Attributes:
        waiting: Whether it is still looking for a reset.
        recording: Whether it is to be told of each step.
    """

    def __init__(
        self,
        training_env: object,
        traits: Traits,
        evaluation: Target,
        report: Callable[[EnvCheck], None],
        expected: _RESET | None,
    ) -> None:
        self._adapter, self._traits = adapter_for(training_env), traits
        self._evaluation, self._report, self._expected = evaluation, report, expected
        self._normalizers = normalization.normalizers(self._adapter.wrappers)
        self._reference: ReferenceEpisode | None = None
        self._decided = False
        self.waiting, self.recording = bool(self._adapter.size), False
        self.look_at_wrappers(traits.observation_wrappers)

    def look_at_wrappers(self, training: Sequence[str], *, outside_watch: bool = False) -> None:
        """``training`` names wrappers that the policy's observations pass through in training."""
        missing = Counter(training) - Counter(self._evaluation.traits.observation_wrappers)
        if not missing or self._decided or (self._evaluation.is_copy and not outside_watch):
            return
        names = " and ".join(missing)
        fix = "Call run.watch on the outermost wrapper, or pass the Evaluator an env."
        checks.warn(
            f"The training env has {names}, and the evaluation's env does not, so the policy is "
            f"scored on other observations. {fix if self._evaluation.is_copy else _FIX}"
        )
        self._decide(False, f"it lacks {names}")

    def before_reset(self, seed: int | None, options: dict[str, Any] | None) -> None:
        """A reset that comes before any step only starts the reference anew."""
        if self.recording and self._reference is not None and self._reference.actions:
            self.finish()
        elif self.waiting or self.recording:
            self._reference = ReferenceEpisode(
                self._adapter.ask(EnvState.of), seed, copy.copy(options)
            )
            self.waiting, self.recording = False, True

    def after_reset(self, observation: object) -> None:
        self._add(Outcome(None if observation is None else fingerprint(observation)))

    def after_unseen_reset(
        self, observation: object, view: Callable[[], Callable[[Any], Any]]
    ) -> bool:
        """Says whether the reference has begun."""
        if self.waiting and self._expected is not None:
            state = self._adapter.ask(generator_state)
            self._reference = ReferenceEpisode(*self._expected, view=view, after_reset=state)
            self.waiting, self.recording = False, True
            self.after_reset(observation)
        return self.recording

    def before_step(self, action: object, *, watch_draws: bool = True) -> None:
        if self._reference is not None:
            self._reference.actions.append(_kept(action))
            if watch_draws and self._adapter.members:
                self._reference.draws.append(generator_state(self._adapter.members[0]))

    def after_step(self, observation: object, reward: object, ended: bool) -> None:
        """``observation`` is ``None`` where a reset has replaced it."""
        seen = None if observation is None else fingerprint(observation)
        self._add(Outcome(seen, to_scalar("The reward", reward), ended))
        if ended or (self._reference and len(self._reference.actions) >= LONGEST):
            self.finish()

    def abandon(self) -> None:
        self._decide(None, None)

    def finish(self) -> None:
        """Give a verdict on what has been seen."""
        if self._decided:
            return
        self.waiting = self.recording = False
        same, difference = self._compare()
        if same is False and self._evaluation.is_copy:
            checks.warn(
                f"Evaluations are played on a copy of the training env, but the copy is another "
                f"task: {difference}. Their scores are not those of your task. {_FIX}"
            )
        self._decide(same, difference)

    def _compare(self) -> Comparison:
        if self._reference is None or not self._reference.outcomes:
            return Comparison(None)
        ours, theirs = self._evaluation.traits, self._traits
        with isolated(), ExitStack() as stack:
            try:
                env = stack.enter_context(self._evaluation.recipe.open(fresh=True))
            except ValueError:
                return Comparison(None)
            return compare(
                self._reference,
                env,
                rewards=ours.reward_wrappers == theirs.reward_wrappers,
                ends=ours.life_wrappers == theirs.life_wrappers,
            )

    def _add(self, outcome: Outcome) -> None:
        if self._reference is not None:
            self._reference.outcomes.append(outcome)
            if self._normalizers:
                self._reference.statistics.append(normalization.moments_of(self._normalizers))

    def _decide(self, same: bool | None, difference: str | None) -> None:
        self._decided, self.waiting, self.recording, self._reference = True, False, False, None
        self._report(EnvCheck(self._evaluation.is_copy, same, difference))


def _kept(action: object) -> Any:
    return action.detach().clone() if hasattr(action, "detach") else copy.deepcopy(action)
