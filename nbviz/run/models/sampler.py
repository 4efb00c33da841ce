"""Measuring some of the optimiser steps that change a module."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from nbviz.core import checks
from nbviz.core.names import MODEL_METRICS
from nbviz.run.models.activity import ActivityProbe
from nbviz.run.models.layers import Layers

_SHARE = 1 / 200
"""Of the time, for the measurements themselves."""
_OF_THE_RUN = 1 / 200
"""The least pause: a run that is ten times as long gets only about 460 more samples."""
_GRADIENT, _UPDATE, _DORMANT = MODEL_METRICS


@dataclass
class _Updates:
    """Of one optimiser. ``before`` holds the weights while a step is being measured."""

    count: int = 0
    due: float = 0.0
    is_sampled: bool = True
    before: dict[str, list[tuple[torch.Tensor, torch.Tensor]]] = field(default_factory=dict)
    gradients: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


class UpdateSampler:
    """Measures each optimiser's steps 1, 2, 4, 8 and so on, and others as the time allows.

    It only reads, and a failure ends the measuring, never the training.
    """

    def __init__(
        self, module: Any, layers: Layers, note: Callable[[Mapping[str, float]], None]
    ) -> None:
        self.layers, self._note, self.samples = layers, note, 0
        self._began = perf_counter()
        self._updates: WeakKeyDictionary[Optimizer, _Updates] = WeakKeyDictionary()
        self._probe = ActivityProbe(module, layers)
        self._hooks = [
            register_optimizer_step_pre_hook(self._before),
            register_optimizer_step_post_hook(self._after),
        ]
        self._failed = False
        self._probe.open()

    def close(self) -> None:
        self._probe.close()
        while self._hooks:
            self._hooks.pop().remove()

    def _before(self, optimizer: Optimizer, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if self._failed or torch.compiler.is_compiling():
            return
        updates = self._updates.get(optimizer) or self._updates.setdefault(optimizer, _Updates())
        if updates.is_sampled:
            began = perf_counter()
            has_closure = any(map(callable, [*args[1:], *kwargs.values()]))
            self._guarded(self._remember, optimizer, updates, has_closure)
            updates.seconds = perf_counter() - began

    def _after(self, optimizer: Optimizer, *_: object) -> None:
        if self._failed or torch.compiler.is_compiling():
            return
        if (updates := self._updates.get(optimizer)) is None:
            return
        updates.count, now = updates.count + 1, perf_counter()
        if updates.is_sampled:
            self._guarded(self._measure, updates)
            cost = updates.seconds + self._probe.seconds + perf_counter() - now
            updates.due = now + max(cost / _SHARE, (now - self._began) * _OF_THE_RUN)
            self._probe.seconds, updates.is_sampled = 0.0, False
            if not any(other.is_sampled for other in self._updates.values()):
                self._probe.close()
        if not self._failed and (now >= updates.due or updates.count & (updates.count + 1) == 0):
            updates.is_sampled = True
            self._probe.open()

    def _remember(self, optimizer: Optimizer, updates: _Updates, has_closure: bool) -> None:
        held = {id(one) for group in optimizer.param_groups for one in group["params"]}
        updates.before = {
            name: [(one, one.detach().clone()) for one in parts if id(one) in held]
            for name, parts in self.layers.items()
            if any(id(one) in held and one.requires_grad for one in parts)
        }
        # A closure makes the gradients inside the step. Without one, the step may change them.
        updates.gradients = {} if has_closure else _gradients(updates)

    def _measure(self, updates: _Updates) -> None:
        gradients, metrics = updates.gradients or _gradients(updates), {}
        for name, pairs in updates.before.items():
            size = _norm(old for _, old in pairs)
            metrics[_GRADIENT + name] = gradients[name]
            if size != 0:
                metrics[_UPDATE + name] = _norm(new.detach() - old for new, old in pairs) / size
            if (share := self._probe.take(name)) is not None:
                metrics[_DORMANT + name] = share
        updates.before = {}
        if metrics:
            self.samples += 1
            self._note(metrics)

    def _guarded(self, work: Callable[..., None], *arguments: object) -> None:
        """The hooks stay until the end, since torch is now looping over them."""
        try:
            work(*arguments)
        except Exception as error:
            self._failed, self.samples = True, self.samples or 1
            self._probe.close()
            checks.warn_failed("watch_model", error)


def _gradients(updates: _Updates) -> dict[str, float]:
    return {
        name: _norm(one.grad.detach() for one, _ in pairs if one.grad is not None)
        for name, pairs in updates.before.items()
    }


def _norm(tensors: Iterable[torch.Tensor]) -> float:
    dense = (one.coalesce().values() if one.is_sparse else one for one in tensors)
    wide = (one.float() if one.element_size() < 4 else one for one in dense)
    return math.hypot(*(float(torch.linalg.vector_norm(one)) for one in wide))
