"""Stable-Baselines3: report a ``model.learn`` to a run."""

from nbviz.core import checks

checks.require("stable_baselines3", "sb3")

from nbviz.integrations.sb3.callback import SB3Callback  # noqa: E402

__all__ = ["SB3Callback"]
