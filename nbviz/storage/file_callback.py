"""The base of the callbacks that write files of their own beside a run's."""

from __future__ import annotations

from pathlib import Path

from nbviz.core.context import AgentContext
from nbviz.core.events import Callback


class FileCallback(Callback):
    def _claim(self, context: AgentContext) -> None:
        """Settle where to write, or refuse. Nothing on disk has been changed yet, nor may be."""

    def _folder_for(self, context: AgentContext, own: Path | None, inside: str) -> Path:
        """The folder that the user named, or else the one called ``inside`` in the run's."""
        if own is not None:
            if own.exists() and not own.is_dir():
                raise NotADirectoryError(f"{own} is a file. Name a folder.")
            return own
        if context.train is None or (folder := context.train.directory) is None:
            name = type(self).__name__
            raise ValueError(f"{name} has no folder to write to. Pass directory= to it or the run.")
        return folder / inside


def claim(callback: FileCallback, context: AgentContext) -> None:
    callback._claim(context)  # noqa: SLF001
