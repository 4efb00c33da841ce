"""Keeping the settings that the user asked for, where an agent's own ``load`` undoes them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from nbviz.core.config import Config, flattened
from nbviz.policies.isolation import parts_of
from nbviz.policies.settings import argument_names


@contextmanager
def keeping_settings(agent: object, earlier: Config) -> Iterator[None]:
    """Around a ``load``. It covers the constructor's arguments and torch's optimisers.

    A value that comes back just as the ``earlier`` config has it was not learned, as a decayed
    epsilon was.
    """
    attributes = getattr(agent, "__dict__", {})
    asked = {name: attributes[name] for name in argument_names(type(agent)) if name in attributes}
    options = [dict(group) for group in _parameter_groups(agent)]
    yield
    for name, value in asked.items():
        loaded = getattr(agent, name, None)
        if isinstance(loaded, Real | str) and loaded == earlier.get(name):
            setattr(agent, name, value)
    rates = [value for value in flattened(earlier).values() if isinstance(value, float) and value]
    for group, own in zip(_parameter_groups(agent), options, strict=False):
        _put_back(group, own, rates)
    for scheduler in _torch_parts(agent, "LRScheduler"):
        if hasattr(scheduler, "base_lrs"):
            scheduler.base_lrs = [group["initial_lr"] for group in scheduler.optimizer.param_groups]


def _put_back(group: dict[str, Any], own: dict[str, Any], earlier_rates: list[float]) -> None:
    """A scheduler goes on from where it was, at the scale of the rate that was asked for."""
    for name in own.keys() & group.keys() - {"params", "lr", "initial_lr"}:
        group[name] = own[name]
    if group.get("initial_lr") and "initial_lr" in own:
        group["lr"] = group["lr"] * (own["initial_lr"] / group["initial_lr"])
        group["initial_lr"] = own["initial_lr"]
    elif "initial_lr" not in group and group.get("lr") in earlier_rates:
        group["lr"] = own["lr"]


def _parameter_groups(agent: object) -> list[dict[str, Any]]:
    return [group for one in _torch_parts(agent, "Optimizer") for group in one.param_groups]


def _torch_parts(agent: object, name: str) -> list[Any]:
    if (module := sys.modules.get("torch.optim.lr_scheduler")) is None:  # It has both classes.
        return []
    return [part for part in parts_of(agent) if issubclass(type(part), getattr(module, name))]
