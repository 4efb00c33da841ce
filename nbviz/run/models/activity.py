"""The share of each hidden layer's units that are dormant (Sokar et al., 2023).

A layer's activations are read where the next linear or convolutional layer takes them in, so any
activation function will do, as a module or as a plain call.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode

from nbviz.run.models.layers import Layers

_DORMANT = 0.025
"""A unit's mean absolute activation, as a share of its layer's."""
_FEWEST_ROWS, _ENOUGH_ROWS = 16, 64
_MOST_CALLS, _MOST_HOPS = 1_000, 12
_CONVOLUTIONS = (torch.conv1d, torch.conv2d, torch.conv3d)


class _Output(NamedTuple):
    layer: str
    shape: torch.Size
    axis: int
    """That of its units."""


class ActivityProbe(TorchFunctionMode):
    """Between ``open`` and ``close``, it reads the forward passes that are to be trained on.

    Its hooks are torch's global ones, so a module that is copied or saved meanwhile holds none.

    Attributes:
        seconds: The time that it has taken.
    """

    def __init__(self, module: nn.Module, layers: Layers) -> None:
        super().__init__()
        self._names = {id(one): name for name, parts in layers.items() for one in parts}
        # Compiled code cannot be read, and torch warns of global hooks whenever it runs.
        eager = (part for path, part in module.named_modules() if "_orig_mod" not in path)
        self._owners = {id(part) for part in eager if _owns_a_matrix(part)}
        self._hooks: list[Any] = []
        self._inside: nn.Module | None = None
        self._outputs: dict[Any, _Output] = {}
        self._sums: dict[str, tuple[torch.Tensor, int]] = {}
        self._thread = self._calls = 0
        self.seconds = 0.0

    def open(self) -> None:
        if not self._hooks and self._owners:
            self._thread, self._calls, self._sums = threading.get_ident(), 0, {}
            self._hooks = [
                register_module_forward_pre_hook(self._before),
                register_module_forward_hook(self._after, always_call=True),
            ]

    def close(self) -> None:
        self._leave()
        while self._hooks:
            self._hooks.pop().remove()
        self._outputs.clear()

    def take(self, layer: str) -> float | None:
        """The layer's share, if enough inputs have gone through it since it was last taken."""
        sums, rows = self._sums.get(layer, (None, 0))
        if sums is None or rows < _FEWEST_ROWS:
            return None
        del self._sums[layer]
        mean = float(sums.mean())
        return float((sums <= _DORMANT * mean).float().mean()) if math.isfinite(mean) else math.nan

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        is_layer = func is nn.functional.linear or func in _CONVOLUTIONS
        if is_layer and len(args) > 1 and (layer := self._names.get(id(args[1]))):
            began = perf_counter()
            try:
                self._read(args[0])
                if result.grad_fn is not None:
                    axis = result.ndim - (args[1].ndim - 1)
                    self._outputs[result.grad_fn] = _Output(layer, result.shape, axis)
            except (RuntimeError, TypeError, IndexError):  # As for a sparse or a nested tensor.
                self._sums.clear()
            self.seconds += perf_counter() - began
        return result

    def _before(self, module: nn.Module, _: object) -> None:
        if torch.compiler.is_compiling() or not torch.is_grad_enabled():
            return
        ours = id(module) in self._owners and threading.get_ident() == self._thread
        if ours and self._inside is None and self._calls < _MOST_CALLS:
            self._inside, self._calls = module, self._calls + 1
            self.__enter__()  # type: ignore[no-untyped-call]

    def _after(self, module: nn.Module, *_: object) -> None:
        if not torch.compiler.is_compiling() and module is self._inside:
            self._leave()

    def _leave(self) -> None:
        if self._inside is not None and threading.get_ident() == self._thread:
            self._inside = None
            self.__exit__(None, None, None)  # type: ignore[no-untyped-call]

    def _read(self, inputs: torch.Tensor) -> None:
        if (source := self._source(inputs)) is None:
            return
        sums, rows = self._sums.get(source.layer, (0, 0))
        units, axis = source.shape[source.axis], source.axis
        if inputs.ndim != len(source.shape):  # Flattened, perhaps after pooling.
            is_map = source.axis == 1 and inputs.ndim == 2 and len(inputs) == source.shape[0]
            if not is_map or inputs.shape[1] % units:
                return
            inputs = inputs.detach().reshape(len(inputs), units, -1)
        if rows < _ENOUGH_ROWS and inputs.shape[axis] == units:
            sizes = inputs.detach().movedim(axis, -1).reshape(-1, units).abs()
            self._sums[source.layer] = sums + sizes.sum(0, dtype=torch.float32), rows + len(sizes)

    def _source(self, inputs: torch.Tensor) -> _Output | None:
        """The layer whose output became ``inputs``, with no other layer's mixed in."""
        node: Any = inputs.grad_fn
        for _ in range(_MOST_HOPS):
            if node is None or node in self._outputs:
                return self._outputs.get(node)
            earlier = [one for one, _ in node.next_functions if one and one.next_functions]
            if len(earlier) != 1:
                return None
            node = earlier[0]
        return None


def _owns_a_matrix(module: nn.Module) -> bool:
    lazy = nn.parameter.UninitializedParameter
    return any(isinstance(one, lazy) or one.ndim > 1 for one in module.parameters(recurse=False))
