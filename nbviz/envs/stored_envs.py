"""Making the env that a run folder names."""

from __future__ import annotations

import json
from collections.abc import Callable

import gymnasium as gym

from nbviz.core.envinfo import EnvInfo
from nbviz.envs.library import Env
from nbviz.envs.making import make_env


def from_folder(info: EnvInfo, cure: str) -> Callable[[], Env]:
    """A folder may be untrusted, so what it names must be registered, and import nothing.

    ``cure`` ends the message of each ``ValueError``.
    """
    cause = None
    if info.id is None or not info.plain:
        cause = "an id and plain arguments do not describe it"
    elif ":" in info.id or info.id not in gym.registry:
        cause = f"{info.id!r:.80} is not in Gymnasium's registry (import its package first)"
    elif ":" in json.dumps(info.kwargs, separators=(",", "=")):  # Some envs take another's id.
        cause = "an argument holds a colon, as the name of a module to import does"
    if cause:
        raise ValueError(f"The run's env cannot be made from its folder: {cause}. {cure}")

    def make() -> Env:
        kwargs = {name: value for name, value in info.kwargs.items() if name != "render_mode"}
        try:
            return make_env(str(info.id), max_episode_steps=info.max_episode_steps, **kwargs)
        except Exception as error:
            raise ValueError(f"Making the run's {info.id} failed ({error}). {cure}") from error

    return make
