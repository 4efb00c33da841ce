"""Small teaching agents, one algorithm a file.

An agent is anything with ``env``, ``act(observation)``, ``learn(run)``, ``save(path)`` and
``load(path)``. Those that need torch import it when they are first named.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from nbviz.agents.q_learning import QLearning
from nbviz.core.checks import require

if TYPE_CHECKING:
    from nbviz.agents.dqn import DQN
    from nbviz.agents.ppo import PPO

__all__ = ["DQN", "PPO", "QLearning"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"nbviz.agents has {', '.join(__all__)}, and no {name!r}.")
    require("torch", "torch")
    return getattr(importlib.import_module(f"{__name__}.{name.lower()}"), name)


def __dir__() -> list[str]:
    return __all__
