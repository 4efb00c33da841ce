"""Following the episodes of a ``VecEnv`` from the variables of the loop that steps it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from nbviz.core.events import Need
from nbviz.core.info import InfoRules
from nbviz.envs import batches
from nbviz.envs.adapters import adapter_for
from nbviz.envs.traits import traits_of
from nbviz.evaluation.env_check import EnvChecker
from nbviz.integrations.sb3 import envs
from nbviz.integrations.sb3.observations import Preprocessor
from nbviz.run.counting import Ended, EpisodeCounter, GameTracker


class VecEpisodes:
    """Returns are the innermost monitor's where there is one. Lengths are always counted here."""

    def __init__(self, venv: VecEnv, needs: Need, info: InfoRules) -> None:
        self.venv, self.traits = venv, traits_of(venv)
        self.has_begun = False
        self._games = GameTracker.where_needed(adapter_for(venv), self.traits)
        self._counter = EpisodeCounter(venv.num_envs, needs, self._games, info)
        self._everyone = np.ones(venv.num_envs, dtype=bool)
        self._indices = range(venv.num_envs)
        self._unseen_start = ~self._everyone
        self._normalize = vec_env.unwrap_vec_normalize(venv)
        monitors = [one for one in envs.wrappers(venv) if isinstance(one, vec_env.VecMonitor)]
        # A VecMonitor outside a VecNormalize reports normalised returns, over any other Monitor's.
        normalised = any(vec_env.unwrap_vec_normalize(layer) for layer in monitors)
        self._in_info = not (normalised or self._games) and (bool(monitors) or _has_monitors(venv))
        self._buffer: tuple[Sequence[Any], int] = ((), 0)

    def begin(self, observations: object, *, after_reading: bool) -> None:
        """The envs have been reset. ``after_reading`` says that this object was made before."""
        self.has_begun = True
        self._unseen_start[:] = False
        if after_reading or self._games is None:
            self._counter.restart(self._everyone, observations)

    def join(self, under_way: Any) -> None:
        """Training goes on from earlier, so the start of these episodes was not seen."""
        self.has_begun = True
        self._unseen_start = self._everyone & (under_way | bool(self.traits.life_wrappers))

    def step(self, found: dict[str, Any]) -> list[Ended]:
        """``found`` holds the variables of the loop that collects a rollout."""
        counter = self._counter
        counter.step_all(_actions(found), _own_rewards(found, self._normalize), found["new_obs"])
        counter.infos.add_each(found["infos"], self._indices)
        if True not in found["dones"].tolist():
            return []
        ended = []
        for index in found["dones"].nonzero()[0].tolist():
            info = found["infos"][index]
            row = counter.end(index, None, info.get("terminal_observation"), was_reset=True)
            row = counter.restart_one(index, found["new_obs"]) or row
            if row is None:
                continue
            unseen, self._unseen_start[index] = self._unseen_start[index], False
            if self._in_info and "episode" in info:
                length = int(info["episode"]["l"]) if unseen else row.length
                row = row._replace(info=None) if unseen else row
                ended.append(
                    row._replace(episode_return=float(info["episode"]["r"]), length=length)
                )
            elif not unseen:
                ended.append(row)
        return ended

    def from_buffer(self, buffer: Any) -> list[Ended]:
        """ARS shows a callback no variables, and starts a new list of episodes at each update."""
        known, count = self._buffer
        self._buffer = buffer, len(buffer)
        new = list(buffer)[count if buffer is known else 0 :]
        return [Ended(float(episode["r"]), int(episode["l"])) for episode in new]


class VecStretch:
    """Hands the first env's steps to the checker, as they were before any ``VecNormalize``."""

    def __init__(self, checker: EnvChecker, venv: VecEnv) -> None:
        self._checker = checker
        chain = envs.applied(venv)
        self._normalize = next(
            (one for one in chain if isinstance(one, vec_env.VecNormalize)), None
        )
        self._chain = chain[: chain.index(self._normalize)] if self._normalize else chain

    @classmethod
    def begin(
        cls, checker: EnvChecker | None, venv: VecEnv, observations: object
    ) -> VecStretch | None:
        if checker is None or envs.unknown(venv) is not None:
            return None
        stretch = cls(checker, venv)
        began = checker.after_unseen_reset(stretch._seen(observations), stretch._view)
        return stretch if began else None

    def step(self, found: dict[str, Any]) -> bool:
        """Says whether more steps are wanted."""
        if "new_obs" not in found:
            self._checker.abandon()
            return False
        ended = bool(found["dones"][0])
        self._checker.before_step(_actions(found)[0], watch_draws=False)
        seen = None if ended else self._seen(found["new_obs"])
        self._checker.after_step(seen, _own_rewards(found, self._normalize)[0], ended)
        return self._checker.recording

    def _seen(self, observations: object) -> Any:
        return batches.item(self._normalize.old_obs if self._normalize else observations, 0)

    def _view(self) -> Callable[[Any], Any]:
        preprocess = Preprocessor(self._chain)
        return lambda observation: batches.item(preprocess(batches.stack([observation])), 0)


def _actions(found: dict[str, Any]) -> Any:
    return found.get("clipped_actions", found["actions"])


def _own_rewards(found: dict[str, Any], normalize: Any) -> Any:
    return found["rewards"] if normalize is None else normalize.old_reward


def _has_monitors(venv: VecEnv) -> bool:
    try:
        return all(venv.env_is_wrapped(Monitor))
    except NotImplementedError:  # Not every third-party VecEnv can say.
        return False
