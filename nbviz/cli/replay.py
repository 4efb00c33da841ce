"""``nbviz replay``."""

from __future__ import annotations

import argparse
from pathlib import Path

import nbviz
from nbviz.cli import parsing
from nbviz.comparison.tables import printable

ABOUT = """Write a page or a movie of a run's evaluations.

The page holds the evaluation curve and the player, and needs no network."""
EXAMPLES = """
nbviz replay runs/dqn-0
nbviz replay runs/dqn-0 --at 0 50000 -o before-and-after.mp4
nbviz replay runs/maze --env my_envs:Maze-v0
"""
_SUFFIXES = (".html", ".mp4", ".gif")


def add_arguments(parser: parsing.Parser) -> None:
    add = parser.add_argument
    add("folder", metavar="RUN", help="the folder of one of nbviz's own runs")
    add(
        "-o",
        "--output",
        default="replay.html",
        metavar="FILE",
        help="an .html, .mp4 or .gif (default: %(default)s)",
    )
    add(
        "--at",
        type=parsing.count,
        nargs="+",
        metavar="STEP",
        help="the training steps to show (default: all, as far as 8 MB and 15 seconds allow)",
    )
    add("--set", metavar="NAME", help="the evaluation set to show (default: the run's first)")
    add("--env", metavar="ID", help="the env to replay on, as ID or MODULE:ID (default: the run's)")


def run(given: argparse.Namespace) -> int:
    if Path(given.output).suffix.lower() not in _SUFFIXES:  # Before the slow part.
        raise ValueError(f"The name must end in .html, .mp4 or .gif, and {given.output} does not.")
    history = nbviz.load(given.folder)
    if given.set is not None:
        sets = history.evaluation_sets
        if given.set not in sets:
            raise ValueError(f"The run has no set {given.set!r}. Choose from {list(sets)}.")
        history = sets[given.set]
    nbviz.replay(history, given.env, at=given.at).save(given.output)
    print(printable(f"Wrote {given.output}"))
    return 0
