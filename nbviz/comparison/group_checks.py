"""What a group's runs must have in common for their average to mean something."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbviz.comparison.points import Points
from nbviz.comparison.sources import Member
from nbviz.comparison.table_inputs import POINTS
from nbviz.core.envinfo import tell_apart
from nbviz.core.text import plural
from nbviz.readers.column_names import ALGORITHMS, ENVS, every

_LISTED = 6


def different_envs(members: Sequence[Member]) -> tuple[str, Counter[str]] | None:
    """The setting that tells the runs' envs apart, and the runs of each. Unknown envs pass."""
    if len(members) < 2:
        return None
    settings = [member.settings() for member in members]
    for key in sorted(ENVS, key=lambda key: key not in members[0].given):  # The user's word.
        names = (one[key] for one in settings if isinstance(one.get(key), str))
        # An id may begin with a module to import, which is no part of the env's name.
        if len(envs := Counter(str(name).rpartition(":")[2] for name in names)) > 1:
            return key, envs
    infos = [member.data.env_info for member in members if member.data]
    envs = Counter(tell_apart([info for info in infos if info and info.id]))
    return ("", envs) if len(envs) > 1 else None


def mixed_methods_warning(label: str, members: Sequence[Member]) -> str | None:
    settings = [member.settings() for member in members]
    for key in every({key for one in settings for key in one}, ALGORITHMS):
        values = dict.fromkeys(str(one[key]) for one in settings if isinstance(one.get(key), str))
        if len(values) > 1:
            return (
                f"The group {label!r} averages different values of {key!r}: "
                f"{', '.join(list(values)[:_LISTED])}. Pass by={key!r} to keep them apart."
            )
    return None


def repeated_seed_warning(label: str, members: Sequence[Member]) -> str | None:
    """For other tools' logs that name no env, such as a folder with a file for each task."""
    first: dict[str, Member] = {}
    for member in members:
        if not (member.path and member.data) or member.status or "env" in member.settings():
            continue
        config = {k: v for k, v in member.data.config.items() if k != "exp_name"}
        if "seed" in config and (twin := first.setdefault(repr(config), member)) is not member:
            return (
                f"The group {label!r} averages different envs, or counts a seed twice: "
                f"{twin.name} and {member.name} have the same seed and settings, and name no env. "
                "To keep tasks apart, write {task} in the path and pass panels='task'."
            )
    return None


def steps_as_run_warning(label: str, runs: Sequence[Points]) -> str | None:
    """For ``(steps, returns)``, as one would hand them to matplotlib."""
    if len(runs) != 2 or any(run.step_unit != POINTS or len(run.value) < 5 for run in runs):
        return None
    first, second = ((np.diff(r.value) > 0).all() and (r.value % 1 == 0).all() for r in runs)
    if second or not first:
        return None
    return (
        f"The group {label!r} averages different things, if its first array holds steps: each "
        "array is one run. Pass pandas.Series(returns, index=steps)."
    )


def mixed_envs_warning(label: str, key: str, envs: Counter[str]) -> str:
    names = [f"{name} ({plural(runs, 'run')})" for name, runs in list(envs.items())[:_LISTED]]
    more = f" and {len(envs) - _LISTED:,} more" if len(envs) > _LISTED else ""
    fix = f"Pass panels={key!r} to keep them apart." if key else "Give each a group of its own."
    return f"The group {label!r} averages different envs: {', '.join(names)}{more}. {fix}"
