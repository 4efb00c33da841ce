"""Telling whether a policy's torch weights have changed."""

from __future__ import annotations

import zlib

from nbviz.adapters.isolation import is_module, stateful
from nbviz.core.numbers import to_numpy


def weights_checksum(policy: object) -> int:
    modules = filter(is_module, stateful(policy))
    tensors = {id(one): one for module in modules for one in module.parameters()}
    total = 0
    for tensor in tensors.values():
        if type(tensor).__name__ != "UninitializedParameter":
            total = zlib.crc32(to_numpy(tensor).tobytes(), total)
    return total
