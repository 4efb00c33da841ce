"""The types of arrays that nbviz passes around."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Of whatever dtype an env or a policy gave."""
Arrays: TypeAlias = dict[str, Array]
"""By name, as an ``.npz`` file has them."""
Floats: TypeAlias = NDArray[np.float64]
Pixels: TypeAlias = NDArray[np.uint8]
"""Shaped (height, width, channels)."""
