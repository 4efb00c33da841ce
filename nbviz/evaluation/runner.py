"""Playing evaluations: what lies behind an ``Evaluator``."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from gymnasium.vector import VectorEnv

from nbviz.core import checks
from nbviz.core.context import AgentContext, PlayState, TrainState, observe
from nbviz.core.episode import Episode, Evaluation, Normalization
from nbviz.core.events import Need, PlotType
from nbviz.core.info import EVALUATION, InfoRules
from nbviz.core.internal import internal
from nbviz.core.protocols import BatchPolicy, Policy
from nbviz.core.random_state import seed_globals
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import batches, closing, frames, normalization
from nbviz.envs.adapters import overlap
from nbviz.envs.api import EnvSource
from nbviz.envs.games import whole_games
from nbviz.envs.library import Env
from nbviz.envs.registry import library_of
from nbviz.envs.sources import Copier
from nbviz.evaluation import batch_rollout
from nbviz.evaluation.evaluation_env import EvaluationEnv
from nbviz.evaluation.reference_episode import global_draws
from nbviz.evaluation.vector_policy import OneOrBatch, VectorPolicy
from nbviz.evaluation.vector_rollout import VectorRollout
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.play_episode import (
    CUT_OFF,
    begin_play,
    episode_cap,
    play_episode,
    skipped_wrappers,
)
from nbviz.policies.adapters import as_policy, own_env
from nbviz.policies.isolation import inference, stateful
from nbviz.rollout.returns import ReturnReader


@dataclass(frozen=True)
class EvaluationOptions:
    """The arguments of ``Evaluator``, checked."""

    every_steps: int | None
    episodes: int
    max_steps: int | None
    seed: int
    record: bool
    episode_return: ReturnReader | None
    deterministic: bool
    batched: bool | None


class EvaluationRunner:
    """Plays a policy's evaluations, together where that gives the same results.

    Attributes:
        env: ``None`` until there is a training env to copy.
        training_env: Where normalisation statistics come from.
        statistics: Used in their place, as when they come from a checkpoint.
    """

    def __init__(self, policy: object, env: EnvSource | None, options: EvaluationOptions) -> None:
        self.options, self.model = options, policy
        self.training_env = self.policy_env = own_env(policy)
        self.statistics: Normalization | None = None
        self.copies_watched_env = env is None
        self.env: EvaluationEnv | None = None
        self.policy: Policy | None = None
        self._rules = InfoRules()
        self._warned: set[str] = set()
        if env is not None:
            self._use(env)

    def copy_from(self, training_env: object) -> None:
        try:
            copier = Copier(training_env)
        except ValueError as error:
            raise ValueError(
                f"Evaluation needs an env of its own, and the training env cannot be made again: "
                f"{error}. Pass the Evaluator an env or a function that makes one. To train, pass "
                "that as eval_env=, or eval_episodes=0."
            ) from error
        self.training_env = training_env
        self._use(copier, copied_from=training_env)

    def copy_for_good(self, training_env: object) -> None:
        """Copy this env in place of the one that a run will watch."""
        self.copies_watched_env = False
        self.copy_from(training_env)

    def refuse(self, training_env: object) -> None:
        if self.env is not None and overlap(training_env, self.env.given):
            raise ValueError(
                "Evaluation was given the training env, and would reset it in mid-episode. "
                "Give it an env of its own: an id, a factory or a second instance."
            )

    def warn_once(self, message: str | None) -> None:
        if message and message not in self._warned:
            self._warned.add(message)
            checks.warn(message)

    def lacks_statistics(self) -> bool:
        """Whether its env normalises, and neither has statistics nor knows where to get them."""
        if self.env is None or not self.env.singles or self.statistics is not None:
            return False
        own = normalization.to_use(self.env.singles[0], None)
        if not normalization.is_blank(own):
            return False
        known = self.training_env is not None
        return not (known and normalization.fits(own, normalization.read(self.training_env)))

    def evaluate_alone(self) -> Evaluation:
        if self.env is None and self.policy_env is not None:
            self.copy_from(self.policy_env)
        train = TrainState()
        return self.evaluate(CallbackList.empty(train), train)

    def evaluate(self, callbacks: CallbackList, train: TrainState) -> Evaluation:
        """Play inside a training: send the play hooks, and add the result to its history."""
        context = callbacks.context
        try:
            evaluation = self._play(callbacks, train)
            if context.evaluation is not None:
                context.evaluation.frame = None
            context.evaluation = evaluation
            internal(context.history).add_evaluation(evaluation)
            means = self._rules.summarise([one.summaries for one in evaluation.episodes])
            for key, mean in means.items():
                row = (evaluation.step, evaluation.time, mean)
                internal(context.history).metric(EVALUATION + key).append(row)
            if means:
                callbacks.listener.notify(PlotType.TRAIN_METRICS)
            # After the isolation, so that a checkpoint sees the model just as training left it.
            callbacks.send("on_play_end")
        finally:
            context.play = None
        return evaluation

    def would_repeat(self, context: AgentContext, train: TrainState) -> bool:
        """Whether the latest evaluation is still what the policy does. No hook hears of this."""
        callbacks, latest = CallbackList.empty(train), context.evaluation
        callbacks.context.limits = context.limits
        now = self._play(callbacks, train).episodes
        before = latest.episodes if latest else []
        return len(now) == len(before) and all(map(_decided_alike, now, before))

    def _use(self, source: EnvSource, copied_from: object = None) -> None:
        options, policy = self.options, self.model
        with inference():
            self.env = target = EvaluationEnv(source)
        played = target.singles[0] if target.singles else target.env
        given = target.given if copied_from is None else copied_from
        self.policy = adapted = as_policy(
            policy,
            played if isinstance(target.env, VectorEnv) else target.env,
            given=given,
            deterministic=options.deterministic,
        )
        self._render_error: Exception | None = None
        self._together: bool | None = None
        self._vector: VectorRollout | None = None
        self._acting = adapted
        if not target.singles:
            self._vector = VectorRollout(
                played,
                VectorPolicy(adapted, played, options.batched),
                repeats=target.repeats,
                episode_return=options.episode_return,
                film=options.record,
            )
        elif isinstance(given, VectorEnv) or (options.batched and copied_from is not None):
            self._acting = OneOrBatch.around(adapted, played, options.batched)
        elif options.batched:
            raise ValueError("batched=True is for a vector env. Pass one, or leave batched out.")
        if options.episode_return is None:
            self.warn_once(target.traits.problem)
        if not library_of(policy).is_model(policy):
            self.warn_once(skipped_wrappers(given))

    def _play(self, callbacks: CallbackList, train: TrainState) -> Evaluation:
        context, target, options = callbacks.context, self.env, self.options
        if target is None:
            raise RuntimeError(
                "This Evaluator has no env yet: it copies the one that its run watches. Call "
                "run.watch(env) first, or pass the Evaluator an env."
            )
        count = min(options.episodes, context.limits.episodes or options.episodes)
        self._rules = context.info
        cap = episode_cap(context, target.traits, options.max_steps)
        if self.lacks_statistics():
            self.warn_once(normalization.NO_STATISTICS)
        with ExitStack() as stack:
            held = stateful(self.policy, train.env)
            stack.enter_context(inference([*held, *target.generators()]))
            stack.callback(target.release)
            play = begin_play(context, (target.singles or [target.env])[0], count)
            statistics = self._freeze(stack, target.singles)
            callbacks.send("on_play_begin")
            if self._vector is not None:
                self._vector.play(
                    callbacks, play, seed=options.seed, cap=cap.steps, rules=self._rules
                )
            else:
                if self._may_play_together(callbacks, count):
                    self._play_together(callbacks, play, target, cap.steps, stack, statistics)
                self._play_in_turn(callbacks, play, target.singles, cap.steps)
            for episode in play.episodes:
                episode.normalization = statistics
            evaluation = Evaluation(play.episodes, train.step)
            about = evaluation
            about.time, about.cut_off = train.time, cap.cut_off(play.episodes)
            about.deterministic = getattr(self.policy, "deterministic", None)
            if Need.FRAME in callbacks.needs and self._render_error is None:
                try:
                    about.frame = play.frame
                except Exception as error:  # A failing picture never ends a training.
                    self._render_error = error
            about.render_error = self._render_error
        if evaluation.cut_off:
            self.warn_once(CUT_OFF)
        return evaluation

    def _freeze(self, stack: ExitStack, singles: Sequence[Env]) -> Normalization:
        if not singles:
            return ()
        statistics = normalization.to_use(singles[0], self.training_env)
        if self.statistics is not None and normalization.fits(statistics, self.statistics):
            statistics = self.statistics
        for env in singles:
            stack.enter_context(normalization.frozen(env, statistics))
        return statistics

    def _play_in_turn(
        self, callbacks: CallbackList, play: PlayState, singles: Sequence[Env], cap: int
    ) -> None:
        for number in range(len(play.episodes), play.planned):
            env = singles[number % len(singles)]
            play.render = partial(frames.render, env)
            play_episode(
                callbacks,
                env,
                self._acting,
                seed=self.options.seed + number,
                cap=cap,
                episode_return=self.options.episode_return,
                rules=self._rules,
                film=FilmOptions() if self.options.record else None,
            )

    def _may_play_together(self, callbacks: CallbackList, count: int) -> bool:
        """A hook inside an episode may look at the frame, or at the episode so far."""
        target, policy = self.env, self.policy
        hooked = callbacks.hooks["on_play_episode_begin"] or callbacks.hooks["on_play_step_end"]
        if self._together is False or hooked or self.options.record or count < 2 or target is None:
            return False
        spaces = (target.singles[0].observation_space, target.singles[0].action_space)
        batchable = isinstance(policy, BatchPolicy) and policy.takes_batches
        return batchable and target.may_multiply and all(map(batches.is_stackable, spaces))

    def _play_together(
        self,
        callbacks: CallbackList,
        play: PlayState,
        target: EvaluationEnv,
        cap: int,
        stack: ExitStack,
        statistics: Normalization,
    ) -> None:
        """Leaves the episodes unplayed if playing them together could give other results."""
        options, policy = self.options, self.policy
        assert isinstance(policy, BatchPolicy)
        copies = target.copies(play.planned)
        for env in copies:
            stack.enter_context(normalization.frozen(env, statistics))
        while (done := len(play.episodes)) < play.planned:
            used, seed = copies[: play.planned - done], options.seed + done
            seed_globals(seed)
            draws = global_draws()
            try:
                sound = len(copies) > 1
                if self._together is None:
                    sound = sound and batch_rollout.batches_agree(used, policy, seed)
                if sound:
                    episodes, last = batch_rollout.play_together(
                        used, policy, seed, cap, options.episode_return, self._rules
                    )
                    sound = global_draws() == draws
                if sound and self._together is None:
                    sound = self._repeats(target, episodes)
            except Exception:  # A real fault comes again in turn, where it is better explained.
                sound = False
            self._together = sound
            if not sound:
                target.drop_copies()
                return
            for env, play.episode, observation in zip(used, episodes, last, strict=True):
                play.render = partial(frames.render, env)
                observe(play, observation)
                play.episodes.append(play.episode)
                callbacks.send("on_play_episode_end")

    def _repeats(self, target: EvaluationEnv, episodes: Sequence[Episode]) -> bool:
        """On a spare copy first, so that an env with a memory is left as it was."""
        spare = target.spare()
        assert spare is not None
        statistics = normalization.to_use(target.singles[0], None)
        try:
            with normalization.frozen(spare, statistics):
                if not batch_rollout.repeats_in_turn(whole_games(spare), episodes):
                    return False
        finally:
            closing.release(spare)
        return target.is_copy or batch_rollout.repeats_in_turn(target.singles[0], episodes[:1])


def _decided_alike(first: Episode, second: Episode) -> bool:
    """Rewards and ends may differ, since not every env repeats itself."""
    steps = min(len(first), len(second))
    ours, theirs = (
        [rows[:steps].tolist() for rows in (episode.actions, *episode.reasons.values())]
        for episode in (first, second)
    )
    return repr(ours) == repr(theirs)  # As text, NaN equals NaN, and a dict of arrays compares.
