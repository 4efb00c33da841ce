"""A module's parameters, grouped by layer."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

from torch import nn

Layers: TypeAlias = dict[str, list[nn.Parameter]]

_PART = re.compile(r"(?:(\w+)_)?(?:weight|bias)(?:_[a-z_]*[a-z])?(\d*)(?:_reverse)?")


def layers_of(module: Any, prefix: str | None) -> Layers:
    """A layer is a submodule's weights and biases of one number, or any other parameter.

    >>> list(layers_of(nn.Sequential(nn.Linear(2, 2), nn.LSTM(2, 2, 2)), "actor"))
    ['actor.0', 'actor.1.0', 'actor.1.1']
    >>> list(layers_of(nn.MultiheadAttention(2, 1), None))
    ['in_proj', 'out_proj']
    """
    layers: Layers = {}
    for path, parameter in module.named_parameters():
        *owners, own = (part for part in path.split(".") if part != "_orig_mod")
        if part := _PART.fullmatch(own):
            own = (part[1] or "") + part[2]
        name = ".".join(filter(None, [prefix, *owners, own])) or type(module).__name__
        layers.setdefault(str(name), []).append(parameter)
    return layers
