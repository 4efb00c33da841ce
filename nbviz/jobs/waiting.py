"""Waiting for a folder to change."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from nbviz.core import checks

PATIENCE = 60.0
"""Seconds that a request waits to be heeded."""
_INTERVAL = 0.1


def wait_until(is_done: Callable[[], bool], timeout: float | None) -> bool:
    """Says whether it was done in time."""
    seconds = math.inf if timeout is None else timeout and checks.positive("timeout", timeout)
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_INTERVAL)
    return True
