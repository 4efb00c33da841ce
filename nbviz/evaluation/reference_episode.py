"""The start of a real training episode, and whether another env plays it alike."""

from __future__ import annotations

import copy
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium import wrappers

from nbviz.core.arrays import Floats
from nbviz.core.episode import Normalization
from nbviz.core.random_state import global_draws, seed_globals
from nbviz.envs import normalization
from nbviz.envs.games import start_anew
from nbviz.envs.library import Env
from nbviz.envs.observations import leaves
from nbviz.envs.views import layers
from nbviz.rollout.loop import Start, Track, follow

LONGEST = 300
"""Steps."""
_TRIES = 6
"""An env with chance of its own, such as Atari's sticky actions, may repeat itself by luck."""
_MOST_VALUES = 512
_RUNNING = ("obs_rms", "return_rms", "discounted_reward")
_LEARNING = (wrappers.NormalizeObservation, wrappers.NormalizeReward)


@dataclass(frozen=True)
class EnvState:
    """All that a single env's next reset depends on, as far as Gymnasium defines it."""

    generator: np.random.Generator
    running: dict[str, list[dict[str, Any]]]
    """The statistics of its normalising wrappers, by their class's name."""

    @classmethod
    def of(cls, env: Env) -> EnvState:
        running: dict[str, list[dict[str, Any]]] = {}
        for layer in layers(env):
            if isinstance(layer, _LEARNING):
                own = {name: value for name, value in vars(layer).items() if name in _RUNNING}
                running.setdefault(type(layer).__name__, []).append(own)
        return copy.deepcopy(cls(env.np_random, running))

    def put(self, env: Env) -> None:
        start = copy.deepcopy(self)
        env.unwrapped.np_random = start.generator
        for layer in reversed(list(layers(env))):
            if waiting := start.running.get(type(layer).__name__):
                vars(layer).update(waiting.pop())


class Outcome(NamedTuple):
    """``None`` stands for what could not be seen, or is not to be compared."""

    observation: Floats | None
    reward: float | None = None
    ended: bool | None = None


@dataclass
class ReferenceEpisode:
    """The start of one episode of the first single env.

    Attributes:
        draws: Before each step, the state of the env's generator, which a policy may draw from too.
        statistics: With each outcome, those of the ``NormalizeObservation`` around a vector env.
        view: Makes the function that turns the env's observations into those that were seen.
        after_reset: Where the reset was not seen, the state that it left the generator in.
    """

    start: EnvState
    seed: int | None
    options: dict[str, Any] | None
    actions: list[Any] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    draws: list[Any] = field(default_factory=list)
    statistics: list[Normalization] = field(default_factory=list)
    view: Callable[[], Callable[[Any], Any]] | None = None
    after_reset: Any = None


class Comparison(NamedTuple):
    """``same`` is ``None`` where nothing is known."""

    same: bool | None
    difference: str | None = None


def fingerprint(observation: object) -> Floats:
    """An observation's numbers, or the sums of blocks of them."""
    parts = [np.empty(0)]
    for leaf in leaves(observation):
        if leaf.dtype.kind in "biuf":
            starts = np.arange(0, leaf.size, max(-(-leaf.size // _MOST_VALUES), 1))
            parts.append(np.add.reduceat(leaf.ravel(), starts, dtype=np.float64))
        elif leaf.dtype != object:  # An object's bytes are only its address.
            parts.append(np.array(divmod(zlib.crc32(leaf.tobytes()), 4096), dtype=np.float64))
    return np.concatenate(parts)


def generator_state(env: Env) -> Any:
    return env.np_random.bit_generator.state


def compare(
    reference: ReferenceEpisode, env: Env, *, rewards: bool = True, ends: bool = True
) -> Comparison:
    """Play the reference on ``env``. Call this inside ``isolation.isolated``."""
    seen = [
        Outcome(one.observation, one.reward if rewards else None, one.ended if ends else None)
        for one in reference.outcomes
    ]
    first: list[Outcome] = []
    for attempt in range(_TRIES):
        seed_globals(attempt if reference.seed is None else reference.seed)
        before = global_draws()
        try:
            played = _play(reference, env)
        except Exception as error:  # Another task may refuse the training's actions in any way.
            return Comparison(False, f"playing the training's actions raised {error!r:.200}")
        if played is None:
            return Comparison(None)
        if _first_difference(seen, played) is None:
            return Comparison(True)
        first = first or played
        if global_draws() != before or _first_difference(first, played) is not None:
            return Comparison(None)
    return Comparison(False, _first_difference(seen, first))


def _play(reference: ReferenceEpisode, env: Env) -> list[Outcome] | None:
    """``None`` if the episode is found to have begun in another way than the reference says."""
    view = reference.view() if reference.view else lambda observation: observation
    found = normalization.normalizers(layers(env))

    def normalize(step: int) -> None:
        own = reference.statistics[step] if reference.statistics else ()
        for layer, moments in zip(reversed(found), reversed(own), strict=False):
            normalization.freeze(layer, moments)

    def choose(track: Track) -> Any:
        if reference.draws:
            env.np_random.bit_generator.state = reference.draws[track.length]
        normalize(track.length + 1)
        return reference.actions[track.length]

    reference.start.put(env)
    start_anew(env)
    normalize(0)
    steps = min(len(reference.actions), len(reference.outcomes) - 1)
    played = []
    for track in follow(env, choose, Start(reference.seed, reference.options), math.inf):
        seen = fingerprint(view(track.observation))
        if track.length:
            played.append(Outcome(seen, track.reward, track.over))
        elif reference.after_reset is None or repr(generator_state(env)) == repr(
            reference.after_reset
        ):
            played.append(Outcome(seen))
        else:
            return None
        track.over = track.over or track.length == steps
    return played


def _first_difference(seen: list[Outcome], played: list[Outcome]) -> str | None:
    for step, (theirs, ours) in enumerate(zip(seen, played, strict=False)):
        if theirs.observation is not None and not _close(theirs.observation, ours.observation):
            return f"the observation {f'after step {step:,}' if step else 'at the reset'} differs"
        if theirs.reward is not None and not _close(theirs.reward, ours.reward):
            return f"the reward of step {step:,} is {ours.reward:g}, and was {theirs.reward:g}"
        if theirs.ended is not None and theirs.ended != ours.ended:
            ends, ended = ("ends", "went on") if ours.ended else ("goes on", "ended")
            return f"the episode {ends} at step {step:,}, where the training's {ended}"
    return None


def _close(first: Any, second: Any) -> bool:
    """A vector env may have rounded its values to 32 bits."""
    alike = np.shape(first) == np.shape(second)
    return alike and np.allclose(first, second, rtol=1e-5, atol=1e-6, equal_nan=True)
