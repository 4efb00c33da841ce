"""A run's settings as flat keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

Settings: TypeAlias = dict[str, object]

ENV_KEYS = ("env", "env_id", "env_name", "env.id", "env.name", "environment", "task", "game")
ALGORITHM_KEYS = ("algorithm", "algo", "agent", "method")


def with_dotted_keys(config: Mapping[str, object]) -> Settings:
    """A nested setting can be named as a whole, or by its parts.

    >>> with_dotted_keys({"model": {"size": 64}})
    {'model': {'size': 64}, 'model.size': 64}
    """
    flat: Settings = {}
    for key, value in config.items():
        nested = with_dotted_keys(value) if isinstance(value, dict) else {}
        flat |= {str(key): value} | {f"{key}.{part}": v for part, v in nested.items()}
    return flat
