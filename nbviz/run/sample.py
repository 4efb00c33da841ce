"""What is kept of an episode's actions or observations, however long it goes on."""

from __future__ import annotations

import random
from collections.abc import Sequence

MOST = 20_000


class Sample(list[object]):
    """Append to it, and ``thin`` it at least every ``MOST`` items.

    The sample is random, since every n-th item would misread actions that take turns.
    """

    _share = 1.0
    _settled = 0

    def thin(self) -> None:
        chance = random.Random(len(self)).random
        self[self._settled :] = [item for item in self[self._settled :] if chance() < self._share]
        while len(self) > MOST:
            self[:] = [item for item in self if chance() < 0.5]
            self._share /= 2
        self._settled = len(self)

    def even(self) -> Sequence[object]:
        """With each item as likely to be in it as any other."""
        if self._share < 1:
            self.thin()
        return self

    def whole(self) -> Sequence[object]:
        """All the items, or none."""
        return self if self._share == 1 else ()
