"""Whether an env draws from numpy's global generator, whose state is too slow to read in vain."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_KEY_BYTES = 624 * 4
"""A Mersenne Twister's state is its key, and then its position in that."""


class NumpyDraws:
    """Call ``before`` and ``after`` around the env's reset, and step the env through this."""

    def __init__(self, stepper: Any) -> None:
        self._stepper = stepper
        self._source = np.random.get_bit_generator()  # type: ignore[attr-defined]
        self._resets = 0
        self._seen = type(self._source) is not np.random.MT19937
        self._position = ctypes.c_int()
        if not self._seen:
            address = self._source.ctypes.state_address + _KEY_BYTES
            self._position = ctypes.c_int.from_address(address)
        self._before = 0

    @property
    def are_likely(self) -> bool:
        """Nothing is known at the first reset."""
        return self._seen or not self._resets

    def before(self) -> None:
        self._before = self._position.value

    def after(self) -> None:
        self._resets += 1
        self._seen |= self._position.value != self._before

    def step(self, action: object) -> Any:
        before = self._position.value
        result = self._stepper.step(action)
        self._seen |= self._position.value != before
        return result
