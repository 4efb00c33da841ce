"""An off-policy model's replay buffer as plain arrays, which fit a buffer of any size or kind."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from nbviz.core import checks
from nbviz.core.arrays import Array, Arrays

MOST_BYTES = 2**30
_COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
_REBUILT = ("infos", "ep_start", "ep_length")
"""What HER's ``add`` fills in."""
_HELD = "held"
"""The count of the buffer's steps, those that were left out included."""


def contents(buffer: Any) -> Iterator[tuple[str, Array]]:
    """The newest steps, oldest first. Each array has a row for a step, and a column for an env."""
    if cause := _unknown_part(buffer):
        checks.warn(
            f"The {type(buffer).__name__} is not saved, since {cause}. A resumed training will "
            "refill it for learning_starts steps."
        )
        return
    if not buffer.size():
        return
    columns = _columns(buffer)
    shares = buffer.optimize_memory_usage  # A step's next observation is then in the next row.
    if shares:
        columns["next_observations"] = buffer.observations
    held = buffer.size() - int(shares and buffer.full)
    kept = min(held, MOST_BYTES // sum(column[0].nbytes for column in columns.values()))
    rows = np.arange(buffer.pos - kept, buffer.pos)
    yield _HELD, np.asarray(held * buffer.n_envs)
    for name, column in columns.items():
        shift = int(shares and name == "next_observations")
        yield name, column[(rows + shift) % buffer.buffer_size]


def refill(buffer: Any, saved: Arrays, *, is_current: bool) -> None:
    """Through ``add``, so that the buffer keeps its own settings and builds its own indexes.

    ``is_current`` says that the model in memory is the one that was saved.
    """
    if _HELD not in saved or _unknown_part(buffer):
        return
    columns = {name: column for name, column in saved.items() if name != _HELD}
    held, kept = int(saved[_HELD]), saved["rewards"].size
    if kept < held:
        if is_current and buffer.size():
            return
        checks.warn(
            f"The replay buffer goes on with the newest {kept:,} of its {held:,} steps, which is "
            f"what fits the limit of {MOST_BYTES / 2**30:g} GiB on disk."
        )
    if saved["rewards"].shape[1] != buffer.n_envs:
        columns = _dealt_to(buffer.n_envs, columns)
    _empty(buffer)
    count = len(columns["rewards"])
    for row in range(max(count - buffer.buffer_size, 0), count):
        observation, following, action, reward, done, timeouts = (
            _cell(columns, name, row) for name in _COLUMNS
        )
        infos = [{"TimeLimit.truncated": timeout} for timeout in timeouts.tolist()]
        buffer.add(observation, following, action, reward, done, infos)


def end_episodes(buffer: Any) -> None:
    """The envs are about to be reset, so no return or goal may reach past the newest step."""
    if not isinstance(buffer, ReplayBuffer) or not buffer.size():
        return
    newest = buffer.pos - 1
    if hasattr(buffer, "truncate_last_trajectory"):
        with warnings.catch_warnings(action="ignore"):
            buffer.truncate_last_trajectory()
    elif buffer.optimize_memory_usage:  # Its next observation will be written over.
        buffer.dones[newest] = 1
    else:
        buffer.timeouts[newest, buffer.dones[newest] == 0] = 1


def _unknown_part(buffer: Any) -> str | None:
    if not isinstance(buffer, ReplayBuffer):
        return "it is no ReplayBuffer"
    if getattr(buffer, "copy_info_dict", False):
        return "it holds each step's info, which only a pickle could keep"
    for name, value in vars(buffer).items():
        has_rows = isinstance(value, np.ndarray | list) and np.iterable(value)
        if has_rows and len(value) == buffer.buffer_size and name not in _COLUMNS + _REBUILT:
            return f"nbviz cannot rebuild its {name}"
    return None


def _columns(buffer: Any) -> Arrays:
    """They share memory with the buffer. Each key of a dict observation has its own."""
    columns: Arrays = {}
    for name in _COLUMNS:
        value = getattr(buffer, name, None)
        if isinstance(value, dict):
            columns |= {f"{name}/{key}": part for key, part in value.items()}
        elif value is not None:
            columns[name] = value
    return columns


def _cell(columns: Arrays, name: str, row: int) -> Any:
    if name in columns:
        return columns[name][row]
    own = (key for key in columns if key.startswith(f"{name}/"))
    return {key.partition("/")[2]: columns[key][row] for key in own}


def _dealt_to(envs: int, columns: Arrays) -> Arrays:
    """The old envs' steps, one env after another, cut into equal parts for the new envs."""
    _truncate(columns)
    dealt = {}
    for name, column in columns.items():
        steps = column.swapaxes(0, 1).reshape(-1, *column.shape[2:])
        length = len(steps) // envs
        dealt[name] = steps[: length * envs].reshape(envs, length, *steps.shape[1:]).swapaxes(0, 1)
    return dealt


def _truncate(columns: Arrays) -> None:
    """End each env's last episode, as a time limit does."""
    dones, timeouts = columns["dones"][-1:], columns["timeouts"][-1:]
    timeouts[dones == 0] = 1
    dones[:] = 1


def _empty(buffer: Any) -> None:
    buffer.reset()
    for name in ("ep_length", "_current_ep_start"):  # HER's reset leaves these.
        if hasattr(buffer, name):
            getattr(buffer, name)[...] = 0
