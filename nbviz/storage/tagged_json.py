"""Actions and the options of ``reset`` as JSON, from which they come back with their types."""

from __future__ import annotations

from collections import deque
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.core.numbers import to_numpy

_KINDS = "biufUM"


def encode(value: Any) -> object:
    """Raises ``TypeError`` for what only a pickle could hold.

    >>> decode(encode({"days": range(3), "from": date(2020, 1, 31), "mix": [0.5, (1, "a")]}))
    {'days': range(0, 3), 'from': datetime.date(2020, 1, 31), 'mix': [0.5, (1, 'a')]}
    """
    if value is None or type(value) in (int, float, bool, str):
        return value
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": list(map(encode, value))}
    if isinstance(value, set):
        return {"set": list(map(encode, value))}
    if isinstance(value, deque):
        return {"deque": list(map(encode, value)), "maxlen": value.maxlen}
    if isinstance(value, range | slice):
        return {type(value).__name__: list(map(encode, (value.start, value.stop, value.step)))}
    if isinstance(value, date) and type(value).__name__ in ("date", "datetime", "Timestamp"):
        return {type(value).__name__: value.isoformat()}
    if isinstance(value, Path):
        return {"path": str(value)}
    array = to_numpy(value)
    if array.dtype.kind not in _KINDS or hasattr(value, "iloc"):  # A table would lose its labels.
        raise TypeError(f"a {type(value).__name__} is not plain numbers, text or dates")
    items = array.astype(str) if array.dtype.kind == "M" else array
    return {"array": items.tolist(), "dtype": array.dtype.str}


def decode(stored: Any) -> Any:
    match stored:
        case {"dict": items}:
            return {decode(key): decode(part) for key, part in items}
        case {"tuple": parts}:
            return tuple(map(decode, parts))
        case {"list": parts}:
            return list(map(decode, parts))
        case {"set": parts}:
            return set(map(decode, parts))
        case {"deque": parts, "maxlen": most}:
            return deque(map(decode, parts), most)
        case {"range": parts}:
            return range(*parts)
        case {"slice": parts}:
            return slice(*map(decode, parts))
        case {"date": text}:
            return date.fromisoformat(text)
        case {"datetime": text}:
            return datetime.fromisoformat(text)
        case {"Timestamp": text}:
            import pandas as pd

            return pd.Timestamp(text)
        case {"path": text}:
            return Path(text)
        case {"array": items, "dtype": name}:
            dtype = np.dtype(name)
            return np.array(items, dtype=dtype if dtype.kind in "biufM" else str)[()]
        case dict():
            raise ValueError(f"a stored value has the unknown keys {list(stored)}")
    return stored
