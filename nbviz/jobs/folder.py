"""What a run's folder says of the job that trains there, if one does."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from nbviz.core.history import RunStatus
from nbviz.core.problems import LogError
from nbviz.jobs.errors import StoredError
from nbviz.storage import files, requests
from nbviz.storage.lock import is_locked
from nbviz.storage.manifest import Manifest, Status, is_run_folder, this_machine
from nbviz.storage.status import status_of

JobStatus: TypeAlias = RunStatus | Literal["waiting", "paused"]
UNDER_WAY = ("running", "paused")
ENDED = ("finished", "interrupted", "failed")

_LONGEST_START = 600.0
"""Seconds after which a job of another machine that has begun no run counts as dead."""


@dataclass
class Record:
    """The job's process writes it when it starts, and when it ends."""

    token: str
    """Tells this launch from others in the folder."""
    pid: int
    machine: str
    segment: str | None
    """Names the run and segment that the folder held at the time of writing."""
    overwrites: bool
    output_start: int
    """Where this launch's prints begin in their file."""
    ended: bool = False
    error: StoredError | None = None


@dataclass(frozen=True)
class JobFolder:
    """A job holds the lock of a sub-folder from before ``make`` until its error is stored."""

    path: Path

    @property
    def own(self) -> Path:
        """Hidden, so that a search for logs passes it by."""
        return self.path / ".nbviz-job"

    @property
    def output_file(self) -> Path:
        return self.own / "output.log"

    @property
    def warnings_file(self) -> Path:
        return self.own / "warnings.jsonl"

    @property
    def _record_file(self) -> Path:
        return self.own / "job.json"

    def exists(self) -> bool:
        return is_run_folder(self.path) or self.own.is_dir()

    def status(self) -> JobStatus:
        is_alive = is_locked(self.own)  # First, so that a job that ends meanwhile is not "failed".
        record = self.record()
        if is_alive:
            return self._under_way()
        if record is not None and self._has_no_run(record):
            is_recent = time.time() - self.own.stat().st_mtime < _LONGEST_START
            is_unseen = is_alive is None or record.machine != this_machine()
            return "running" if is_unseen and is_recent else "failed"
        if record is not None and record.error is not None:
            return "failed"
        if (manifest := self._manifest()) is not None:
            status = status_of(self.path, manifest) or "finished"
            return self._under_way() if status == "running" else status
        never_starts = record is not None or requests.read(self.path) == "stop"
        return "interrupted" if never_starts else "waiting" if self.exists() else "failed"

    def error(self) -> StoredError:
        """Of a job that has failed."""
        record = self.record()
        if record is not None and record.error is not None:
            return record.error
        if not self.exists():
            return StoredError.saying(f"{self.path} has been deleted or moved.")
        if record is not None:
            return StoredError.saying(
                f"The job in {self.path} was killed or crashed, perhaps for lack of memory. Its "
                f"output is in {self.output_file}. To go on, launch it with resume=True."
            )
        return StoredError.saying(
            f"The run in {self.path} failed or was killed. See the output of its own process."
        )

    def ask(self, request: requests.Request) -> None:
        if self.status() not in ENDED:
            requests.make(self.path, request)

    def is_starting(self) -> bool:
        """Whether the folder's run, if any, is still the one from before the launch."""
        record = self.record()
        return record is not None and self._has_no_run(record)

    def progress(self) -> Status | None:
        return None if self.is_starting() else Status.read(self.path)

    def segment(self) -> str | None:
        manifest = self._manifest()
        return None if manifest is None else f"{manifest.id}-{len(manifest.rewinds)}"

    def record(self) -> Record | None:
        """``None`` also if another process has trained here since the job ended."""
        try:
            record = Record(**json.loads(self._record_file.read_bytes()))
            record.error = record.error and StoredError(*record.error)
        except (OSError, ValueError, TypeError, RecursionError):
            return None
        return None if record.ended and record.segment != self.segment() else record

    def write(self, record: Record) -> None:
        files.replace(self._record_file, json.dumps(asdict(record)).encode())

    def _has_no_run(self, record: Record) -> bool:
        return not record.ended and record.segment == self.segment()

    def _under_way(self) -> JobStatus:
        progress = self.progress()
        return "paused" if progress is not None and progress.paused else "running"

    def _manifest(self) -> Manifest | None:
        try:
            return Manifest.read(self.path)
        except LogError:
            if is_run_folder(self.path):  # Else there is none, or it has only just appeared.
                return Manifest.read(self.path)
            return None
