"""Policies that read and write a tensordict."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict
from tensordict.nn import InteractionType, set_interaction_type

from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.envs.api import spaces_of


def run_module(module: Callable[[Any], Any], data: Any, *, deterministic: bool) -> Any:
    """In the mode that was asked for, whichever the collector around this call has set."""
    mode = InteractionType.DETERMINISTIC if deterministic else InteractionType.RANDOM
    weight = next(module.parameters(), None) if isinstance(module, torch.nn.Module) else None
    if weight is not None and weight.device.type != "cpu":
        data = data.to(weight.device)
    with set_interaction_type(mode), torch.no_grad():
        return module(data)


def explain(action: object, data: Any, space: spaces.Space[Any]) -> Decision:
    """The action, with the values that the module wrote under TorchRL's usual keys."""
    choices = int(space.n) if isinstance(space, spaces.Discrete) else 0

    def entry(key: str, size: int) -> Any:
        tensor = data.get(key, None)
        fits = isinstance(tensor, torch.Tensor) and size and tensor.numel() == size
        return tensor.reshape(-1).float() if fits else None

    q_values, logits, probabilities = (
        entry(k, choices) for k in ("action_value", "logits", "probs")
    )
    if logits is not None:
        if (mask := entry("action_mask", choices)) is not None:
            logits = logits.masked_fill(mask == 0, -torch.inf)
        probabilities = logits.softmax(0)
    values = (entry(key, 1) for key in ("state_value", "chosen_action_value", "state_action_value"))
    value = next((one for one in values if one is not None), None)
    return Decision(action, q_values=q_values, probabilities=probabilities, value=value)


class OnGymnasium:
    """A ``TensorDictModule`` on a Gymnasium env, whose observation goes in under its first key."""

    def __init__(self, module: Any, env: object, *, deterministic: bool) -> None:
        self.module, self.deterministic = module, deterministic
        _, self._space = spaces_of(env)
        written = list(module.out_keys)
        self._action_key = "action" if "action" in written else written[-1]
        self._key = "observation" if "observation" in module.in_keys else module.in_keys[0]
        self.reset()

    def reset(self) -> None:
        self._carried: Any = None

    def __call__(self, observation: Any) -> Decision:
        given = observation if isinstance(observation, Mapping) else {self._key: observation}
        data = TensorDict({key: _tensor(part) for key, part in given.items()}, [])
        data["is_init"] = torch.tensor([self._carried is None])
        data.update(self._carried or {})
        try:
            data = run_module(self.module, data, deterministic=self.deterministic)
        except (KeyError, TypeError) as error:
            error.add_note(
                f"The policy reads {self.module.in_keys}, and this env gives {list(given)}. If the "
                "others come from transforms, pass a TorchRL env that has them."
            )
            raise
        self._carried = data.get("next", TensorDict()).to_dict()
        action, space = to_numpy(data[self._action_key]), self._space
        if isinstance(space, spaces.Discrete) and action.size == space.n > 1:
            action = space.start + action.argmax()  # TorchRL's default encoding is one-hot.
        return explain(action, data, space)


def _tensor(part: Any) -> Any:
    if isinstance(part, Mapping):
        return {key: _tensor(inner) for key, inner in part.items()}
    tensor = torch.from_numpy(np.array(to_numpy(part), order="C"))
    return tensor.to(torch.get_default_dtype()) if tensor.is_floating_point() else tensor
