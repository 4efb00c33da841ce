"""Playing one evaluation's episodes: together where that gives the same results, else in turn."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from gymnasium.vector import VectorEnv

from nbviz.core.episode import Episode, Normalization
from nbviz.core.protocols import BatchPolicy
from nbviz.core.random_state import global_draws, seed_globals
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import batches, normalization
from nbviz.envs.api import spaces_of
from nbviz.envs.games import whole_games
from nbviz.envs.library import Env
from nbviz.envs.recipe import EnvRecipe
from nbviz.envs.traits import Traits
from nbviz.evaluation import batch_check
from nbviz.playback.takes import TakeOptions, announce, play_alone, play_together
from nbviz.policies.adapters import has_memory, is_batch_native
from nbviz.rollout import actors
from nbviz.rollout.loop import Actor, Lanes, Singles, Start
from nbviz.rollout.vector_lanes import VectorLanes

_MOST_COPIES = 32
_BYTES = 256 * 2**20
_SECONDS, _SECONDS_EACH_TIME = 3.0, 0.25
"""The most time that goes into copies that are kept, and into those made for each evaluation."""
_NO_FRAMES = (
    "This episode was played in a vector env, where no seed repeats it on a single env. "
    "Evaluate with record=True, or on a single env, to get frames."
)


@dataclass
class Batching:
    """What an evaluator's first evaluation has found out.

    Attributes:
        copies: How many episodes are played together; 0 for none, and ``None`` until it is known.
    """

    copies: int | None = None


@dataclass
class Rounds:
    """``stack`` closes the envs that it opens, which it holds at ``statistics``."""

    callbacks: CallbackList
    recipe: EnvRecipe
    traits: Traits
    starts: Sequence[Start]
    options: TakeOptions
    statistics: Normalization
    stack: ExitStack

    def play(self, envs: Sequence[Any], batching: Batching, *, batched: bool) -> None:
        """``envs`` are the recipe's lanes, or its vector env."""
        policy = self.options.policy
        if isinstance(envs[0], VectorEnv):
            self._on_vector_env(envs[0], batched=batched)
            return
        games = [self._prepared(env) for env in envs]
        if batched and not is_batch_native(policy):
            lanes = Singles(games, self.recipe.lanes)
            self._in_rounds(lanes, actors.whole_batch(policy, lanes, self.recipe.lanes), len(games))
        elif len(games) > 1 and is_batch_native(policy) and self._may_batch(games[0]):
            lanes = Singles(games)
            self._in_rounds(lanes, actors.together(policy, lanes), len(games))
        else:
            if batching.copies != 0 and self._may_multiply(games[0]):
                self._on_copies(games[0], batching)
            for number in range(len(self._played), len(self.starts)):
                lanes = Singles([games[number % len(games)]])
                actor = actors.one_by_one(policy, lanes)
                play_alone(self.callbacks, lanes, actor, self.starts[number], self.options)

    @property
    def _played(self) -> list[Episode]:
        play = self.callbacks.context.play
        assert play is not None
        return play.episodes

    def _prepared(self, env: Env) -> Env:
        if self.statistics:
            self.stack.enter_context(normalization.frozen(env, self.statistics))
        return whole_games(env) if self.traits.shielded or self.traits.life_wrappers else env

    def _on_vector_env(self, env: VectorEnv[Any, Any, Any], *, batched: bool) -> None:
        policy, size = self.options.policy, env.num_envs
        batched = batched or is_batch_native(policy)
        lanes = VectorLanes(env, keeps_tensors=not batched)
        if batched:
            actor = actors.whole_batch(policy, lanes, size)
        else:
            actor = actors.one_by_one(policy, lanes)
            size = 1 if has_memory(policy) else size  # Several episodes would mix it up.
        # One reset gives all sub-envs the same options, and seeds that count up.
        counted = [Start((self.starts[0].seed or 0) + place) for place in range(len(self.starts))]
        self._in_rounds(lanes, actor, size if list(self.starts) == counted else 1)
        if self.recipe.copier is None:
            for episode in self._played:
                episode.seed = None
                episode.why_no_frames = episode.why_no_frames if self.options.film else _NO_FRAMES

    def _in_rounds(self, lanes: Lanes, actor: Actor, size: int) -> None:
        hooked = bool(self.callbacks.hooks["on_play_step_end"])
        while starts := self.starts[len(self._played) :][:size]:
            takes = play_together(lanes, actor, starts, self.options, hooked=hooked)
            announce(self.callbacks, lanes, takes)

    def _may_batch(self, env: Env) -> bool:
        policy = self.options.policy
        takes_batches = isinstance(policy, BatchPolicy) and policy.takes_batches
        return takes_batches and all(map(batches.is_stackable, spaces_of(env)))

    def _may_multiply(self, env: Env) -> bool:
        """A hook inside an episode may look at the frame, or at the episode so far."""
        hooks, recipe = self.callbacks.hooks, self.recipe
        if hooks["on_play_episode_begin"] or hooks["on_play_step_end"] or self.options.film:
            return False
        has_copies = recipe.copier is not None and recipe.lanes == 1 and not recipe.is_watched
        return has_copies and len(self.starts) > 1 and self._may_batch(env)

    def _on_copies(self, env: Env, batching: Batching) -> None:
        """Leaves the episodes unplayed if playing them together could give other results."""
        policy = self.options.policy
        assert isinstance(policy, BatchPolicy)
        is_known, copies = batching.copies is not None, self._copies(batching.copies)
        batching.copies = 0
        first = self.starts[: len(copies)]
        if len(copies) < 2 or not (is_known or batch_check.batches_agree(copies, policy, first)):
            return
        lanes = Singles(copies)
        actor = actors.together(policy, lanes)
        while starts := self.starts[len(self._played) :][: len(copies)]:
            seed_globals(starts[0].seed or 0)
            draws = global_draws()
            takes = play_together(lanes, actor, starts, self.options, hooked=False)
            episodes = [take.episode for take in takes]
            if global_draws() != draws or not (is_known or self._repeats(env, episodes)):
                return
            is_known = True
            announce(self.callbacks, lanes, takes)
        batching.copies = len(copies)

    def _copies(self, known: int | None) -> list[Env]:
        """Fewer of an env that is large or slow to make."""
        copier = self.recipe.copier
        assert copier is not None
        most = min(len(self.starts), known or _MOST_COPIES, _BYTES // max(copier.bytes, 1))
        deadline = perf_counter() + (_SECONDS if copier.is_stock else _SECONDS_EACH_TIME)
        copies: list[Env] = []
        while len(copies) < most and (known or perf_counter() < deadline):
            copies.append(self._prepared(self.stack.enter_context(self.recipe.open_beside())))
        return copies

    def _repeats(self, env: Env, episodes: Sequence[Episode]) -> bool:
        """On a spare env, so that one with a memory is left as it was."""
        with self.recipe.open() as spare, normalization.frozen(spare, self.statistics):
            if not batch_check.repeats_in_turn(whole_games(spare), episodes):
                return False
        copier = self.recipe.copier
        may_differ = self.recipe.own is not None and copier is not None and not copier.is_exact
        return not may_differ or batch_check.repeats_in_turn(env, episodes[:1])
