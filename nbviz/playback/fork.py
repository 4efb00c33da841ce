"""Playing a recorded episode up to a step, and on from there with another action."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nbviz.core.episode import REASONS, Decision, Episode, Normalization
from nbviz.core.protocols import Policy
from nbviz.core.random_state import isolated
from nbviz.core.start_state import StartState
from nbviz.envs import frames, normalization
from nbviz.envs.games import whole_games
from nbviz.envs.library import Env
from nbviz.envs.recipe import EnvRecipe, Opened
from nbviz.envs.sandbox import uncontained
from nbviz.envs.traits import DEFAULT_STEP_CAP, traits_of
from nbviz.playback.branch_actions import Options
from nbviz.playback.branch_policy import BranchPolicy
from nbviz.playback.data import Progress
from nbviz.playback.film_recorder import FilmOptions
from nbviz.playback.origin import Origin
from nbviz.playback.pasts import pasts
from nbviz.playback.takes import Take, TakeOptions
from nbviz.policies.inspection import parts
from nbviz.policies.isolation import held_still
from nbviz.rollout import actors
from nbviz.rollout.chance import Chance
from nbviz.rollout.loop import Singles, Start, Track, rollout
from nbviz.rollout.repeat import Diverged, check_ending, check_step, recorded_actions, repeat

_TOLERANCE = 1e-3
"""A network rounds otherwise in a batch, as in an evaluation, than on one observation."""


class _Way(NamedTuple):
    """How to bring the env to the recorded episode.

    Attributes:
        earlier: Played first, for an env that remembers them.
        apart: Keep the policy off the global generators, for an env that draws from those.
    """

    earlier: Sequence[Episode] = ()
    apart: bool = False


class Fork:
    """One step of an episode. Making it plays the whole episode again, or raises ``Diverged``.

    The rest is checked too, since a state may differ in what only a later step shows.

    Attributes:
        options: What the env allows at that step.
        departure: The first step at which the policy's outputs are not the recorded ones.
        had_chance: Whether random numbers were drawn in a branch.
    """

    options: Options
    departure: int | None

    def __init__(self, episode: Episode, step: int, origin: Origin, recipe: EnvRecipe) -> None:
        self._episode = episode
        self._step = step
        self._origin = origin
        self._recipe = recipe
        self.had_chance = False
        self.policy = BranchPolicy(origin)
        with self._open_env() as opened:
            self._actions = recorded_actions(opened.env, episode)
            self._cap = _cap_of(episode, opened.env)
            self.policy.try_loading(self._open_env)
            self._statistics = self._statistics_for(opened.env)
            self._pasts = pasts(opened.env, origin.earlier())
        self._start = Start.of(episode)
        self._keeps_statistics = _alike(self._statistics, episode.normalization)
        self._way = self._find_way()
        if episode.start is not None and self._statistics:
            state = _without_statistics(episode.start)
            self._start = self._start._replace(state=state)
            self._keeps_statistics &= state.values.keys() == episode.start.values.keys()
        if not self._keeps_statistics:
            self.departure = 0

    def branch(self, action: object, film: FilmOptions, progress: Progress) -> Episode:
        """``progress`` goes by the recorded episode's length."""
        return self.policy.retrying(partial(self._branch, action, film, progress))

    def _find_way(self) -> _Way:
        errors = []
        for way in (_Way(past, apart) for apart in (False, True) for past in self._pasts):
            try:
                self.policy.retrying(partial(self._check, way))
            except Diverged as error:
                errors.append(error)
            else:
                return way
        raise errors[0]

    def _check(self, way: _Way) -> None:
        episode = self._episode
        self.departure = None
        with self._open(way, episode.normalization) as (env, policy):
            for track, choice in self._play(env, policy, self._actions, way, len(episode)):
                check_step(episode, track)
                if track.truncated and track.length < len(episode):
                    raise Diverged(f"it is now cut off at step {track.length:,}")
                if track.length == self._step:
                    taken = self._actions[self._step]
                    self.options = Options.at(uncontained(env), track.observation, taken)
                if choice and self.departure is None and self._departs(choice, track.length - 1):
                    self.departure = track.length - 1
            check_ending(episode, env)

    def _branch(self, action: object, film: FilmOptions, progress: Progress) -> Episode:
        step, original = self._step, self._episode
        actions = [*self._actions[:step], action]
        with self._open(self._way, self._statistics) as (env, policy):
            options = TakeOptions(policy, self._cap, self._origin.episode_return, film=film)
            takes: list[Take] = []
            for track, _ in self._play(env, policy, actions, self._way, self._cap, takes):
                if track.length <= step:
                    check_step(original, track, observations=self._keeps_statistics)
                if track.length:
                    takes[0].add_step()
                else:
                    takes.append(Take(track, Singles([env]), options, partial(frames.render, env)))
                    frames.pack_screen(env)
                if track.length == step:
                    chance = Chance(env, policy)
                progress(min(track.length / len(original), 1))
            self.had_chance |= chance.had_a_part(track.length - step)
            takes[0].finish()
        branch = takes[0].episode
        branch.normalization = self._statistics
        branch.start = self._start.state
        branch.origin = replace(self._origin, forced=step + 1)
        return branch

    def _play(
        self,
        env: Env,
        policy: Policy,
        actions: Sequence[Any],
        way: _Way,
        cap: int,
        takes: Sequence[Take] = (),
    ) -> Iterator[tuple[Track, Decision | None]]:
        """Take these actions, and then the policy's. Each track comes with the policy's choice.

        The policy is asked at every step, so that one with a memory has seen them all.
        """
        batch = self._origin.batch
        lanes = Singles([env], batch)
        ask = (
            actors.whole_batch(policy, lanes, batch) if batch else actors.one_by_one(policy, lanes)
        )
        choice = None

        def act(tracks: Sequence[Track]) -> list[Decision]:
            nonlocal choice
            step = tracks[0].length
            with isolated() if way.apart and step < len(actions) else nullcontext():
                [choice] = ask(tracks)
            decision = replace(choice, action=actions[step]) if step < len(actions) else choice
            for take in takes:
                take.explain(decision.action)
            return [decision]

        for track in rollout(lanes, act, [self._start], cap):
            yield track, choice

    def _departs(self, choice: Decision, step: int) -> bool:
        recorded = self._episode.reasons
        given = (name for name in REASONS if name in recorded and getattr(choice, name) is not None)
        if not all(_close(getattr(choice, name), recorded[name][step]) for name in given):
            return True
        if step < self._origin.forced:
            return False
        own, taken = dict(parts(choice.action)), dict(parts(self._actions[step]))
        return own.keys() != taken.keys() or not all(_same(own[at], taken[at]) for at in own)

    @contextmanager
    def _open_env(self) -> Iterator[Opened]:
        """Only an env that evaluations step anyway may be stepped itself."""
        is_evaluations = self._recipe is self._origin.env
        try:
            opening = self._recipe.open_linked(may_step_own=is_evaluations)
        except ValueError as error:
            raise ValueError(
                f"A branch needs an env of its own, and this one cannot be made again: {error}. "
                "Give play or replay an id, or a function that makes the env."
            ) from error
        with isolated(), opening as opened, held_still(opened.env.action_space):
            yield opened

    @contextmanager
    def _open(self, way: _Way, statistics: Normalization) -> Iterator[tuple[Env, Policy]]:
        with ExitStack() as stack:
            opened = stack.enter_context(self._open_env())
            policy = stack.enter_context(self.policy.open(opened, self._recipe.given))
            stack.enter_context(normalization.frozen(opened.env, statistics))
            env = whole_games(opened.env)
            for before in way.earlier:
                for _ in repeat(env, before, observations=False):
                    pass
            yield env, policy

    def _statistics_for(self, env: Env) -> Normalization:
        """Those that go with the weights: the present ones, or else the episode's."""
        recorded = self._episode.normalization
        if recorded and not normalization.fits(normalization.read(env), recorded):
            raise ValueError(
                "This episode was played under NormalizeObservation, which this env lacks, so the "
                "policy would get other observations. Pass an env with the training's wrappers."
            )
        training_env = self._origin.training_env()
        if self.policy.checkpoints or training_env is None:
            return recorded
        present = normalization.to_use(env, training_env)
        return recorded if normalization.is_blank(present) else present


def _cap_of(episode: Episode, env: Env) -> int:
    """An older folder does not state it."""
    if episode.cap is not None:
        return episode.cap
    if episode.truncated:
        return len(episode)
    return max(traits_of(env).step_limit or DEFAULT_STEP_CAP, len(episode))


def _without_statistics(state: StartState) -> StartState:
    """A training episode's start has its own, which would replace those of the policy."""
    names = {"obs_rms", "_update_running_mean"}
    values = {place: one for place, one in state.values.items() if names.isdisjoint(place)}
    return replace(state, values=values)


def _alike(first: Normalization, second: Normalization) -> bool:
    """An episode that states none was played with the env's own."""
    pairs = zip(first, second, strict=False)
    return all(np.array_equal(a.mean, b.mean) and np.array_equal(a.var, b.var) for a, b in pairs)


def _close(now: Any, recorded: Any) -> bool:
    if np.shape(now) != np.shape(recorded):
        return False
    sizes = np.abs(recorded, dtype=np.float64)
    scale = np.max(sizes, initial=0, where=np.isfinite(sizes))
    return bool(np.allclose(now, recorded, rtol=0, atol=_TOLERANCE * scale + 1e-6, equal_nan=True))


def _same(now: Any, recorded: Any) -> bool:
    is_float = np.asarray(recorded).dtype.kind == "f"
    return _close(now, recorded) if is_float else np.array_equal(now, recorded)
