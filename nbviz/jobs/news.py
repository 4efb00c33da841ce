"""What a job has printed and warned of."""

from __future__ import annotations

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path

from nbviz.core import checks
from nbviz.jobs.folder import JobFolder

_MOST_BYTES = 20_000
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class News:
    """Keeps its place in the job's two files. Of a flood, it reads only the end."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self._token: str | None = None
        self._places: dict[Path, int] = {}
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._half_warning = b""

    def read(self) -> tuple[str, list[str]]:
        """The prints and the warnings that are new."""
        folder = self._folder
        record = folder.record()
        if record is None:
            return "", []
        if record.token != self._token:
            self._token = record.token
            self._places = {folder.output_file: record.output_start, folder.warnings_file: 0}
        data, skipped = self._new_bytes(folder.output_file)
        printed = self._decoder.decode(data).replace("\r\n", "\n")
        if skipped:
            printed = f"[More is in {folder.output_file}]\n{printed}"
        data, _ = self._new_bytes(folder.warnings_file)
        *lines, self._half_warning = (self._half_warning + data).split(b"\n")
        warned = []
        for line in lines:
            with suppress(ValueError):  # The first may have lost its beginning.
                warned.append(_ESCAPE.sub("", str(json.loads(line))))
        return printed, warned

    def pass_on(self, label: str = "") -> None:
        """Print and warn here as the job has."""
        printed, warned = self.read()
        print(labelled(printed, label), end="", flush=True)
        for message in warned:
            checks.warn(label + message)

    def _new_bytes(self, path: Path) -> tuple[bytes, bool]:
        """And whether some before them were skipped."""
        place = self._places[path]
        try:
            with path.open("rb") as file:
                start = file.seek(max(place, path.stat().st_size - _MOST_BYTES))
                data = file.read(_MOST_BYTES)
        except OSError:
            return b"", False
        self._places[path] = start + len(data)
        return data, start > place


def labelled(printed: str, label: str) -> str:
    return "".join(label + line for line in printed.splitlines(keepends=True))


def as_shown(printed: str) -> str:
    """The end of it, as a terminal would leave it: a progress bar's line shows its last state.

    >>> as_shown("a\\n10%\\r20%\\r\\x1b[1mb\\x1b[0m\\n30%\\r")
    'a\\nb\\n30%\\r'
    """
    return re.sub(r"(?m)^.*\r(?=.)", "", _ESCAPE.sub("", printed))[-_MOST_BYTES:]
