"""Playing an evaluation's episodes on a vector env, in rounds.

A round is a seeded reset and each sub-env's first episode. Taking episodes as they end would favour
short ones, and an episode after an autoreset has no seed.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from nbviz.core.context import PlayState, observe
from nbviz.core.episode import Decision
from nbviz.core.events import StepResult
from nbviz.core.info import BatchTally, InfoRules
from nbviz.core.numbers import to_numpy
from nbviz.core.random_state import seed_globals
from nbviz.dashboard.callback_list import CallbackList
from nbviz.envs import frames
from nbviz.envs.api import autoreset_mode
from nbviz.envs.batches import as_arrays, for_vector_env, item, sub_info
from nbviz.evaluation.vector_policy import VectorPolicy
from nbviz.playback.film_recorder import FilmRecorder
from nbviz.rollout.recording import Recorder
from nbviz.rollout.returns import ReturnReader, read_return

_NO_FRAMES = (
    "This episode was played in a vector env, where no seed repeats it on a single env. "
    "Evaluate with record=True, or on a single env, to get frames."
)


class _Track:
    """One sub-env's episode."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.filming: FilmRecorder | None = None
        self.frame: Any = None
        self.steps: list[tuple[Decision, StepResult]] = []
        """Kept only where a callback wants each step."""


class VectorRollout:
    def __init__(
        self,
        env: Any,
        policy: VectorPolicy,
        *,
        repeats: bool,
        episode_return: ReturnReader | None,
        film: bool,
    ) -> None:
        self._env, self._policy, self._repeats = env, policy, repeats
        self._reader, self._film = episode_return, film
        self._mode = autoreset_mode(env)
        self._frames: Any = None

    def play(
        self, callbacks: CallbackList, play: PlayState, *, seed: int, cap: int, rules: InfoRules
    ) -> None:
        """Play ``play._planned`` episodes. Call this inside ``isolation.inference``."""
        while (left := play.planned - len(play.episodes)) > 0:
            wanted, hooked = (
                min(left, self._env.num_envs),
                bool(callbacks.hooks["on_play_step_end"]),
            )
            # The hooks come after the round, so that each episode's still come in one piece.
            for track in self._round(seed + len(play.episodes), wanted, cap, hooked, rules):
                play.episode, play.decision = track.recorder.episode, None
                callbacks.send("on_play_episode_begin")
                for play.decision, result in track.steps:
                    observe(play, result.observation)
                    callbacks.send("on_play_step_end", play.decision.action, result)
                play.episodes.append(play.episode)
                callbacks.send("on_play_episode_end")
        observe(play, play.observation)

    def _round(
        self, seed: int, wanted: int, cap: int, hooked: bool, rules: InfoRules
    ) -> list[_Track]:
        env = self._env
        seed_globals(seed)
        observations, info = env.reset(seed=seed)
        device, self._frames = _device(observations), None
        decisions = self._policy.begin(observations, wanted)
        live, arrays = list(range(len(decisions))), as_arrays(observations)
        tracks = [self._start(index, seed, arrays, info) for index in live]
        space = env.single_action_space
        each = [decisions[0].action] * env.num_envs  # Idle sub-envs must step too.
        tally = BatchTally(rules, env.num_envs)
        playing = np.arange(env.num_envs) < len(live)
        while True:
            for index, decision in zip(live, decisions, strict=True):
                each[index] = decision.action
            actions = for_vector_env(space, each)
            observations, *outcome, info = env.step(_sent(actions, device))
            rewards, terminated, truncated = (to_numpy(part).reshape(-1) for part in outcome)
            ended, arrays = np.logical_or(terminated, truncated), as_arrays(observations)
            tally.add(info, playing, ended if self._mode is AutoresetMode.SAME_STEP else None)
            self._frames, going_on = None, []
            for index, decision in zip(live, decisions, strict=True):
                track, fell = tracks[index], bool(terminated[index])
                over = ended[index] or len(track.recorder.episode) + 1 >= cap
                was_reset = bool(ended[index]) and self._mode is AutoresetMode.SAME_STEP
                seen, own_info = item(arrays, index, self._env.single_observation_space), {}
                if was_reset and "final_obs" in info:
                    seen = item(info["final_obs"], index)
                if hooked or track.filming or (over and self._reader is not None):
                    own_info = sub_info(info.get("final_info", info) if was_reset else info, index)
                result = StepResult(seen, float(rewards[index]), fell, over and not fell, own_info)
                taken = decision
                if type(decision.action) is not int:  # As the env got it, in its space's own type.
                    taken = replace(decision, action=copy.deepcopy(item(actions, index, space)))
                self._note(track, index, taken, result, hooked=hooked, was_reset=was_reset)
                track.recorder.episode.capped = bool(over and not ended[index])
                going_on += [] if over else [index]
                if over:
                    playing[index] = False
                    track.recorder.episode.summaries = tally.summaries(index)
            if not (live := going_on):
                return tracks
            if self._mode is AutoresetMode.DISABLED and ended.any():
                observations, _ = self._reset_some(ended, device)
            decisions = self._policy.decide(observations, live)

    def _start(self, index: int, seed: int, arrays: object, info: object) -> _Track:
        gamma = getattr(self._policy.adapted, "gamma", None)
        own_seed = seed + index if self._repeats else None
        track = _Track(
            Recorder(own_seed, item(arrays, index, self._env.single_observation_space), gamma)
        )
        if self._film:
            track.filming = FilmRecorder(self._env, render=lambda: self._frame(track, index))
            first = item(arrays, index, self._env.single_observation_space)
            track.filming.add(sub_info(info, index), first)
        return track

    def _note(
        self,
        track: _Track,
        index: int,
        decision: Decision,
        result: StepResult,
        *,
        hooked: bool,
        was_reset: bool,
    ) -> None:
        track.recorder.add(decision, result.observation, result.reward)
        if hooked:
            kept = result._replace(observation=copy.deepcopy(result.observation))
            track.steps.append((decision, kept))
        if track.filming:
            track.frame = track.frame if was_reset else None  # The last state is gone already.
            track.filming.add(result.info, result.observation)
        if result.terminated or result.truncated:
            episode = track.recorder.finish(result.terminated)
            if track.filming:
                track.filming.finish(episode)
            elif not self._repeats:
                episode.why_no_frames = _NO_FRAMES
            if self._reader is not None:
                episode.episode_return = read_return(self._reader, result.info)

    def _frame(self, track: _Track, index: int) -> Any:
        if track.frame is None:
            own = SimpleNamespace(render_mode=self._env.render_mode)
            own.render = lambda: self._render(index)
            track.frame = frames.render(own)
        return track.frame

    def _render(self, index: int) -> Any:
        """One call renders all the sub-envs."""
        if self._frames is None:
            self._frames = self._env.render()
        return None if self._frames is None else self._frames[index]

    def _reset_some(self, mask: object, device: object) -> Any:
        """Gymnasium's own vector envs want the mask as an array, even under NumpyToTorch."""
        if not isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            mask = _sent(mask, device)
        return self._env.reset(options={"reset_mask": mask})


def _device(batch: Any) -> Any:
    """Where the env keeps its tensors; ``None`` if it deals in arrays."""
    if isinstance(batch, Mapping | tuple):
        parts = batch.values() if isinstance(batch, Mapping) else batch
        return next((device for device in map(_device, parts) if device is not None), None)
    return batch.device if hasattr(batch, "detach") else None


def _sent(batch: Any, device: Any) -> Any:
    """A copy, since an env may keep or change it."""
    if isinstance(batch, dict):
        return {key: _sent(part, device) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_sent(part, device) for part in batch)
    if device is None or not isinstance(batch, np.ndarray):
        return copy.copy(batch)
    import torch

    return torch.tensor(batch, device=device)
