"""Logs that are consecutive parts of one training, as a job that was restarted leaves them."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from nbviz.comparison.points import Points
from nbviz.readers.column_names import ENVS


def join_parts(runs: list[Points], axis: str, problems: list[str]) -> list[Points]:
    """Each run that takes up where another ends is appended to it."""
    late = [run for run in runs if _starts_late(run)]
    if not late or len(runs) < 2:
        return runs
    chains = [[run] for run in runs if not _starts_late(run)]
    for run in sorted(late, key=lambda run: run.step[0]):
        before = [chain for chain in chains if _continues(chain[-1], run)]
        likeness = [_likeness(chain[-1], run) for chain in before]
        if before and likeness.count(max(likeness)) == 1:
            before[likeness.index(max(likeness))].append(run)
            continue
        if before or all(other is run or _are_apart(other, run) for other in runs):
            problems.append(
                f"{run.member.title} begins at step {run.step[0]:,.0f}, after others end, so it "
                "may continue one of them. It counts as a run of its own. Parts are joined if none "
                "is missing, and their names tell which belong together, as seed1/part2 does."
            )
        chains.append([run])
    for chain in chains:
        if len(chain) > 1:
            names = ", ".join(part.member.name or "a run" for part in chain)
            problems.append(f"These continue one another's steps, and count as one run: {names}.")
    return [_joined(chain, axis) for chain in chains]


def _starts_late(run: Points) -> bool:
    """Later than its first point would come if it had begun at 0."""
    if len(run.step) < 2:
        return False
    gaps = np.diff(run.step[:12])
    return bool(gaps.max() > 0 and run.step[0] > 2.5 * gaps.max())


def _continues(earlier: Points, later: Points) -> bool:
    """It may repeat some steps, from a checkpoint, but no more than half of the earlier part."""
    first, last = earlier.step[0], earlier.step[-1]
    if len(earlier.step) < 2 or later.step[0] <= (first + last) / 2 or later.step[-1] <= last:
        return False
    if later.step[0] - last > max((last - first) / 2, 3 * (last - earlier.step[-2])):
        return False
    # A seed whose first episode happens to be long runs beside the other for most of its way.
    if last - later.step[0] > (later.step[-1] - later.step[0]) / 2:
        return False
    one = earlier.member.settings()
    other = later.member.settings()
    keys = one.keys() & other.keys() & {"seed", *ENVS}
    return earlier.unit == later.unit and all(one[key] == other[key] for key in keys)


def _are_apart(one: Points, other: Points) -> bool:
    return bool(one.step[-1] < other.step[0] or other.step[-1] < one.step[0])


def _likeness(one: Points, other: Points) -> int:
    words = (re.findall(r"\d+|[^\W\d]+", run.member.name) for run in (one, other))
    return sum(a == b for a, b in zip(*words, strict=False))


def _joined(chain: list[Points], axis: str) -> Points:
    whole = chain[0]
    for part in chain[1:]:
        kept = whole.step < part.step[0]
        # A clock or a count of episodes starts again with each process.
        restarts = axis in ("time", "episodes") and part.x[0] < whole.x[kept][-1]
        whole = replace(
            part,
            step=np.r_[whole.step[kept], part.step],
            x=np.r_[whole.x[kept], part.x + restarts * whole.x[kept][-1]],
            value=np.r_[whole.value[kept], part.value],
        )
    return whole
