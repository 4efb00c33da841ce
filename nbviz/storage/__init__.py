"""The run folder: nbviz's own format, as written down in docs/folder-format.md."""

from nbviz.storage.manifest import is_run_folder

__all__ = ["is_run_folder"]
