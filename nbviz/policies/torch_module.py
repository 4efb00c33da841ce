"""A bare torch module as a policy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.envs.api import spaces_of


class ModulePolicy:
    """Feeds a batch on the module's device, and reads the output as scores or actions.

    A module gets dicts and tuples as they are, and discrete values as indices. Only a plain stack
    of layers that begins with a ``Linear`` gets one flat row, one-hot if its width asks for that.

    ``takes_batches`` is false where the module may be fixed to one batch size, or be compiled again
    for each. ``on_batch`` still works then, but may be no quicker than a call for each row.
    """

    def __init__(self, module: nn.Module, env: object) -> None:
        self.module = module
        self.observation_space, self.action_space = spaces_of(env)
        inner = _uncompiled(module)
        self._name = getattr(inner, "original_name", type(inner).__name__)
        if not _has_forward(inner):
            raise TypeError(
                f"{self._name} has no forward method, so nbviz cannot tell how it acts. "
                "Pass a function that takes an observation and returns the action."
            )
        self.takes_batches: bool = not any(map(_is_graph, module.modules()))
        self._width = _first_width(inner)
        self._one_hot = self._width is not None and self._is_one_hot()
        self._fixed_size = _fixed_size(inner)
        self._weight = _FirstWeight(inner)

    def __call__(self, observation: object) -> Decision:
        scores, actions = self._decide(observation, None)
        return Decision(actions[0], scores=None if scores is None else scores[0])

    def begin_batch(self, size: int, call: Callable[[str], Sequence[Any]]) -> None:
        pass

    def decide_batch(self, observations: object, live: Sequence[int]) -> Decision:
        return self.on_batch(observations, len(live))

    def on_batch(self, observations: object, size: int) -> Decision:
        """Each of the decision's fields has a row for each sub-env."""
        scores, actions = self._decide(observations, size)
        return Decision(actions, scores=scores)

    def inputs(self, given: object, *, batched: bool) -> Any:
        """Observations as the module takes them. Tensors among them keep their gradients."""
        like = self._weight.get()
        inputs = _tensors(given, self.observation_space, like, batched=batched)
        is_row = isinstance(inputs, torch.Tensor) and inputs.is_floating_point()
        if self._width is not None and not (is_row and inputs.shape[-1] == self._width):
            inputs = _row(inputs, self.observation_space, like, one_hot=self._one_hot)
        return inputs

    def _decide(self, given: object, size: int | None) -> tuple[Any, Any]:
        inputs = self.inputs(given, batched=size is not None)
        rows, space = self._outputs(inputs, size or 1), self.action_space
        shape, width = (len(rows), *(space.shape or ())), rows.shape[1]
        if isinstance(space, spaces.Discrete) and width == space.n:
            return rows, space.start + rows.argmax(axis=1)
        if isinstance(space, spaces.Box) and width == space.low.size:
            return None, np.clip(rows.reshape(shape), space.low, space.high).astype(space.dtype)
        if isinstance(space, spaces.MultiDiscrete) and width == space.nvec.sum():
            parts = np.split(rows, np.cumsum(space.nvec)[:-1], axis=1)
            best = np.stack([part.argmax(axis=1) for part in parts], axis=1)
            return None, (space.start + best.reshape(shape)).astype(space.dtype)
        raise ValueError(
            f"{self._name} gave {width} outputs, which do not fit {space}. "
            "Pass a function that calls it and returns the action."
        )

    def _outputs(self, inputs: object, size: int) -> Any:
        fixed = self._fixed_size or size
        if fixed == size:
            return self._forward(inputs, size)
        # The last row is repeated to fill the last batch.
        batches = torch.arange(size + -size % fixed).clamp(max=size - 1).split(fixed)
        return np.concatenate([self._forward(_take(inputs, i), fixed) for i in batches])[:size]

    def _forward(self, inputs: object, size: int) -> Any:
        output = self.module(inputs)
        if not isinstance(output, torch.Tensor):
            raise TypeError(
                f"{self._name} returned a {type(output).__name__}, not one tensor of scores or "
                "actions. Pass a function that calls it and returns the action."
            )
        return to_numpy(output).reshape(size, -1)

    def _is_one_hot(self) -> bool:
        space = self.observation_space
        return space.is_np_flattenable and spaces.flatdim(space) == self._width


class _FirstWeight:
    """Tells a module's device and dtype. Its place is kept, since a move may replace the tensor."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._find()

    def get(self) -> torch.Tensor:
        if self._place is not None:
            path, table, name = self._place
            owner: Any = self._module
            with suppress(KeyError, AttributeError):  # The layer was taken out.
                for step in path:
                    owner = owner._modules[step]  # noqa: SLF001 (getattr takes ten times as long)
                if isinstance(tensor := getattr(owner, table)[name], torch.Tensor):
                    return tensor
            self._find()
        return self._found

    def _find(self) -> None:
        module = self._module
        self._place: tuple[list[str], str, str] | None = None
        tables = {"_parameters": module.named_parameters(), "_buffers": module.named_buffers()}
        for table, tensors in tables.items():
            for key, tensor in tensors:
                if tensor.is_floating_point():
                    *path, name = key.split(".")
                    self._place = (path, table, name)
                    self._found: torch.Tensor = tensor
                    return
        floats = (tensor for tensor in _constants(module) if tensor.is_floating_point())
        self._found = next((tensor for tensor in floats if tensor.ndim), torch.empty(0))


def _constants(module: object) -> list[torch.Tensor]:
    """A frozen module's weights are constants of its graph."""
    if not isinstance(module, torch.jit.ScriptModule):
        return []
    graph: Any = module.graph
    values = (node.output().toIValue() for node in graph.findAllNodes("prim::Constant"))
    return [value for value in values if isinstance(value, torch.Tensor)]


def _uncompiled(module: nn.Module) -> nn.Module:
    return getattr(module, "_orig_mod", module)


def _has_forward(module: nn.Module) -> bool:
    forward = getattr(module, "forward", None)
    missing = forward is None or getattr(forward, "__func__", None) is nn.Module.forward
    return not missing or type(module).__call__ is not nn.Module.__call__


def _is_graph(module: nn.Module) -> bool:
    return (
        isinstance(module, torch.jit.ScriptModule | torch.fx.GraphModule)
        or getattr(module, "_compiled_call_impl", None) is not None  # module.compile()
        or _uncompiled(module) is not module
        or hasattr(getattr(module, "forward", None), "_torchdynamo_orig_callable")
    )


def _fixed_size(module: object) -> int | None:
    """The batch size of the example that a module was exported or traced with."""
    sizes: Any = None
    if isinstance(module, torch.fx.GraphModule):
        inputs = module.graph.find_nodes(op="placeholder")
        sizes = getattr(inputs[0].meta.get("val"), "shape", None) if inputs else None
    elif isinstance(module, torch.jit.ScriptModule):
        kinds = [value.type() for value in module.graph.inputs()][1:]
        sizes = kinds[0].sizes() if kinds and isinstance(kinds[0], torch.TensorType) else None
    # A dynamic size is a symbol, and an example of one dimension may have been no batch at all.
    return sizes[0] if sizes and len(sizes) > 1 and isinstance(sizes[0], int) else None


def _first_width(module: Any) -> int | None:
    while _is_a(module, nn.Sequential) and (layers := list(module.children())):
        module = _uncompiled(layers[0])
    if type(module) is nn.Linear:
        return module.in_features
    if isinstance(module, torch.fx.GraphModule):
        return _exported_width(module)
    if _is_a(module, nn.Linear) and hasattr(module, "weight"):
        return int(module.weight.shape[1])
    if isinstance(module, torch.jit.ScriptModule) and _is_a(module, nn.Linear, nn.Sequential):
        given = list(module.graph.inputs())[-1]
        for node in (use.user for use in given.uses() if use.user.kind() == "aten::linear"):
            weight: Any = node.inputsAt(1).toIValue()
            if weight is not None:
                return int(weight.shape[1])
    return None


def _exported_width(module: Any) -> int | None:
    for given in module.graph.find_nodes(op="placeholder")[:1]:
        for node in given.users:
            stack = [str(kind) for _, kind in node.meta.get("nn_module_stack", {}).values()]
            outer = {"torch.nn.modules.container.Sequential"}.issuperset(stack[:-1])
            if outer and stack[-1:] == ["torch.nn.modules.linear.Linear"]:
                return int(given.meta["val"].shape[-1])
    return None


def _is_a(module: object, *kinds: type) -> bool:
    """Exactly one of these, or scripted or traced from one."""
    if isinstance(module, torch.jit.ScriptModule):
        return any(module.original_name == kind.__name__ for kind in kinds)
    return type(module) in kinds


def _take(inputs: Any, rows: torch.Tensor) -> Any:
    if isinstance(inputs, dict):
        return {key: _take(part, rows) for key, part in inputs.items()}
    return tuple(_take(part, rows) for part in inputs) if type(inputs) is tuple else inputs[rows]


def _tensors(given: Any, space: Any, like: torch.Tensor, *, batched: bool) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _tensors(given[key], space[key], like, batched=batched) for key in space}
    if isinstance(space, spaces.Tuple):
        pairs = zip(given, space.spaces, strict=True)
        return tuple(_tensors(part, own, like, batched=batched) for part, own in pairs)
    if not isinstance(given, torch.Tensor):
        # A copy, since torch refuses the negative strides of a flipped image.
        given = torch.from_numpy(np.array(given, order="C"))
    tensor = given.to(like.device, torch.int64 if _is_discrete(space) else like.dtype)
    return tensor if batched else tensor.unsqueeze(0)


def _row(inputs: Any, space: Any, like: torch.Tensor, *, one_hot: bool) -> torch.Tensor:
    """In the order of ``gymnasium.spaces.flatten``."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return torch.cat([_row(inputs[k], space[k], like, one_hot=one_hot) for k in keys], dim=1)
    row: torch.Tensor = inputs.reshape(len(inputs), -1)
    if one_hot and _is_discrete(space):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        columns = zip(row.T, np.ravel(space.start).tolist(), sizes, strict=True)
        row = torch.cat([nn.functional.one_hot(x - start, n) for x, start, n in columns], dim=1)
    return row.to(like.dtype)


def _is_discrete(space: object) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
