"""Progress tables of SB3, baselines, Spinning Up, RLlib and Ray Tune: one row per report."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from nbviz.core.arrays import Floats
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings, quoted
from nbviz.core.text import plural
from nbviz.readers.clocks import continued, filled_forward, not_repeated
from nbviz.readers.jsonlines import read_records, to_columns
from nbviz.readers.merging import FilesByRole, Merger, add_metrics
from nbviz.readers.protocol import Match, Reader
from nbviz.storage.cells import Columns, select
from nbviz.storage.delimited import headers, is_json, read_rows, read_text

# Best first, in lower case, with "_" for a space.
_STEPS = (
    *("time/total_timesteps", "misc/total_timesteps", "total_timesteps", "totalenvinteracts"),
    *("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime"),
    *("timesteps_total", "num_env_steps_sampled", "timestepssofar", "total/steps"),
    *("step", "steps", "global_step", "total_steps", "env_steps", "timesteps", "timestep"),
    *("training_iteration", "time/iterations", "iteration", "epoch"),
)
_TIMES = (
    *("time/time_elapsed", "misc/time_elapsed", "time_elapsed", "timeelapsed"),
    *("time_total_s", "total/duration", "time"),
)
_TRAINING_WORDS = re.compile(r"rew|return|loss|episode|epoch|eval|train|rollout", re.IGNORECASE)
_TUNE_LABELS = re.compile(r"config/.*|trial_id|experiment_id|experiment_tag|hostname|node_ip|pid")


class ProgressReader(Reader):
    patterns = ("progress.csv", "progress.json", "progress.txt", "result.json")

    def read(self, files: FilesByRole, merger: Merger) -> None:
        for role, paths in files.items():
            # JSON comes first: Tune's CSV lacks the columns that its first result lacked.
            for path in sorted(paths, key=lambda path: path.suffix != ".json"):
                for history, is_tune_trial in merger.parse_each([path], _parse):
                    merger.add(history, role)
                    merger.is_tune_trial |= is_tune_trial
                if merger.is_tune_trial:
                    break

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        if name == "result.json" and not {"params.json", "progress.csv"} & set(siblings):
            return Match.MAYBE  # Many scripts write one; only Tune's is a log.
        return super().match_name(name, siblings)

    def match_content(self, path: Path, head: bytes) -> Match:
        is_text = path.suffix.lower() in (".csv", ".tsv", ".txt", ".json", ".jsonl")
        return Match.MAYBE if is_text else Match.NO


def _parse(path: Path, notes: LogWarnings) -> tuple[HistoryData, bool]:
    """A file's history, and whether Ray Tune wrote it."""
    data = read_text(path)
    names, columns = (_json_columns if is_json(path, data) else _text_columns)(data, path, notes)
    if not _is_training_log(names, columns):
        first_line = b"".join(data[:400].lstrip().splitlines()[:1])
        raise LogError(
            f"{path} is not a training log: it has no numbers under names such as step, return or "
            f"loss, and begins {quoted(first_line)}."
        )
    is_tune_trial = "training_iteration" in columns and "time_total_s" in columns
    if is_tune_trial:
        columns = _tune_results(columns, path, notes)
    history = HistoryData()
    add_metrics(history, columns, _steps(columns, path, notes), _times(columns))
    if is_tune_trial and "done" in columns and columns["done"][-1:].tolist() == [1]:
        history.finished = True
    return history, is_tune_trial


def _text_columns(data: bytes, path: Path, notes: LogWarnings) -> tuple[list[str], Columns]:
    candidates = list(headers(data))
    if not candidates:
        raise LogError(f"{path} has no header: its first lines are blank, or comments.")
    # A title above the table has fewer cells than the header.
    header = next((line for line in candidates if _pick(line.names, _STEPS)), None) or next(
        (line for line in candidates if sum(map(bool, line.names)) > 1), candidates[0]
    )
    names = [name for name in header.names if name]
    if not any(re.search(r"[^\d\s.,eE+-]", name) for name in names):
        raise LogError(f"{path} has no header that names its columns: it begins {quoted(data)}.")
    step = _pick(names, _STEPS)
    return names, read_rows(data, header, path, notes, essential=[step] if step else [])


def _json_columns(data: bytes, path: Path, notes: LogWarnings) -> tuple[list[str], Columns]:
    records = read_records(data, path, notes)
    names = list(dict.fromkeys(name for record in records for name in record))
    step = _pick(names, _STEPS)
    if path.name == "result.json" and not step:
        raise LogError(f"{path} is not Ray Tune's result.json: it has no training_iteration.")
    return names, to_columns(records, path, notes, [step] if step else [])


def _is_training_log(names: list[str], columns: Columns) -> bool:
    """Tells a log from the notes and task lists that are also called "progress"."""
    rows = _rows(columns)
    only_numbers = len(columns) == len(names)
    if _pick(columns, _STEPS):
        return only_numbers or len(columns) > 1
    if any(map(_TRAINING_WORDS.search, columns)):
        return rows > 0
    return only_numbers and rows > 1


def _tune_results(columns: Columns, path: Path, notes: LogWarnings) -> Columns:
    """A trial's results without its settings, and without rows that it reported again later."""
    kept = not_repeated(filled_forward(columns["training_iteration"]))
    if not kept.all():
        notes.add(
            f"The trial in {path} was restored from a checkpoint, and its later results replace "
            f"{plural(int(np.count_nonzero(~kept)), 'row')}."
        )
    results = {name: values for name, values in columns.items() if not _TUNE_LABELS.fullmatch(name)}
    return select(results, kept)


def _steps(columns: Columns, path: Path, notes: LogWarnings) -> Floats:
    counts = _axis(columns, _STEPS)
    if counts is None:
        return np.arange(1.0, _rows(columns) + 1)
    step = filled_forward(counts)
    if len(drops := np.flatnonzero(step[1:] < step[:-1])):
        notes.add(
            f"The steps in {path} go back from {step[drops[0]]:,.0f} to {step[drops[0] + 1]:,.0f}, "
            "so its curves overlap. It holds a second training, or its rows were sorted. With SB3, "
            "continue a run with learn(reset_num_timesteps=False)."
        )
    return step


def _times(columns: Columns) -> Floats:
    time = _axis(columns, _TIMES)
    if time is None:
        return np.full(_rows(columns), np.nan)
    known = ~np.isnan(time)
    first = time[known][0]
    time[known] = continued(time[known] - (first if first > 1e9 else 0))  # 1e9 is a Unix time.
    return filled_forward(time)


def _axis(columns: Columns, wanted: tuple[str, ...]) -> Floats | None:
    """A copy of the best such column that has values. Those past exact counting become NaN."""
    name = _pick((name for name in columns if (abs(columns[name]) < 2**53).any()), wanted)
    return None if name is None else np.where(abs(columns[name]) < 2**53, columns[name], np.nan)


def _rows(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def _pick(names: Iterable[str], wanted: tuple[str, ...]) -> str | None:
    spelled = {name.lower().replace(" ", "_"): name for name in names}
    return next((spelled[name] for name in wanted if name in spelled), None)
