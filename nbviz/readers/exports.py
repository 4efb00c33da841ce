"""Tables: the progress files of tools, and what people export or write themselves."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from nbviz.core import names
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError, LogWarnings
from nbviz.readers.column_names import COUNTS, pick
from nbviz.readers.merging import FilesByRole, Merger
from nbviz.readers.protocol import Match, Reader
from nbviz.storage.delimited import headers, is_json

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".npy", ".log", ".dat")


class ProgressReader(Reader):
    """Of SB3, baselines, Spinning Up, RLlib and Ray Tune."""

    patterns: tuple[str, ...] = ("progress.csv", "progress.json", "progress.txt", "result.json")

    def read(self, files: FilesByRole, merger: Merger) -> None:
        for role, paths in files.items():
            # JSON comes first: Tune's CSV lacks the columns that its first result lacked.
            for path in sorted(paths, key=lambda path: path.suffix != ".json"):
                merger.add_files({role: [path]}, partial(self._parse, merger))
                if merger.is_tune_trial:
                    break

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        if name == "result.json" and not {"params.json", "progress.csv"} & set(siblings):
            return Match.MAYBE  # Many scripts write one; only Tune's is a log.
        return super().match_name(name, siblings)

    def _parse(self, merger: Merger, path: Path, notes: LogWarnings) -> list[HistoryData]:
        # ``import nbviz`` loads no pandas.
        from nbviz.readers import layouts, table_files, tables

        table = table_files.read_table(path, notes, of_a_tool=not self.is_last_resort)
        if path.name == "result.json" and not pick(table.columns, COUNTS):
            raise LogError(f"{path} is not Ray Tune's result.json: it has no training_iteration.")
        if not (self.is_last_resort or merger.options.for_curves or merger.options.run):
            table = table.drop(columns="agent", errors="ignore")  # They are of one training.
        merger.is_tune_trial |= layouts.is_tune_table(table)
        return tables.histories_in(table, str(path), merger.options, notes)


class ExportReader(ProgressReader):
    patterns = ("metrics.csv", "metrics.jsonl", "scores.jsonl", "wandb-history.jsonl")
    is_last_resort = True

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        return Match.MAYBE if Reader.match_name(self, name, siblings) else Match.NO

    def match_content(self, path: Path, head: bytes) -> Match:
        if path.suffix.lower() == ".log":  # Keras's CSVLogger, and not a program's output.
            return Match.MAYBE if looks_like_log(path, head) else Match.NO
        return Match.MAYBE if path.suffix.lower() in SUFFIXES else Match.NO

    def describe(self) -> str:
        return "tables and lists in CSV, JSON, text or .npy files"


def looks_like_log(path: Path, head: bytes) -> bool:
    """Whether a file that nobody named is a log, and not some other table or array."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"\s*\[\s*\[\s*1\d{9}\.?\d*\s*,", head):  # TensorBoard's JSON.
        return True
    if path.suffix.lower() == ".npy" or re.match(rb"[\s,\[(]*[-+]?\.?\d", head):
        return names.mentions_return(path.stem)
    if path.suffix.lower() == ".json":  # Its keys may as well be those of settings.
        return names.mentions_return(path.stem) and b"[" in head
    if is_json(path, head):
        found = [key.decode(errors="replace") for key in re.findall(rb'"([^"]+)"\s*:', head)]
    else:
        found = next((line.names for line in headers(head)), [])
    return bool((len(found) > 1 and pick(found, COUNTS)) or names.likeliest(found, "return"))
