"""Which column of a table is its x, and what that counts. Names suggest, and values decide."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.readers import column_names as names
from nbviz.readers.clocks import continued, filled_forward
from nbviz.storage.cells import Columns

WANDB_STEPS = "wandb steps"
"""wandb counts its ``log`` calls, unless the script passes a step."""
_OFTEN_LENGTHS = ("steps", "timesteps", "num_steps", "n_steps", "frames", "num_frames")
_FEW_ROWS, _LISTED = 5, 30


class Axis(NamedTuple):
    values: Floats
    label: str
    doubt: str | None = None
    """Ends the sentence that begins with the table's name."""
    length: str | None = None
    """The column that holds each episode's length."""
    row_is: str | None = None
    """"episode" where the table has one row for each, and "step" where it has one for each step."""


def choose_axis(columns: Columns) -> Axis:
    counts = {name: values for name in names.every(columns, names.COUNTS)
              if len(_known(values := _exact(columns[name])))}  # fmt: skip
    episode = names.pick(counts, names.EPISODES)
    numbers = counts[episode] if episode else None
    each = "episode" if numbers is not None and _is_consecutive(numbers) else None
    step = names.pick(counts, names.TOOL_STEPS)
    if step and not (each and _falls_often(counts[step])):  # A script may call a length so too.
        return Axis(filled_forward(counts[step]), "steps")
    steps = names.every(counts, (*names.TOOL_STEPS, *names.STEPS, *names.OTHER_COUNTS["frames"]))
    if numbers is not None and any(_restarts_with(counts[name], numbers) for name in steps):
        return _rows(columns, "has a row for each step of an episode")._replace(row_is="step")
    rising = [name for name in steps if _accumulates(name, counts[name], numbers, columns)]
    others = [name for name in steps if name not in rising]
    length = names.pick(columns, names.LENGTHS)
    if length is None and numbers is not None:
        length = next((name for name in others if _could_be_lengths(counts[name])), None)
    if rising and numbers is not None and _may_be_lengths(rising[0], counts[rising[0]], numbers):
        doubt = f"has a column {rising[0]!r} that may be a running count or each episode's length"
        return Axis(
            filled_forward(numbers), "episodes", _doubt(doubt, episode, columns), None, each
        )
    if rising:
        if numbers is not None and _goes_step_by_step(counts[rising[0]], numbers):
            each = "step"
        return _of_steps(rising, counts, columns)._replace(length=length, row_is=each)
    if (
        each
        and length
        and _could_be_lengths(columns[length])
        and not np.isnan(columns[length]).any()
    ):
        return Axis(np.cumsum(columns[length]), "steps", None, length, each)
    kinds = {**names.OTHER_COUNTS, "episodes": names.EPISODES, WANDB_STEPS: (names.WANDB_STEP,)}
    found = [(name, label) for label, wanted in kinds.items()
             for name in names.every(counts, wanted) if name not in others]  # fmt: skip
    if found:  # One that moves on at every row tells the rows apart.
        name, label = min(found, key=lambda one: not (np.diff(_known(counts[one[0]])) > 0).all())
        return Axis(filled_forward(counts[name]), label, None, length, each)
    if others:
        return _rows(columns, f"has a column {others[0]!r}, but that does not count up")
    first = next(iter(columns.values()), np.empty(0))
    if len(columns) > 1 and len(first) > 1 and (np.diff(first) > 0).all():
        return _rows(columns, "has no column with a name such as step or episode")
    return _rows(columns)._replace(length=length)


def times(columns: Columns) -> Floats:
    """Seconds since the start, or NaN."""
    usable = (name for name in names.every(columns, names.TIMES) if _is_clock(columns[name]))
    if (name := next(usable, None)) is None:
        return np.full(row_count(columns), np.nan)
    time = _exact(columns[name])
    known = ~np.isnan(time)
    first = time[known][0]
    time[known] = continued(time[known] - (first if first > 1e9 else 0))  # 1e9 is a Unix time.
    return filled_forward(time)


def row_count(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def _of_steps(rising: list[str], counts: Columns, columns: Columns) -> Axis:
    best = rising[0]
    frames = names.every(rising, names.OTHER_COUNTS["frames"])
    rivals = [
        name
        for name in rising[1:]
        if name not in frames and not np.array_equal(counts[name], counts[best], equal_nan=True)
    ]
    doubt = f"has both {best!r} and {rivals[0]!r}, which differ" if rivals else None
    label = "frames" if best in frames else "steps"
    return Axis(filled_forward(counts[best]), label, doubt and _doubt(doubt, best, columns))


def _rows(columns: Columns, cause: str | None = None) -> Axis:
    doubt = cause and _doubt(cause, None, columns)
    return Axis(np.arange(1.0, row_count(columns) + 1), "rows", doubt)


def _doubt(cause: str, used: str | None, columns: Columns) -> str:
    listed = ", ".join(map(repr, list(columns)[:_LISTED])) + ", ..." * (len(columns) > _LISTED)
    x = "the row number" if used is None else repr(used)
    return f"{cause}, so its x is {x}. To choose, pass x= one of its columns: {listed}."


def _accumulates(name: str, values: Floats, episodes: Floats | None, columns: Columns) -> bool:
    """Whether a column is a running count. It may start again, where a log was appended to."""
    change = np.diff(_known(values))
    if episodes is not None and len(with_episode := _changes(values, episodes)[0]):
        onward = with_episode[_changes(values, episodes)[1] > 0]
        if len(onward):
            scores = (columns[score] for score in names.returns(columns))
            is_score = any(np.array_equal(abs(score), values) for score in scores)
            mostly = np.mean(onward < 0) <= 0.02 and np.mean(onward > 0) >= 0.5
            return bool(mostly and not (is_score and names.pick([name], _OFTEN_LENGTHS)))
    if not names.pick([name], _OFTEN_LENGTHS) or len(change) < 2:
        return not _falls_often(values)
    return bool(change.any() and np.count_nonzero(change < 0) <= max(1, len(change) / 10))


def _falls_often(values: Floats) -> bool:
    """As lengths do, and as no log that was started again does."""
    change = np.diff(_known(values))
    falls = np.count_nonzero(change < 0)
    return bool(max(_FEW_ROWS, len(change) / 4) < falls < len(change))


def _may_be_lengths(name: str, values: Floats, episodes: Floats) -> bool:
    """Lengths can rise too. A running count would not begin far above all that it adds later."""
    change, passed = _changes(values, episodes)
    if not names.pick([name], _OFTEN_LENGTHS) or not (passed > 0).any():
        return False
    if (change[passed > 0] == 0).any():  # An episode of no steps, or two envs that ended together.
        return True
    most = (change[passed > 0] / passed[passed > 0]).max()
    first = _known(values)[0] / max(_known(episodes)[0], 1)
    return bool(first > (1 if len(change) < _FEW_ROWS else 3) * most)


def _restarts_with(values: Floats, episodes: Floats) -> bool:
    change, passed = _changes(values, episodes)
    within, between = change[passed == 0], change[passed > 0]
    return bool(len(within) > len(between) > 0 and (within > 0).all() and (between < 0).any())


def _goes_step_by_step(values: Floats, episodes: Floats) -> bool:
    change, passed = _changes(values, episodes)
    return bool(len(change) and (change == 1).all() and np.mean(passed == 0) > 2 / 3)


def _changes(values: Floats, episodes: Floats) -> tuple[Floats, Floats]:
    both = ~np.isnan(values + episodes)
    return np.diff(values[both]), np.diff(episodes[both])


def _is_consecutive(episodes: Floats) -> bool:
    return bool(episodes[0] in (0, 1) and (np.diff(episodes) == 1).all())


def _could_be_lengths(values: Floats) -> bool:
    known = _known(_exact(values))
    return bool(len(known) and (known >= 0).all() and (known == np.floor(known)).all())


def _is_clock(values: Floats) -> bool:
    """Not a column of each episode's duration."""
    known = _known(_exact(values))
    return bool(len(known) and np.count_nonzero(np.diff(known) < 0) <= max(2, len(known) / 4))


def _exact(values: Floats) -> Floats:
    """A copy in which numbers past exact counting are NaN."""
    return np.where(abs(values) < 2**53, values, np.nan)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
