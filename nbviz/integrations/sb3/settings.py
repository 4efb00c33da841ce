"""A model's algorithm, hyperparameters, seed and env."""

from __future__ import annotations

from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import TrainFreq

from nbviz.core.config import Config
from nbviz.policies.settings import argument_names, env_settings

_LEFT_OUT = {"policy", "env", "verbose", "device", "tensorboard_log", "stats_window_size"}
_KEPT_AS = {
    "delta_std": "delta_std_schedule",
    "ent_coef": "ent_coef_init",
    "qf_learning_rate": "initial_qf_learning_rate",
}
"""Arguments of ARS and of SBX's models, and the attributes that hold them as they were given."""


def settings_of(model: BaseAlgorithm) -> Config:
    """A subclass that takes ``**kwargs`` has the arguments of the algorithm that it extends."""
    own, names = dict(vars(model)), list[str]()
    own |= {name: own[attribute] for name, attribute in _KEPT_AS.items() if attribute in own}
    for kind in type(model).__mro__:
        names += argument_names(kind)
        if kind.__module__.startswith(("stable_baselines3.", "sb3_contrib.", "sbx.")):
            break
    aliases = {kind: alias for alias, kind in reversed(model.policy_aliases.items())}
    normalizer = model.get_vec_normalize_env()
    return {
        "algorithm": type(model).__name__,
        **env_settings(model.env),
        "n_envs": model.n_envs,
        **{name: getattr(normalizer, name) for name in ("norm_obs", "norm_reward") if normalizer},
        "policy": aliases.get(model.policy_class, model.policy_class),
        **{name: _as_given(own[name]) for name in names if name in own and name not in _LEFT_OUT},
    }


def _as_given(value: Any) -> Any:
    """The model has wrapped some of its arguments."""
    if isinstance(value, TrainFreq):
        unit = value.unit.value
        return value.frequency if unit == "step" else [value.frequency, unit]
    value = getattr(value, "base_noise", value)
    value = getattr(value, "value_schedule", value)
    return value.val if type(value).__name__ == "ConstantSchedule" else value
