"""Episodes that a reset ended before the env did. They have no return, and are on no curve."""

from __future__ import annotations

from nbviz.core import checks
from nbviz.core.table import Table

_FEWEST_RESETS, _LEAST_SHARE = 3, 0.05


class AbandonedEpisodes:
    """Now and then one is usual. Many leave a curve of only the short episodes, so that warns."""

    def __init__(self, ended: Table) -> None:
        self._ended = ended
        self._count = 0
        self._resets = 0
        self._warned = False

    def add(self, count: int) -> None:
        """Those of one reset."""
        if not count:
            return
        self._count += count
        self._resets += 1
        total = self._count + len(self._ended)
        if self._warned or self._resets < _FEWEST_RESETS or self._count < total * _LEAST_SHARE:
            return
        self._warned = True
        checks.warn(
            f"So far {self._count:,} of {total:,} episodes were reset before the env had ended "
            "them. They have no return and are left out, so the curve shows only the others. If "
            "your loop limits their length, have the watched env do that: "
            "gym.make(..., max_episode_steps=n), or a TimeLimit inside run.watch."
        )
