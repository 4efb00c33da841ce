"""Where a grid world's walls, holes and goals are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.core.arrays import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class GridLayout:
    """Each mask has the grid's rows and columns. Row 0 is at the top.

    Attributes:
        holes: The bad places, in which the agent never acts.
        goals: The other places in which it never acts.
        rewards: Of entering each of those, where the map states them.
    """

    walls: Mask
    holes: Mask
    goals: Mask
    hole_name: str = "hole"
    rewards: Floats | None = None

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> GridLayout:
        nowhere = np.zeros(shape, dtype=bool)
        return cls(nowhere, nowhere, nowhere)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.walls.shape
        return rows, columns

    @property
    def free(self) -> Mask:
        """The cells in which the agent acts."""
        return ~(self.walls | self.holes | self.goals)


def layout_of(env: Any) -> GridLayout | None:
    """That of a ``teach.Grid``, FrozenLake or CliffWalking."""
    base = env.unwrapped
    if isinstance(own := getattr(base, "layout", None), GridLayout):
        return own
    kinds = {kind.__name__ for kind in type(base).__mro__ if "toy_text" in kind.__module__}
    if "FrozenLakeEnv" in kinds:
        return GridLayout(np.zeros(base.desc.shape, bool), base.desc == b"H", base.desc == b"G")
    if "CliffWalkingEnv" in kinds:
        goals = np.zeros(base.shape, bool)
        goals[-1, -1] = True
        cliff = base._cliff  # noqa: SLF001  It has no public form.
        return GridLayout(np.zeros(base.shape, bool), cliff, goals, "cliff")
    return None
