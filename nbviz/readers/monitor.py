"""Monitor logs of Stable-Baselines3 and baselines: one row per episode, one file per worker."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.readers.clocks import continued
from nbviz.readers.jsonlines import read_records, to_columns
from nbviz.readers.merging import FilesByRole, Merger, add_metrics
from nbviz.readers.protocol import Match, Reader
from nbviz.storage.cells import Columns, select
from nbviz.storage.delimited import Header, headers, is_json, read_rows, read_text

_CORE = ("r", "l", "t")
# Not json.loads: a spreadsheet splits the header at its commas and doubles its quotation marks.
_T_START = re.compile(rb"""t_start["'\s]*:["\s]*(\d+(?:\.\d+)?(?:[eE]\+?\d\d?)?)""")
_ENV_ID = re.compile(rb"""env_id["'\s]*:\s*["']+([\w:/.-]+)""")
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_TIME_DECIMALS = re.compile(rb"[.,]\d{6}\Z")


@dataclass(frozen=True)
class Worker:
    path: Path
    start: float | None
    """The Unix time from which column ``t`` counts."""
    columns: Columns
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
    columns = (_json_columns if is_json(path, data) else _csv_columns)(data, path, notes)
    length, time = columns["l"], columns["t"]
    valid = (length >= 0) & (length < 2**40) & (length == np.floor(length)) & (abs(time) < 2**40)
    if not valid.all():
        first = np.argmin(valid)
        cause = f"one with length {length[first]:g} and time {time[first]:g}"
        notes.skip(path, int(np.count_nonzero(~valid)), cause)
        columns = select(columns, valid)
    time = columns["t"]
    if np.count_nonzero(time[1:] < time[:-1]) > max(4, len(time) / 4):
        notes.add(
            f"The rows of {path} are not in the order of their times, and were read as they stand. "
            "If a spreadsheet sorted them, sort them by column t."
        )
        columns["t"] = np.maximum.accumulate(time)
    else:
        columns["t"] = continued(time)
    start = _T_START.search(data, 0, 4096)
    env = _ENV_ID.search(data, 0, 4096)
    env_id = env[1].decode() if env and env[1] != b"None" else None
    return Worker(path, float(start[1]) if start else None, columns, env_id)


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
    columns = _merged(_distinct(training), origin)
    returns, lengths, times = (columns.pop(name) for name in _CORE)
    steps = np.cumsum(lengths)
    history.episodes.extend(step=steps, episode_return=returns, length=lengths, time=times)
    add_metrics(history, columns, steps, times)
    for role, workers in held_out.items():
        columns = _merged(_distinct(workers), origin)
        played = columns.pop("t")
        columns["episode_return"], columns["episode_length"] = columns.pop("r"), columns.pop("l")
        reached = np.append(0.0, steps)[np.searchsorted(times, played, side="right")]
        add_metrics(history, columns, reached, played, f"{role}/")


def _csv_columns(data: bytes, path: Path, notes: LogWarnings) -> Columns:
    candidates = list(headers(data))
    header = next(filter(_has_core, candidates), None)
    if header is not None:
        header = replace(
            header, names=[n.lower() if n.lower() in _CORE else n for n in header.names]
        )
    elif not candidates and _T_START.search(data, 0, 4096):
        return {name: np.empty(0) for name in _CORE}
    elif candidates and _is_bare_row(first := candidates[0]):
        # Monitor(override_existing=False) writes no header, even into a new file.
        extras = [f"column_{i + 1}" for i in range(3, len(first.names))]
        header = Header([*_CORE, *extras], first.separator, b"", 0, 0)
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
        essential=_CORE,
        filled=_CORE,
        is_complete=lambda line: ends_with_time and bool(_TIME_DECIMALS.search(line[-7:])),
    )


def _json_columns(data: bytes, path: Path, notes: LogWarnings) -> Columns:
    records = read_records(data, path, notes)
    core = set(_CORE)
    episodes = [record for record in records if record.keys() >= core]
    partial = [record for record in records if not ("t_start" in record or record.keys() >= core)]
    if len(partial) == len(records):
        raise LogError(
            f"{path} is not a Monitor log: no line has t_start, or the keys r, l and t. It begins "
            f"{quoted(data)}."
        )
    notes.skip(path, len(partial), "one that lacks r, l or t")
    if not episodes:
        return {name: np.empty(0) for name in _CORE}
    return to_columns(episodes, path, notes, _CORE)


def _has_core(header: Header) -> bool:
    return {name.lower() for name in header.names} >= set(_CORE)


def _is_bare_row(line: Header) -> bool:
    cells = line.names[:3]
    return len(cells) == 3 and all(map(_NUMBER.fullmatch, cells)) and cells[1].isdigit()


def _distinct(workers: list[Worker]) -> list[Worker]:
    """Without files that repeat others: a JSON copy, or a VecMonitor around the workers."""
    by_stem: dict[Path, Worker] = {}
    for worker in sorted(workers, key=lambda worker: -len(worker.columns["r"])):
        by_stem.setdefault(worker.path.with_suffix(""), worker)
    workers = [by_stem[stem] for stem in sorted(by_stem)]
    numbered = [worker for worker in workers if worker.path.name[0].isdigit()]
    rest = [worker for worker in workers if not worker.path.name[0].isdigit()]
    if numbered and len(rest) == 1 and _repeats(rest[0], numbered):
        return numbered
    return workers


def _repeats(outer: Worker, inner: list[Worker]) -> bool:
    if len(outer.columns["r"]) != sum(len(worker.columns["r"]) for worker in inner):
        return False
    return all(
        np.allclose(  # VecMonitor sums in float32.
            np.sort(outer.columns[name]),
            np.sort(np.concatenate([worker.columns[name] for worker in inner])),
            rtol=1e-4,
            atol=1e-3,
        )
        for name in ("r", "l")
    )


def _merged(workers: list[Worker], origin: float) -> Columns:
    def column(worker: Worker, name: str) -> Floats:
        if name not in worker.columns:
            return np.full(len(worker.columns["t"]), np.nan)
        late = 0.0 if name != "t" or worker.start is None else worker.start - origin
        return worker.columns[name] + late if late else worker.columns[name]

    names = dict.fromkeys(name for worker in workers for name in worker.columns)
    if len(workers) == 1:
        return {name: column(workers[0], name) for name in names}
    columns = {name: np.concatenate([column(w, name) for w in workers]) for name in names}
    order = np.argsort(columns["t"], kind="stable")
    return {name: values[order] for name, values in columns.items()}
