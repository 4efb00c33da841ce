"""``nbviz stop``."""

from __future__ import annotations

import argparse
from functools import partial

from nbviz.cli import parsing
from nbviz.comparison.tables import printable
from nbviz.core.checks import as_path
from nbviz.jobs.folder import ENDED, JobFolder
from nbviz.jobs.sweep_view import ask_to_stop, have_ended
from nbviz.jobs.waiting import PATIENCE, wait_until
from nbviz.storage import files

ABOUT = """Stop a run as an interrupt does, with a checkpoint, and wait until it has ended.

It works on any run that writes a folder, also from another machine."""
EXAMPLES = """
nbviz stop runs/ppo
nbviz stop runs/sweep
"""


def add_arguments(parser: parsing.Parser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="FOLDER", help="of a run, or of several such as a sweep's")
    about = "how long to wait (default: %(default)g)"
    add("--timeout", type=float, default=PATIENCE, metavar="SECONDS", help=about)


def run(given: argparse.Namespace) -> int:
    folders = [folder for name in given.folders for folder in _jobs_in(name)]
    had_ended = {folder for folder in folders if folder.status() in ENDED}
    ask_to_stop(folders)
    has_worked = wait_until(partial(have_ended, folders), given.timeout)
    for folder in folders:
        progress = folder.progress()
        note = " already" if folder in had_ended else ""
        where = f", at step {progress.step:,}" if progress else ""
        print(printable(f"{folder.path}: {folder.status()}{note}{where}"))
    if not has_worked:
        raise TimeoutError("A run has not ended yet. It stops at its next step.")
    return 0


def _jobs_in(name: str) -> list[JobFolder]:
    place = as_path("FOLDER", name)
    for paths in ([place], files.entries(place)):
        if found := [folder for folder in map(JobFolder, paths) if folder.exists()]:
            return found
    raise FileNotFoundError(f"{place} is no run's folder, and has none in it.")
