"""The state of numpy's global generator, which is too slow to read again while it stands still."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_STATE_BYTES = 625 * 4
"""A Mersenne Twister's state is its key, and then its position in that."""


class NumpyState:
    def __init__(self) -> None:
        self._memory: bytes | None = None
        self._state: Any = None

    def read(self) -> object:
        memory = _memory_of(np.random.get_bit_generator())  # type: ignore[attr-defined]
        # Normal numbers come in pairs, and handing out the second moves nothing in that memory.
        if memory is None or memory != self._memory or self._state["has_gauss"]:
            self._state = np.random.get_state(legacy=False)
            self._memory = memory
        return self._state


def _memory_of(source: np.random.BitGenerator) -> bytes | None:
    if type(source) is not np.random.MT19937:
        return None
    return ctypes.string_at(source.ctypes.state_address, _STATE_BYTES)
