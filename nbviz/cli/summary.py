"""``nbviz summary``."""

from __future__ import annotations

import argparse
import re

from nbviz.cli import parsing
from nbviz.comparison.compare import compare_once
from nbviz.comparison.tables import as_text

ABOUT = """Print each group's final and best return, with confidence intervals.

Final and best are the centres of the runs' last and best smoothed values."""
EXAMPLES = """
nbviz summary runs --by name
nbviz summary -g DQN runs/dqn-* -g PPO logs/ppo-* --window 100 --target 475
nbviz summary ~/ray_results/sweep --by lr --format csv > results.csv
"""


def add_arguments(parser: parsing.Parser) -> None:
    parser.add_argument(
        "--format", choices=["text", "csv", "json"], default="text", help="(default: text)"
    )
    parsing.add_comparing(parser)


def run(given: argparse.Namespace) -> int:
    options = parsing.options_of(given)
    table = compare_once(parsing.grouping_of(given), options).table
    if given.format == "csv":
        print(table.rename(index=_as_text).to_csv(lineterminator="\n"), end="")
    elif given.format == "json":
        print(table.reset_index().to_json(orient="records", indent=2, double_precision=15))
    else:
        print(as_text(table, given.panels))
    return 0


def _as_text(label: object) -> object:
    """A spreadsheet would run a label that starts with one of these as a formula."""
    return re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", label) if isinstance(label, str) else label
