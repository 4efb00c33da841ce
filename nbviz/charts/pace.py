"""How much of a flood of assets a live view is sent, and when it gets one again."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from time import monotonic

from nbviz.charts.encoding import Asset

_RATE, _BURST = 15_000, 500_000
"""Characters a second, and how many may be saved up."""
_REPEAT_RATE = 4_000
_REPEAT_AGE = 10.0
"""Seconds after which an asset may be repeated."""


class Pace:
    """A busy kernel cannot hear that a page was reloaded, so what was sent is slowly repeated."""

    def __init__(self) -> None:
        self._sent: dict[Hashable, float] = {}
        self._new = _Allowance(_RATE, _BURST)
        self._repeats = _Allowance(_REPEAT_RATE, _REPEAT_RATE * _REPEAT_AGE)

    def note_sent(self, assets: Iterable[Asset]) -> None:
        self._sent |= {asset.key: monotonic() for asset in assets}

    def due(self, assets: Sequence[Asset]) -> list[Asset]:
        """Those to send now, of these that come in the order of their need."""
        now = monotonic()
        sent = {asset.key: self._sent[asset.key] for asset in assets if asset.key in self._sent}
        due = [one for one in assets if one.key not in sent and self._new.pays(one.size, now)]
        old = [one for one in assets if now - sent.get(one.key, now) >= _REPEAT_AGE]
        old.sort(key=lambda asset: sent[asset.key])
        due += [asset for asset in old if self._repeats.pays(asset.size, now)]
        self._sent = sent
        self.note_sent(due)
        return due


class _Allowance:
    def __init__(self, rate: float, most: float) -> None:
        self._rate = rate
        self._most = most
        self._spent_until = -math.inf

    def pays(self, size: int, now: float) -> bool:
        """Any size may run up a debt, or only short texts would be sent."""
        if self._spent_until > now:
            return False
        start = max(self._spent_until, now - self._most / self._rate)
        self._spent_until = start + size / self._rate
        return True
