"""The Arcade Learning Environment's entry in the registry."""

from __future__ import annotations

from typing import Any

import numpy as np
from ale_py import ALEState
from numpy.typing import NDArray

from nbviz.envs.library import Library


class _Atari(Library):
    def step_limit(self, env: Any) -> int | None:
        return int(env.ale.getInt("max_num_frames_per_episode")) or None

    def draws_unseen(self, env: Any) -> bool:
        return bool(env.ale.getFloat("repeat_action_probability"))

    def emulator_state(self, env: Any) -> NDArray[np.uint8]:
        """With the generator of its sticky actions."""
        return np.frombuffer(env.ale.cloneState(include_rng=True).serialize(), np.uint8)

    def restore_emulator(self, env: Any, state: NDArray[np.uint8]) -> None:
        env.ale.restoreState(ALEState(state.tobytes()))

    def built_in_changes(self, env: Any) -> str | None:
        """ALE's own vector env keeps no record of its arguments, but ``make_vec`` does."""
        if type(env).__name__ != "AtariVectorEnv":
            return None
        given = env.spec.kwargs if env.spec else {}
        if not (given.get("reward_clipping", True) or given.get("episodic_life", False)):
            return None
        return (
            "ALE's vector env clips rewards by default, and may end an episode at each lost life, "
            "so the returns shown are not the games' scores. Make it with gym.make_vec(..., "
            "reward_clipping=False, episodic_life=False), and clip the rewards in your loop."
        )


LIBRARY = _Atari()
