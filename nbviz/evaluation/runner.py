"""Playing evaluations: a copy of the policy, on an env from its recipe."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gymnasium.vector import VectorEnv

from nbviz.core import checks
from nbviz.core.context import AgentContext, PlayState, TrainState
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Evaluation, Normalization
from nbviz.core.events import Need
from nbviz.core.links import Held, strongly
from nbviz.core.protocols import Policy
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import frames, normalization, views
from nbviz.envs.adapters import overlap
from nbviz.envs.api import AnyEnv, EnvSource, spaces_of
from nbviz.envs.describe import describe
from nbviz.envs.grid_layout import layout_of
from nbviz.envs.recipe import EnvRecipe
from nbviz.envs.registry import library_of
from nbviz.envs.sandbox import uncontained
from nbviz.envs.traits import Traits, traits_of
from nbviz.evaluation.default_cap import DefaultCap
from nbviz.evaluation.rounds import Batching, Rounds
from nbviz.evaluation.scenarios import repeated
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.origin import Origin
from nbviz.playback.takes import TakeOptions, cut_off_warning, episode_cap, skipped_wrappers
from nbviz.policies.adapters import as_policy, is_batch_native, own_env
from nbviz.policies.copies import PolicyCopies
from nbviz.policies.isolation import held_still
from nbviz.rollout.loop import Start
from nbviz.rollout.returns import ReturnReader


@dataclass(frozen=True)
class EvaluationOptions:
    """The arguments of ``Evaluator``, checked."""

    every_steps: int | None
    starts: tuple[Start, ...]
    has_scenarios: bool
    max_steps: int | None
    record: bool
    episode_return: ReturnReader | None
    deterministic: bool
    batched: bool


@dataclass(frozen=True)
class Target:
    """The env that evaluations are played on.

    Attributes:
        sample: One that the recipe has made, to look at.
        replay_info: Describes the single env that renders its episodes again.
        policy: The user's own, adapted to ``sample``.
    """

    recipe: EnvRecipe
    sample: AnyEnv
    traits: Traits
    info: EnvInfo
    replay_info: EnvInfo
    policy: Policy

    @property
    def is_copy(self) -> bool:
        """Whether it is nbviz's copy of the training env."""
        return self.recipe.own is None


class EvaluationRunner:
    """Plays a policy's evaluations.

    Attributes:
        target: ``None`` until there is a training env to copy.
        training_env: Where normalisation statistics come from.
        statistics: Used in their place, as when they come from a checkpoint.
    """

    def __init__(self, policy: object, env: EnvSource | None, options: EvaluationOptions) -> None:
        self.options = options
        self.model = policy
        self.policy_env = own_env(policy)
        self.training_env = self.policy_env
        self.statistics: Normalization | None = None
        self.copies_watched_env = env is None
        self.target: Target | None = None
        self.copies = PolicyCopies()
        self.warned: set[str] = set()
        self._render_error: Exception | None = None
        self.default_cap = DefaultCap()
        self.batching = Batching()
        self._has_told_of_repeats = False
        if env is not None:
            self._use(EnvRecipe.of(env))

    def copy_from(self, training_env: object) -> None:
        try:
            recipe = EnvRecipe.copy_of(training_env)
        except ValueError as error:
            raise ValueError(
                f"Evaluation needs an env of its own, and the training env cannot be made again: "
                f"{error}. Pass the Evaluator an env or a function that makes one. To train, pass "
                "that as eval_env=, or eval_episodes=0."
            ) from error
        self.training_env = training_env
        self._use(recipe)

    def copy_for_good(self, training_env: object) -> None:
        """Copy this env in place of the one that a run will watch."""
        self.copies_watched_env = False
        self.copy_from(training_env)

    def refuse(self, training_env: object) -> None:
        target = self.target
        if target and not target.is_copy and overlap(training_env, target.recipe.given):
            raise ValueError(
                "Evaluation was given the training env, and would reset it in mid-episode. "
                "Give it an env of its own: an id, a factory or a second instance."
            )

    def warn_once(self, message: str | None) -> None:
        if message and message not in self.warned:
            self.warned.add(message)
            checks.warn(message)

    def lacks_statistics(self) -> bool:
        """Whether its env normalises, and neither has statistics nor knows where to get them."""
        own = self._statistics_now()
        if self.statistics is not None or not normalization.is_blank(own):
            return False
        known = self.training_env is not None
        return not (known and normalization.fits(own, normalization.read(self.training_env)))

    def renew(self) -> None:
        """The user asks for an evaluation, and may have changed a variable that their env reads."""
        if self.target is not None and not self.target.recipe.is_held:  # play renews a held one.
            self.target.recipe.renew()

    def evaluate_alone(self) -> Evaluation:
        if self.target is None and self.policy_env is not None:
            self.copy_from(self.policy_env)
        else:
            self.renew()
        train = TrainState()
        evaluation = self.play(CallbackList.empty(train), train)
        self.copies.hand_back()
        self.origin(self.model, strongly).mark(evaluation.episodes)
        return evaluation

    def origin(self, policy: object, hold: Callable[[object], Held]) -> Origin:
        """Of the episodes that its own policy or a baseline plays."""
        assert self.target is not None
        options, own = self.options, self.target.recipe.own
        is_own = policy is self.model
        is_batched = is_own and options.batched and not is_batch_native(self.target.policy)
        return Origin(
            self.target.recipe,
            env_info=self.target.replay_info,
            policy=hold(policy),
            deterministic=options.deterministic or not is_own,
            batch=(own.num_envs if isinstance(own, VectorEnv) else 1) if is_batched else 0,
            training_env=hold(self.training_env if is_own else own_env(policy)),
            episode_return=options.episode_return,
        )

    def play(self, callbacks: CallbackList, train: TrainState) -> Evaluation:
        """Send the play hooks up to the last episode's end. ``context.play`` is left set."""
        if self.target is None:
            raise RuntimeError(
                "This Evaluator has no env yet: it copies the one that its run watches. Call "
                "run.watch(env) first, or pass the Evaluator an env."
            )
        if self.target.recipe.is_held:  # The user may have changed it.
            self.target.recipe.renew()
        if self.lacks_statistics():
            self.warn_once(normalization.NO_STATISTICS)
        evaluation = self.score_whole(callbacks, train)
        copier = self.target.recipe.copier
        # In Gymnasium's own envs and on a teach.Grid, episodes repeat by chance: that is no fault.
        is_chance = (copier and copier.is_stock) or layout_of(self.target.sample) is not None
        if not (self._has_told_of_repeats or is_chance):
            warning = repeated(evaluation.episodes)
            self._has_told_of_repeats = warning is not None
            self.warn_once(warning)
        return evaluation

    def play_baseline(self, name: str, policy: object, context: AgentContext) -> Evaluation:
        """Another policy on the same env and starts. It gets none of the training's statistics."""
        assert self.target is not None
        other = self._with(replace(self.options, deterministic=True, batched=False))
        other.model = policy
        other.training_env = other.policy_env = own_env(policy)
        train = TrainState()
        callbacks = CallbackList.empty(train)
        callbacks.context.info = context.info
        callbacks.context.limits = context.limits
        try:
            adapted = as_policy(policy, self.target.sample, given=self.target.recipe.given)
            other.target = replace(self.target, policy=adapted)
            return other.score_whole(callbacks, train)
        except Exception as error:
            error.add_note(f"This was in playing the baseline {name!r}.")
            raise

    def _with(self, options: EvaluationOptions) -> EvaluationRunner:
        """A runner on the same env, which leaves this one as it is."""
        other = copy.copy(self)
        other.options = options
        other.copies = PolicyCopies()
        other.default_cap = DefaultCap(self.default_cap.steps)
        other.batching = Batching()
        return other

    def score_whole(self, callbacks: CallbackList, train: TrainState) -> Evaluation:
        """A second time, if the default cap turns out to be too low."""
        evaluation = self.score(callbacks, train)
        if evaluation.cut_off:
            lengths = callbacks.context.history_data.episodes["length"]
            if self.default_cap.rises(lengths, partial(self._ends_within, evaluation)):
                evaluation = self.score(callbacks, train)
        if evaluation.cut_off:
            self.warn_once(cut_off_warning(self.default_cap.steps))
        return evaluation

    def _ends_within(self, evaluation: Evaluation, steps: int) -> bool:
        """Whether its first episode that was cut off ends by itself, if it is given these steps."""
        assert self.target is not None
        if self.target.sample.render_mode == "human":  # It would take minutes.
            return False
        first = next(place for place, episode in enumerate(evaluation.episodes) if episode.capped)
        starts = self.options.starts[: first + 1]
        other = self._with(replace(self.options, starts=starts, max_steps=steps, record=False))
        train = TrainState()
        return not other.score(CallbackList.empty(train), train).episodes[-1].capped

    def score(self, callbacks: CallbackList, train: TrainState) -> Evaluation:
        assert self.target is not None
        evaluation = self.copies.retrying(partial(self._play, self.target, callbacks, train))
        evaluation.means |= callbacks.context.info.summarise(
            [episode.summaries for episode in evaluation.episodes]
        )
        return evaluation

    def _use(self, recipe: EnvRecipe) -> None:
        options, model = self.options, self.model
        with recipe.open_to_evaluate() as opened:
            sample = uncontained(opened.env)
        replay_info = info = describe(sample)
        if isinstance(sample, VectorEnv) and recipe.copier is not None:
            with recipe.open() as single:
                replay_info = describe(uncontained(single))
        policy = as_policy(model, sample, given=recipe.given, deterministic=options.deterministic)
        self.target = Target(recipe, sample, traits_of(sample), info, replay_info, policy)
        self._render_error, self.batching = None, Batching()
        if options.batched and recipe.own is not None and not isinstance(recipe.own, VectorEnv):
            raise ValueError("batched=True is for a vector env. Pass one, or leave batched out.")
        if options.episode_return is None:
            self.warn_once(self.target.traits.problem)
        if not library_of(model).is_model(model):
            self.warn_once(skipped_wrappers(recipe.given))

    def _statistics_now(self) -> Normalization:
        if self.target is None or isinstance(self.target.sample, VectorEnv):
            return ()
        recipe = self.target.recipe
        is_live = recipe.is_held and not isinstance(recipe.own, VectorEnv)
        now = normalization.to_use(recipe.own if is_live else self.target.sample, self.training_env)
        if self.statistics is not None and normalization.fits(now, self.statistics):
            return self.statistics
        return now

    def _play(self, target: Target, callbacks: CallbackList, train: TrainState) -> Evaluation:
        context, options, recipe = callbacks.context, self.options, target.recipe
        starts = options.starts[: context.limits.episodes]
        count = len(starts)
        cap = episode_cap(context, target.traits, options.max_steps, self.default_cap.steps)
        statistics = self._statistics_now()
        with ExitStack() as stack:
            lanes = range(min(recipe.lanes, count))
            opened = [stack.enter_context(recipe.open_to_evaluate(lane)) for lane in lanes]
            env = opened[0].env
            # An env that is used again must offer a policy the same random actions each time.
            stack.enter_context(held_still(getattr(env, "action_space", None), spaces_of(env)[1]))
            links = opened[0].links | _links(target.sample, env)
            policy = stack.enter_context(self.copies.open(target.policy, links))
            stack.callback(setattr, context, "env", context.env)
            context.env = uncontained(env)
            context.play = play = PlayState(count, partial(frames.render, env))
            callbacks.send("on_play_begin")
            film = FilmOptions() if options.record else None
            kept = TakeOptions(policy, cap.steps, options.episode_return, context.info, film)
            rounds = Rounds(callbacks, recipe, target.traits, starts, kept, statistics, stack)
            with _advice_on_batches(target, batched=options.batched):
                rounds.play([one.env for one in opened], self.batching, batched=options.batched)
            for episode in play.episodes:
                episode.normalization = statistics
            evaluation = Evaluation(
                play.episodes,
                train.step,
                time=train.time,
                deterministic=getattr(policy, "deterministic", None),
                cut_off=cap.cut_off(play.episodes),
                means=views.means_of(env, count),
                env_info=target.replay_info,
            )
            if Need.FRAME in callbacks.needs:
                self._keep_frame(play, evaluation)
        return evaluation

    def _keep_frame(self, play: PlayState, evaluation: Evaluation) -> None:
        if self._render_error is None:
            try:
                evaluation.frame = play.frame
            except Exception as error:  # A failing picture never ends a training.
                self._render_error = error
        evaluation.render_error = self._render_error


def _links(sample: AnyEnv, env: Any) -> dict[int, Any]:
    """An adapted policy reads masks and tensordicts off the env that is being played."""
    return {id(views.view_in(sample)): views.view_in(env), id(sample): uncontained(env)}


@contextmanager
def _advice_on_batches(target: Target, *, batched: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_vector = isinstance(target.recipe.given, VectorEnv)
        if is_vector and not (batched or is_batch_native(target.policy)):
            error.add_note(
                "The policy is given one observation at a time. If it takes the vector env's "
                "whole batch, pass batched=True to the Evaluator, or eval_batched=True to train."
            )
        raise
