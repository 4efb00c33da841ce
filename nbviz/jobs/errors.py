"""A job's error as plain data, and back. A folder may be a stranger's, so nothing is unpickled."""

from __future__ import annotations

import sys
import traceback
from contextlib import suppress
from typing import NamedTuple

_LONGEST_SUMMARY = 200


class JobTraceback(Exception):
    """The cause of a job's error, which shows where in the job that was raised."""


class StoredError(NamedTuple):
    kinds: list[tuple[str, str]]
    """The module and name of its class, and of each base."""
    arguments: list[object]
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> StoredError:
        kinds = [(kind.__module__, kind.__name__) for kind in type(error).__mro__]
        is_plain = len(error.args) == 1 and type(error.args[0]) in (str, int, float)
        arguments: list[object] = list(error.args) if is_plain else [str(error)]
        return cls(kinds, arguments, "".join(traceback.format_exception(error)))

    @classmethod
    def saying(cls, message: str) -> StoredError:
        """For a job that could not report its own."""
        return cls([], [message], "")

    @property
    def summary(self) -> str:
        """Its class and the first line of its message."""
        words = [*(name for _, name in self.kinds[:1]), *map(str, self.arguments)]
        return ": ".join(words).partition("\n")[0][:_LONGEST_SUMMARY]

    def rebuilt(self) -> Exception:
        """Of the nearest of its classes that this process has."""
        error = self._instance()
        if self.traceback:
            error.__cause__ = JobTraceback(f"\n{self.traceback}")
        return error

    def __str__(self) -> str:
        return self.traceback or str(self.arguments[0])

    def _instance(self) -> Exception:
        for module, name in self.kinds:
            kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
            if isinstance(kind, type) and issubclass(kind, Exception):
                with suppress(Exception):  # Its constructor may take other arguments.
                    return kind(*self.arguments)
        return RuntimeError(*self.arguments)
