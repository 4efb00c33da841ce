"""What can be wrong with a log, and the one warning that reports it."""

from __future__ import annotations

from pathlib import Path

from nbviz.core.text import plural

MAX_FILE_BYTES = 2**30
_SHOWN = 8


class LogError(ValueError):
    """A log, or a folder of logs, that cannot be read. The message names it and the cause."""


class LogWarnings:
    """Collects the warnings about one run's logs, such as rows that were skipped."""

    def __init__(self) -> None:
        self._remarks: list[str] = []
        self._skipped: dict[Path | str, tuple[int, str]] = {}

    def add(self, remark: str) -> None:
        if remark not in self._remarks:
            self._remarks.append(remark)

    def skip(self, path: Path | str, count: int, cause: str) -> None:
        """Count rows of a file as skipped. The message gives only the first cause."""
        if count:
            before, first = self._skipped.get(path, (0, cause))
            self._skipped[path] = (before + count, first)

    def message(self) -> str | None:
        lines = [
            f"Skipped {plural(count, 'row')} of {path}{', such as' if count > 1 else ':'} {cause}."
            for path, (count, cause) in self._skipped.items()
        ]
        if len(lines) > 1:
            total = sum(count for count, _ in self._skipped.values())
            lines.insert(0, f"Skipped {plural(total, 'row')} in {len(lines):,} files.")
        lines = self._remarks + lines
        if len(lines) > _SHOWN:
            lines[_SHOWN:] = [f"And {len(lines) - _SHOWN:,} more."]
        return "\n".join(lines) or None


def quoted(text: object) -> str:
    """The start of something found in a log, safe to print on one line."""
    shown = (text[:200].decode(errors="replace") if isinstance(text, bytes) else str(text)).strip()
    return repr(shown if len(shown) <= 60 else shown[:57] + "...")


def unreadable(path: Path, error: OSError) -> LogError:
    return LogError(f"{path} cannot be read: {error.strerror or error}.")


def check_size(path: Path) -> None:
    size = path.stat().st_size
    if not size:
        raise LogError(f"{path} is empty (0 bytes): its run has not written anything yet.")
    if size > MAX_FILE_BYTES:
        raise LogError(
            f"{path} is too large: {size / 2**30:,.2f} GiB, and the limit for a log is "
            f"{MAX_FILE_BYTES >> 30} GiB. Split it, or log less often."
        )
