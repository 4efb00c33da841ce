"""The modules that a run watches. This file imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nbviz.core import checks
from nbviz.policies.isolation import is_module

if TYPE_CHECKING:
    from nbviz.run.models.sampler import UpdateSampler


class WatchedModels:
    def __init__(self, note: Callable[[Mapping[str, float]], None]) -> None:
        self._note = note
        self._samplers: dict[object, UpdateSampler] = {}

    def watch(self, given: object, name: str | None) -> None:
        checks.not_a_class("The module", given)
        places = (given, getattr(given, "network", None), getattr(given, "policy", None))
        module = next(filter(is_module, places), None)
        if module is None:
            raise TypeError(
                f"watch_model takes a torch module, or an agent with one, not {given!r:.60}. "
                "Call it once for each of several modules."
            )
        if module in self._samplers:
            return
        from nbviz.run.models.layers import layers_of
        from nbviz.run.models.sampler import UpdateSampler

        layers = layers_of(module, name)
        if not layers:
            raise ValueError(f"This {type(module).__name__} has no parameters to watch.")
        taken = {layer for sampler in self._samplers.values() for layer in sampler.layers}
        if taken & layers.keys():
            label = f"{name or type(module).__name__}_{len(self._samplers) + 1}"
            layers = layers_of(module, label)
        self._samplers[module] = UpdateSampler(module, layers, self._note)

    def close(self, *, finished: bool) -> None:
        samplers, self._samplers = self._samplers, {}
        for sampler in samplers.values():
            sampler.close()
        for module, sampler in samplers.items():
            if finished and not sampler.samples:
                checks.warn(
                    f"watch_model saw no optimiser update this {type(module).__name__}. If it was "
                    "meant to learn, check that a torch.optim optimiser holds its parameters, and "
                    "that loss.backward() and optimizer.step() are called."
                )
