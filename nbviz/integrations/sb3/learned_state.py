"""What a model has learned, apart from the settings that its library keeps in the same places."""

from __future__ import annotations

import copy
from operator import attrgetter
from typing import Any, NamedTuple

import torch

from nbviz.core import checks
from nbviz.core.arrays import Arrays
from nbviz.integrations.sb3 import jax_state, vec_statistics
from nbviz.policies.module_store import misfit

COUNTERS = (
    *("num_timesteps", "_n_updates", "_episode_num", "_current_progress_remaining"),
    *("exploration_rate", "_n_calls", "reset_idx"),
)
_FIXED_ENTROPY = "ent_coef_tensor"
"""A setting, which the library saves where it would save the learned coefficient."""


class LearnedState(NamedTuple):
    networks: dict[str, Any]
    optimizers: dict[str, Any]
    """Each one's moments by parameter, without its learning rate and its other arguments."""
    variables: dict[str, Any]
    """Lone tensors, such as SAC's entropy coefficient."""
    counters: dict[str, Any]
    statistics: Arrays
    jax_arrays: Arrays

    @classmethod
    def of(cls, model: Any) -> LearnedState:
        """It shares memory with the model."""
        _, names = model._get_torch_save_params()  # noqa: SLF001 (it has no public form)
        return cls.from_parts(
            model.get_parameters(),
            {name: attrgetter(name)(model) for name in names},
            vars(model),
            vec_statistics.read(model.get_env()),
            jax_state.read(model),
        )

    @classmethod
    def from_parts(
        cls,
        parameters: dict[str, Any],
        variables: dict[str, Any],
        attributes: dict[str, Any],
        statistics: Arrays,
        jax_arrays: Arrays,
    ) -> LearnedState:
        """From a model's parts, as the library's file has them too."""
        tensors = {name: one.detach() for name, one in variables.items() if one is not None}
        tensors.pop(_FIXED_ENTROPY, None)
        return cls(
            {name: one for name, one in parameters.items() if "param_groups" not in one},
            {name: one["state"] for name, one in parameters.items() if "param_groups" in one},
            tensors,
            {name: attributes[name] for name in COUNTERS if name in attributes},
            statistics,
            jax_arrays,
        )

    @property
    def has_weights(self) -> bool:
        return any(self.networks.values()) or bool(self.jax_arrays)

    def misfit(self, own: LearnedState) -> str | None:
        """The first difference in the networks. All else may follow a changed setting."""
        for name in sorted(self.networks.keys() ^ own.networks.keys()):
            return f"{name} is only in the {'model' if name in own.networks else 'file'}"
        pairs = [(self.networks[name], mine) for name, mine in own.networks.items()]
        pairs.append((jax_state.weights(self.jax_arrays), jax_state.weights(own.jax_arrays)))
        return next(filter(None, (misfit(theirs, mine) for theirs, mine in pairs)), None)

    def adapted_to(self, model: Any) -> LearnedState:
        """As the model's own settings have it. An optimiser of another kind starts afresh."""
        own = LearnedState.of(model)
        jax_arrays, afresh = jax_state.fitting(self.jax_arrays, own.jax_arrays)
        optimizers = {name: self.optimizers.get(name, {}) for name in own.optimizers}
        for name, moments in optimizers.items():
            if moments and not _can_go_on(attrgetter(name)(model), moments):
                optimizers[name] = {}
                afresh.append(name)
        if afresh:
            checks.warn(
                f"This model's {' and '.join(afresh)} is of another kind than the checkpoint's, so "
                "it starts afresh. The weights are the checkpoint's."
            )
        counters = dict(self.counters)
        if counters.get("exploration_rate") and hasattr(model, "exploration_schedule"):
            progress = counters.get("_current_progress_remaining", 1.0)
            counters["exploration_rate"] = model.exploration_schedule(progress)
        return self._replace(optimizers=optimizers, counters=counters, jax_arrays=jax_arrays)

    def put_into(self, model: Any) -> None:
        for name, values in self.networks.items():
            network = attrgetter(name)(model)
            getattr(network, "_orig_mod", network).load_state_dict(values)
        for name, moments in self.optimizers.items():
            optimizer = attrgetter(name)(model)
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        for name, tensor in LearnedState.of(model).variables.items():
            tensor.copy_(self.variables.get(name, tensor))
        vars(model).update({k: v for k, v in self.counters.items() if hasattr(model, k)})
        vec_statistics.write(model.get_env(), self.statistics)
        jax_state.write(model, self.jax_arrays)
        if "delta_std_schedule" in vars(model):  # ARS, which writes these over its policy.
            model.weights = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


def _can_go_on(optimizer: torch.optim.Optimizer, moments: dict[int, Any]) -> bool:
    """Whether they are all that it keeps, which shows only once a copy of it has taken a step."""
    trial = copy.deepcopy(optimizer)
    trial.state.clear()
    parameters = [one for group in trial.param_groups for one in group["params"]]
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    trial.step()
    needed = trial.state_dict()["state"]
    return all(
        index in needed and not misfit(saved, needed[index]) for index, saved in moments.items()
    )
