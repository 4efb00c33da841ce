"""Playing whole games in the env's own units, through wrappers that clip, scale or end early."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from nbviz.envs import frames
from nbviz.envs.api import Transparent, checked_step
from nbviz.envs.library import Env, Score
from nbviz.envs.traits import monitor_of, traits_of
from nbviz.envs.views import layers

_LONGEST_GAME = 108_000
"""Steps, as on Atari."""


def whole_games(env: Env) -> Env:
    """The env as evaluations, plays and replays use it. Most need no wrapper for that."""
    if isinstance(env, WholeGames):
        return env
    traits = traits_of(env)
    if traits.shielded or traits.life_wrappers:
        return WholeGames(env, monitor_of(env) if traits.shielded else None)
    return env


def start_anew(env: Env) -> None:
    """Have the next reset start a new game: ``EpisodicLifeEnv`` would go on with the old one."""
    for layer in layers(env):
        if "was_real_done" in vars(layer):
            layer.was_real_done = True


class WholeGames(Transparent, gym.Wrapper[Any, Any, Any, Any]):
    """Each reset starts a new game. Rewards and ends are those that a monitor further in sees."""

    def __init__(self, env: Env, read: Callable[[], Score] | None) -> None:
        gym.Wrapper.__init__(self, env)
        self._read = read
        self._counted = 0.0
        self._last_frame: list[Any] = []

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        start_anew(self.env)
        self._counted, self._last_frame = 0.0, []
        before = self._read() if self._read else None
        result = self.env.reset(seed=seed, options=options)
        if self._read is not None and before is not None:
            self._score = self._read()
            if self._score.game == before.game and before.steps:
                self._play_out(self._read)
                result = self.env.reset(seed=seed, options=options)
                self._score = self._read()
        return result

    def step(self, action: object) -> Any:
        result = self.env.step(action)
        if self._read is None:
            return result
        observation, _, terminated, truncated, info = checked_step(result)
        score = self._read()
        if terminated and not truncated and score.finished == self._score.finished:
            # Only the reset tells whether a life was lost, or a wrapper has ended the game.
            known = any("was_real_done" in vars(layer) for layer in layers(self.env))
            frame = [] if known or not frames.renders(self.render_mode) else [self.env.render()]
            after_reset, _ = self.env.reset()
            if (after := self._read()).game == score.game:
                observation, terminated, score = after_reset, False, after
            else:
                self._last_frame = frame
                score = after if after.finished > score.finished else score
        total = score.last_return if score.finished > self._score.finished else score.total
        reward, self._counted = total - self._counted, total
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._last_frame[0] if self._last_frame else self.env.render()

    def _play_out(self, read: Callable[[], Score]) -> None:
        """End a game that some unknown wrapper keeps going through resets."""
        finished, space = read().finished, copy.deepcopy(self.action_space)
        for _ in range(_LONGEST_GAME):
            if any(self.env.step(space.sample())[2:4]):
                if read().finished > finished:
                    return
                self.env.reset()
        raise RuntimeError("This env's reset never starts a new game. Pass one whose reset does.")
