"""What nbviz needs to know about a log format."""

from __future__ import annotations

from collections.abc import Collection
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from nbviz.readers.merging import FilesByRole, Merger


class Match(IntEnum):
    """How sure a reader is that a file has its format. Among equals, the first listed wins."""

    NO = 0
    MAYBE = 1
    """Only if there is nothing better: no surer reader, and no surer log in the same folder."""
    YES = 2


class Reader(Protocol):
    """One log format. A subclass needs only ``patterns`` and ``read``."""

    patterns: tuple[str, ...] = ()
    """The usual file names, as lower-case globs. Folders are searched by name alone."""
    has_roles: bool = True
    """False if the format holds only evaluations, so that a folder named ``eval`` adds nothing."""
    is_last_resort: bool = False
    """True if a folder is searched for this format only where it holds no other."""

    def read(self, files: FilesByRole, merger: Merger) -> None:
        """Add all of one run's files of this format to ``merger``."""

    def match_name(self, name: str, siblings: Collection[str]) -> Match:
        """``siblings`` are the names of the files in the same folder."""
        return Match.YES if any(fnmatchcase(name.lower(), p) for p in self.patterns) else Match.NO

    def match_content(self, path: Path, head: bytes) -> Match:
        """For a file that the user named, if no reader knows the name. ``head`` is 4 KiB of it."""
        return Match.NO

    def names_its_folder(self, name: str) -> bool:
        """Whether every run has a file of this name, so that a run is known by its folder."""
        return bool(self.match_name(name, ()))

    def role_label(self, name: str) -> str:
        """The part of a file's name that may say ``eval`` or ``test``."""
        return ""

    def describe(self) -> str:
        """The format's entry in the message that lists what nbviz reads."""
        return ", ".join(self.patterns)
