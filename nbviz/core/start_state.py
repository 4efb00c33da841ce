"""The state that an env was in when a training reset it, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Place: TypeAlias = tuple[str | int, ...]
"""The name of one of an env's layers, and then the attributes and keys that lead to a value."""


@dataclass(eq=False)
class StartState:
    """What an episode's reset depended on, besides its seed and options.

    Attributes:
        values: Numbers, and small arrays and containers of them.
        generators: The state of each random generator.
        emulator: That of the env's own library, such as Atari's console.
        observation: Where the state is from after the reset, the observation that it gave.
        ending: The values of the user's own code that the episode changed, as it left them. They
            tell another episode from this one where its observations hide the difference.
    """

    values: dict[Place, Any] = field(default_factory=dict)
    generators: dict[Place, Any] = field(default_factory=dict)
    emulator: NDArray[np.uint8] | None = None
    observation: NDArray[Any] | None = None
    ending: dict[Place, Any] = field(default_factory=dict)
