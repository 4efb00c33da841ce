"""A vector env that is stepped as one, as the lanes of the episode loop.

Each sub-env plays only its first episode after a seeded reset. Taking episodes as they end would
favour short ones, and an episode after an autoreset has no seed.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from nbviz.core.arrays import Pixels
from nbviz.core.numbers import to_numpy
from nbviz.envs import frames, normalization
from nbviz.envs.api import autoreset_mode
from nbviz.envs.batches import as_arrays, for_vector_env, item, sub_info
from nbviz.rollout.loop import Start, Track


class VectorLanes:
    """``keeps_tensors`` leaves each track's observation on the env's device."""

    def __init__(self, env: Any, *, keeps_tensors: bool) -> None:
        self._env = env
        self._mode = autoreset_mode(env)
        self._keeps_tensors = keeps_tensors
        self._batch: Any = None
        self._device: Any = None
        self._actions: list[Any] = []
        self._rendering: Any = None
        self._frames: dict[int, Pixels | str | None] = {}

    def reset(self, starts: Sequence[Start]) -> Iterator[tuple[Any, Any, Any]]:
        """The seeds must count up, and the options be the same."""
        with normalization.raw_starts(self._env) as raw:
            self._batch, info = self._env.reset(**starts[0].arguments())
        self._device = _device(self._batch)
        self._actions, self._rendering, self._frames = [], None, {}
        batch, info = self._rows(), _on_cpu(info)
        for lane in range(len(starts)):
            observation = item(batch, lane, self._env.single_observation_space)
            yield observation, sub_info(info, lane), item(as_arrays(raw[-1]), lane) if raw else None

    def step(self, tracks: Sequence[Track]) -> Iterator[Any]:
        env = self._env
        actions = self._batch_of_actions(tracks)
        self._batch, *outcome, info = env.step(_sent(actions, self._device))
        rewards, terminated, truncated = (to_numpy(part).reshape(-1) for part in outcome)
        ended = np.logical_or(terminated, truncated)
        was_reset = ended & (self._mode is AutoresetMode.SAME_STEP)
        self._rendering = None
        # An env that has been reset can no longer show its last state.
        self._frames = {lane: frame for lane, frame in self._frames.items() if was_reset[lane]}
        batch, info = self._rows(), _on_cpu(info)
        for track in tracks:
            lane = track.lane
            observation, own_info = item(batch, lane, env.single_observation_space), info
            if was_reset[lane] and isinstance(info, dict):
                own_info = info.get("final_info", info)
                if "final_obs" in info:
                    observation = item(info["final_obs"], lane)
            if type(track.decision.action) is not int:  # As the env got it, in its space's type.
                taken = copy.deepcopy(item(actions, lane, env.single_action_space))
                track.decision = replace(track.decision, action=taken)
            ends = (terminated[lane], truncated[lane])
            yield observation, float(rewards[lane]), *ends, sub_info(own_info, lane)
        if self._mode is AutoresetMode.DISABLED and ended.any():
            self._batch, _ = self._reset_some(ended)

    def whole_batch(self, tracks: Sequence[Track]) -> Any:
        return self._batch

    def call(self, name: str) -> Sequence[Any]:
        results: Sequence[Any] = self._env.unwrapped.call(name)
        return results

    def env_of(self, lane: int) -> Any:
        return self._env

    def render(self, lane: int) -> Pixels | str | None:
        if lane not in self._frames:
            own = SimpleNamespace(render_mode=self._env.render_mode)
            own.render = lambda: self._render(lane)
            self._frames[lane] = frames.render(own)
        return self._frames[lane]

    def _rows(self) -> Any:
        return self._batch if self._keeps_tensors else as_arrays(self._batch)

    def _batch_of_actions(self, tracks: Sequence[Track]) -> Any:
        """Idle sub-envs must step too."""
        self._actions = self._actions or [tracks[0].decision.action] * self._env.num_envs
        for track in tracks:
            self._actions[track.lane] = track.decision.action
        return for_vector_env(self._env.single_action_space, self._actions)

    def _render(self, lane: int) -> Any:
        """One call renders all the sub-envs."""
        if self._rendering is None:
            self._rendering = self._env.render()
        return None if self._rendering is None else self._rendering[lane]

    def _reset_some(self, mask: object) -> Any:
        """Gymnasium's own vector envs want the mask as an array, even under NumpyToTorch."""
        if not isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            mask = _sent(mask, self._device)
        return self._env.reset(options={"reset_mask": mask})


def _on_cpu(info: Any) -> Any:
    return as_arrays(info) if isinstance(info, Mapping) else info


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
