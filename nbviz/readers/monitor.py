"""Monitor logs of Stable-Baselines3 and baselines: one row per episode, one file per worker."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers.clocks import continued
from nbviz.readers.merging import FilesByRole, Merger, add_metrics
from nbviz.readers.protocol import Match, Reader
from nbviz.storage.cells import is_number
from nbviz.storage.delimited import Header, headers, is_json, read_rows, read_text, unnamed

if TYPE_CHECKING:
    import pandas as pd

_CORE = ("r", "l", "t")
_KEYS = ("l", "t")
"""A row that has these keeps its place among the steps, even with no return."""
# Not json.loads: a spreadsheet splits the header at its commas and doubles its quotation marks.
_T_START = re.compile(rb"""t_start["'\s]*:["\s]*(\d+(?:\.\d+)?(?:[eE]\+?\d\d?)?)""")
_ENV_ID = re.compile(rb"""env_id["'\s]*:\s*["']+([\w:/.-]+)""")
_TIME_DECIMALS = re.compile(rb"[.,]\d{6}\Z")


@dataclass(frozen=True)
class Worker:
    path: Path
    start: float | None
    """The Unix time from which column ``t`` counts."""
    table: pd.DataFrame
    env_id: str | None = None


class MonitorReader(Reader):
    patterns = ("*monitor.csv", "*monitor.json")

    def read(self, files: FilesByRole, merger: Merger) -> None:
        parsed = {role: merger.parse_each(paths, _read_worker) for role, paths in files.items()}
        workers = {role: group for role, group in parsed.items() if group}
        # With no other Monitor, "test" is more likely a run's name than a held-out env's.
        if training := workers.pop("", None) or workers.pop("test", None):
            _add_workers(merger.history, training, workers, merger.notes)
        elif workers:
            path = next(iter(workers.values()))[0].path
            merger.notes.add(
                f"Left out {path}: it is an evaluation env's, and no training Monitor gives the "
                "steps of its episodes. Load that file alone to see them."
            )

    def match_content(self, path: Path, head: bytes) -> Match:
        found = _T_START.search(head[:200]) or any(map(_has_core, headers(head)))
        return Match.YES if found else Match.NO

    def role_label(self, name: str) -> str:
        return name[: name.lower().rindex("monitor")].rstrip("0123456789._-")


def _read_worker(path: Path, notes: LogWarnings) -> Worker:
    data = read_text(path)
    table = (_json_table if is_json(path, data) else _csv_table)(data, path, notes)
    length, time = table["l"].to_numpy(float), table["t"].to_numpy(float)
    valid = (length >= 0) & (length < 2**40) & (length == np.floor(length)) & (abs(time) < 2**40)
    if not valid.all():
        first = np.argmin(valid)
        cause = f"one with length {length[first]:g} and time {time[first]:g}"
        notes.skip(path, int(np.count_nonzero(~valid)), cause)
        table, time = table[valid].copy(), time[valid]
    if np.count_nonzero(time[1:] < time[:-1]) > max(4, len(time) / 4):
        notes.add(
            f"The rows of {path} are not in the order of their times, and were read as they stand. "
            "If a spreadsheet sorted them, sort them by column t."
        )
        table["t"] = np.maximum.accumulate(time)
    else:
        table["t"] = continued(time)
    start = _T_START.search(data, 0, 4096)
    env = _ENV_ID.search(data, 0, 4096)
    env_id = env[1].decode() if env and env[1] != b"None" else None
    return Worker(path, float(start[1]) if start else None, table, env_id)


def _add_workers(
    history: HistoryData,
    training: list[Worker],
    held_out: dict[str, list[Worker]],
    notes: LogWarnings,
) -> None:
    """Merge the training workers into episodes. Evaluation envs' episodes become metrics."""
    everyone = training + [worker for group in held_out.values() for worker in group]
    origin = min((worker.start for worker in everyone if worker.start is not None), default=0.0)
    undated = [worker.path for worker in everyone if worker.start is None]
    if undated and len(everyone) > 1:
        notes.add(
            f"{undated[0]} has no t_start, so it is taken to have begun with the first worker."
        )
    if len(envs := {worker.env_id for worker in training}) == 1 and None not in envs:
        history.config["env_id"] = envs.pop()
    table = _merged(_distinct(training), origin)
    returns, lengths, times = (table.pop(name).to_numpy(float) for name in _CORE)
    steps = np.cumsum(lengths)
    history.episodes.extend(step=steps, episode_return=returns, length=lengths, time=times)
    add_metrics(history, table, steps, times)
    for role, workers in held_out.items():
        table = _merged(_distinct(workers), origin)
        played = table.pop("t").to_numpy()
        table = table.rename(columns={"r": "episode_return", "l": "episode_length"})
        reached = np.append(0.0, steps)[np.searchsorted(times, played, side="right")]
        add_metrics(history, table, reached, played, f"{role}/")


def _csv_table(data: bytes, path: Path, notes: LogWarnings) -> pd.DataFrame:
    candidates = list(headers(data))
    header = next(filter(_has_core, candidates), None)
    if header is not None:
        header = replace(
            header, names=[n.lower() if n.lower() in _CORE else n for n in header.names]
        )
    elif not candidates and _T_START.search(data, 0, 4096):
        header = Header(list(_CORE), ",", b"", len(data), len(data))
    elif candidates and _is_bare_row(first := candidates[0]):
        # Monitor(override_existing=False) writes no header, even into a new file.
        header = Header([*_CORE, *unnamed(len(first.names))[3:]], first.separator, b"", 0, 0)
    else:
        raise LogError(
            f"{path} is not a Monitor log: it has no header with the columns r, l and t, and "
            f"begins {quoted(candidates[0].line if candidates else data)}."
        )
    # Monitor rounds t to six decimals, so a line that ends with all six is whole.
    ends_with_time = header.names[-1] == "t"
    return read_rows(
        data,
        header,
        path,
        notes,
        keys=_KEYS,
        essential=_CORE,
        is_complete=lambda line: ends_with_time and bool(_TIME_DECIMALS.search(line[-7:])),
    )


def _json_table(data: bytes, path: Path, notes: LogWarnings) -> pd.DataFrame:
    from nbviz.readers.json_tables import read_records, to_table

    records = [record for record in read_records(data, path, notes) if "t_start" not in record]
    table = to_table(records, path, notes, _KEYS)
    if not (set(_CORE) <= set(table.columns) or _T_START.search(data, 0, 4096)):
        raise LogError(
            f"{path} is not a Monitor log: no line has t_start, or the keys r, l and t. It begins "
            f"{quoted(data)}."
        )
    return table.select_dtypes([float, bool]).reindex(columns=table.columns.union(list(_CORE)))


def _has_core(header: Header) -> bool:
    return {name.lower() for name in header.names} >= set(_CORE)


def _is_bare_row(line: Header) -> bool:
    cells = line.names[:3]
    return len(cells) == 3 and all(map(is_number, cells)) and cells[1].isdigit()


def _distinct(workers: list[Worker]) -> list[Worker]:
    """Without files that repeat others: a JSON copy, or a VecMonitor around the workers."""
    by_stem: dict[Path, Worker] = {}
    for worker in sorted(workers, key=lambda worker: -len(worker.table)):
        by_stem.setdefault(worker.path.with_suffix(""), worker)
    workers = [by_stem[stem] for stem in sorted(by_stem)]
    numbered = [worker for worker in workers if worker.path.name[0].isdigit()]
    rest = [worker for worker in workers if not worker.path.name[0].isdigit()]
    if numbered and len(rest) == 1 and _repeats(rest[0], numbered):
        return numbered
    return workers


def _repeats(outer: Worker, inner: list[Worker]) -> bool:
    if len(outer.table) != sum(len(worker.table) for worker in inner):
        return False
    return all(
        np.allclose(  # VecMonitor sums in float32.
            np.sort(outer.table[name]),
            np.sort(np.concatenate([worker.table[name] for worker in inner])),
            rtol=1e-4,
            atol=1e-3,
        )
        for name in ("r", "l")
    )


def _merged(workers: list[Worker], origin: float) -> pd.DataFrame:
    import pandas as pd

    tables = []
    for worker in workers:
        table = worker.table.select_dtypes([float, bool]).astype(float)
        table["t"] += 0.0 if worker.start is None else worker.start - origin
        tables.append(table)
    return pd.concat(tables).sort_values("t", kind="stable") if tables[1:] else tables[0]
