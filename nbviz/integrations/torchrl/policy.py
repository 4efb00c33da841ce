"""Policies that read and write a tensordict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import InteractionType, set_interaction_type

from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.envs.api import spaces_of

_ON_CPU = torch.empty(0)
_DISCRETE = (spaces.Discrete, spaces.MultiDiscrete)


def run_module(module: Callable[[Any], Any], data: Any, *, deterministic: bool) -> Any:
    """In the mode that was asked for, whichever the collector around this call has set.

    As in a collector, the module reads ``data`` on its own device, and what it writes comes back
    to ``data`` on the env's. An answer that is no tensordict is returned in place of ``data``.
    """
    mode = InteractionType.DETERMINISTIC if deterministic else InteractionType.RANDOM
    home = data.device or _first_tensor(data.values(True, True)).device
    device = _first_tensor(_weights(module), otherwise=torch.empty(0, device=home)).device
    given = data if device == home else data.to(device)
    inputs = dict(given.items(True, True))
    with set_interaction_type(mode), torch.no_grad():
        answer = module(given)
    if not isinstance(answer, TensorDictBase):
        return answer
    if answer is not data:
        unchanged = [key for key, tensor in inputs.items() if answer.get(key, None) is tensor]
        data.update(answer.exclude(*unchanged).to(home))
    return data


def _weights(module: object) -> Iterator[Any]:
    if isinstance(module, torch.nn.Module):
        yield from module.parameters()
        yield from module.buffers()


def _first_tensor(items: Iterable[Any], otherwise: Any = _ON_CPU) -> Any:
    return next((item for item in items if isinstance(item, torch.Tensor)), otherwise)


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
    """A ``TensorDictModule`` on a Gymnasium env, whose observation goes in under its first key.

    Discrete values are one-hot, as ``GymEnv`` gives them, unless the module is one for indices.
    """

    def __init__(self, module: Any, env: object, *, deterministic: bool) -> None:
        self.module, self.deterministic = module, deterministic
        self._observation_space, self._space = spaces_of(env)
        written = list(module.out_keys)
        self._action_key = "action" if "action" in written else written[-1]
        self._key = "observation" if "observation" in module.in_keys else module.in_keys[0]
        self._one_hot = not any(map(_is_for_indices, module.modules()))
        self._dtype = _first_tensor(w for w in _weights(module) if w.is_floating_point()).dtype
        self.reset()

    def reset(self) -> None:
        self._carried: Any = None

    def __call__(self, observation: Any) -> Decision:
        encoded = self._encoded(observation, self._observation_space)
        given = encoded if isinstance(encoded, dict) else {self._key: encoded}
        data = TensorDict(given, [])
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
        action = _decoded(to_numpy(data[self._action_key]), self._space)
        return explain(action, data, self._space)

    def _encoded(self, part: Any, space: Any) -> Any:
        if isinstance(part, Mapping):
            known = space.spaces if isinstance(space, spaces.Dict) else {}
            return {key: self._encoded(inner, known.get(key)) for key, inner in part.items()}
        if isinstance(space, spaces.Tuple):
            rows = list(map(self._encoded, part, space.spaces))
            is_ragged = len({row.shape for row in rows}) > 1  # GymEnv has no form for these.
            return torch.hstack(rows) if is_ragged else torch.stack(rows)
        if self._one_hot and isinstance(space, _DISCRETE):
            return torch.as_tensor(spaces.flatten(space, part), dtype=torch.int64)
        tensor = torch.from_numpy(np.array(to_numpy(part), order="C"))
        if isinstance(space, spaces.Box):
            tensor = torch.atleast_1d(tensor)
        return tensor.to(self._dtype) if tensor.is_floating_point() else tensor


def _is_for_indices(module: object) -> bool:
    """Whether it belongs to a ``GymEnv`` with ``categorical_action_encoding=True``."""
    spec = getattr(module, "spec", None)
    specs = spec.values(True, True) if hasattr(spec, "values") else [spec]  # type: ignore[union-attr]
    return (
        isinstance(module, torch.nn.Embedding)
        or any(type(one).__name__ in ("Categorical", "MultiCategorical") for one in specs)
        or getattr(module, "action_space", None) == "categorical"
        or getattr(module, "distribution_class", None) is torch.distributions.Categorical
    )


def _decoded(action: Any, space: Any) -> Any:
    """TorchRL's default encoding is one-hot."""
    if isinstance(space, spaces.Discrete) and action.size == space.n > 1:
        return space.start + action.argmax()
    if (
        isinstance(space, spaces.MultiDiscrete)
        and action.size == space.nvec.sum() > space.nvec.size
    ):
        parts = np.split(action.ravel(), np.cumsum(space.nvec)[:-1])
        return space.start + np.reshape([part.argmax() for part in parts], space.shape)
    return action
