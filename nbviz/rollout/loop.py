"""The one episode loop. Evaluations, plays, replays, checks and lessons all consume it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.core.episode import Decision, Episode
from nbviz.core.numbers import to_scalar
from nbviz.core.random_state import seed_globals
from nbviz.core.start_state import StartState
from nbviz.envs import batches, frames, normalization
from nbviz.envs.api import checked_reset, checked_step
from nbviz.envs.library import Env
from nbviz.envs.start_state import reset_from


class Start(NamedTuple):
    """The arguments of an episode's ``reset``."""

    seed: int | None
    options: dict[str, Any] | None = None
    state: StartState | None = None
    """What is put into the env first, for an episode of a training."""

    @classmethod
    def of(cls, episode: Episode) -> Start:
        if episode.start is not None:
            return cls(episode.seed, episode.options, episode.start)
        return cls(episode.seed or 0, episode.options)

    def arguments(self) -> dict[str, Any]:
        """Only those that are set, and as copies, since an env may change its options."""
        given = {"seed": self.seed, "options": self.options}
        return copy.deepcopy({name: value for name, value in given.items() if value is not None})


@dataclass(slots=True, eq=False)
class Track:
    """One episode, as it stands after its reset or its newest step.

    Attributes:
        lane: Its place in the batch.
        raw_start: The first observation before a wrapper normalised it, if one did.
        decision: The one behind the newest step.
        capped: Whether the cap has ended it, and not the env. It is then ``truncated`` too.
        over: Whoever consumes the loop may change this, to end the episode or to go on with it.
    """

    lane: int
    start: Start
    observation: Any
    info: Any
    raw_start: Any
    decision: Decision = field(default_factory=lambda: Decision(None))
    length: int = 0
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    capped: bool = False
    over: bool = False


Actor: TypeAlias = Callable[[Sequence[Track]], Iterable[Decision]]
"""A decision for each episode that is under way. At first, all have the length 0."""


class Lanes(Protocol):
    """Envs that play one episode each, side by side."""

    def reset(self, starts: Sequence[Start]) -> Iterable[tuple[Any, Any, Any]]:
        """For each start, a track's ``observation``, ``info`` and ``raw_start``."""

    def step(self, tracks: Sequence[Track]) -> Iterable[Any]:
        """For each track, what ``step`` gives for its decision."""

    def whole_batch(self, tracks: Sequence[Track]) -> Any:
        """The newest observations, with a row for every lane, whether it plays or not."""

    def call(self, name: str) -> Sequence[Any]:
        """The result of a method of each lane's env."""

    def env_of(self, lane: int) -> Any: ...

    def render(self, lane: int) -> Pixels | str | None: ...


def rollout(lanes: Lanes, actor: Actor, starts: Sequence[Start], cap: float) -> Iterator[Track]:
    """Yield each episode's track after its reset, and again after each of its steps.

    This seeds the global generators, so call it inside ``isolated``.
    """
    if starts[0].seed is not None:
        seed_globals(starts[0].seed)
    results = zip(starts, lanes.reset(starts), strict=True)
    live = [Track(lane, start, *result) for lane, (start, result) in enumerate(results)]
    yield from live
    while live := [track for track in live if not track.over]:
        for track, decision in zip(live, actor(live), strict=True):
            track.decision = decision
        for track, result in zip(live, lanes.step(live), strict=True):
            if len(result) != 5:
                checked_step(result)
            track.observation, reward, terminated, truncated, track.info = result
            track.reward = reward if type(reward) is float else to_scalar("The reward", reward)
            track.length += 1
            if terminated or truncated or track.length >= cap:
                track.terminated = bool(terminated)
                track.capped = not (terminated or truncated)
                track.truncated = bool(truncated) or track.capped
                track.over = True
            yield track


def follow(env: Env, choose: Callable[[Track], Any], start: Start, cap: float) -> Iterator[Track]:
    """One episode on one env, with the actions that ``choose`` gives."""
    return rollout(Singles([env]), lambda tracks: [Decision(choose(tracks[0]))], [start], cap)


class Singles:
    """Single envs as lanes. ``width`` is the rows of a whole batch, if there are more of those."""

    def __init__(self, envs: Sequence[Env], width: int = 0) -> None:
        self._envs = envs
        self._steps = [env.step for env in envs]
        self._width = max(width, len(envs))

    def reset(self, starts: Sequence[Start]) -> Iterator[tuple[Any, Any, Any]]:
        for env, start in zip(self._envs, starts, strict=False):
            with normalization.raw_starts(env) as raw:
                if start.state is None:
                    observation, info = checked_reset(env, **start.arguments())
                else:
                    observation, info = reset_from(env, start.state, **start.arguments())
            yield observation, info, raw[-1] if raw else None

    def step(self, tracks: Sequence[Track]) -> Iterator[Any]:
        for track in tracks:
            action = track.decision.action
            if type(action) is not int:  # An env may change it in place.
                action = action.copy() if type(action) is np.ndarray else copy.deepcopy(action)
            yield self._steps[track.lane](action)

    def whole_batch(self, tracks: Sequence[Track]) -> Any:
        rows = [tracks[0].observation] * self._width
        for track in tracks:
            rows[track.lane] = track.observation
        return batches.stack(rows, self._envs[0].observation_space)

    def call(self, name: str) -> Sequence[Any]:
        return [env.get_wrapper_attr(name)() for env in self._envs]

    def env_of(self, lane: int) -> Env:
        return self._envs[lane]

    def render(self, lane: int) -> Pixels | str | None:
        return frames.render(self._envs[lane])
