"""What the commands share: their parser, their messages, and the naming of runs."""

from __future__ import annotations

import argparse
import sys
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import NoReturn

from nbviz.comparison.groups import Grouping
from nbviz.comparison.options import Options
from nbviz.comparison.tables import printable
from nbviz.core import checks
from nbviz.curves.bands import CENTERS
from nbviz.curves.smoothing import METHODS
from nbviz.readers.loading import find_runs


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, about: str, examples: str, **_: object) -> None:
        super().__init__(
            prog,
            description=about,
            epilog=f"examples:{textwrap.indent(examples, '  ')}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # Or each new option could break somebody's script.
        )

    def error(self, message: str) -> NoReturn:
        tell("error", f"{' '.join(message.splitlines())}. See {self.prog} --help.")
        sys.exit(2)


def tell(kind: str, message: object) -> None:
    print(f"nbviz: {kind}: {printable(str(message))}", file=sys.stderr, flush=True)


def count(text: str) -> int:
    """A whole number, which may be typed as ``50_000`` or ``5e4``."""
    return checks.count("", float(text), least=0)


def positive_count(text: str) -> int:
    return checks.count("", float(text))


def add_comparing(parser: Parser) -> None:
    """The runs, and the options that a figure and a table both have."""
    add = parser.add_argument_group("runs").add_argument
    add(
        "runs",
        nargs="*",
        metavar="RUN",
        help="a log, a run's folder, a folder of runs or a quoted pattern. Each is a group, but "
        "runs whose names differ only in a last number share one",
    )
    add(
        "-g",
        "--group",
        nargs="+",
        action="append",
        default=[],
        metavar=("LABEL", "RUN"),
        help="a label, and the runs that get it. May be repeated",
    )
    add(
        "--by",
        action="append",
        metavar="KEY",
        help="split the runs by a key of their config, by a {key} of a pattern, or by 'name'. May "
        "be repeated",
    )
    add("--panels", metavar="KEY", help="keep the runs apart by this key too, such as env")
    add(
        "--run",
        dest="repeats",
        nargs="*",
        metavar="COLUMN",
        help="the columns that tell a table's repeats apart",
    )
    add("--keep-failed", action="store_true", help="keep runs that failed or were killed")
    add = parser.add_argument_group("statistics").add_argument
    add("--metric", help="return (the default), length, eval_return or a logged name")
    add("--metrics", dest="metric", nargs="+", metavar="METRIC", help="several of those")
    add("--x", metavar="AXIS", help="steps (the default), time, episodes or a column's name")
    add("--smooth", choices=[*METHODS, "none"], help="each run's trailing average (default: mean)")
    add("--window", type=positive_count, metavar="N", help="its points (default: to suit each run)")
    add(
        "--center", choices=CENTERS, help="over runs; iqm is the interquartile mean (default: mean)"
    )
    add("--target", type=float, metavar="VALUE", help="a value to reach")
    add("--seed", type=count, metavar="N", help="of the bootstrap (default: 0)")


def options_of(given: argparse.Namespace) -> Options:
    names = {option.name for option in fields(Options)}
    chosen = {name: v for name, v in vars(given).items() if name in names and v is not None}
    chosen.update({name: None for name in ("smooth", "band") if chosen.get(name) == "none"})
    return Options(**chosen)


def grouping_of(given: argparse.Namespace, *, following: bool = False) -> Grouping:
    if not given.runs and not given.group:
        raise ValueError("Name at least one run, or a folder of runs. See --help.")
    runs = _without_strays(given.runs, following)
    groups = {run: [run] for run in runs}
    for label, *members in given.group:
        if not members:
            raise ValueError(f"--group needs a label and then its runs, but has only {label!r}.")
        groups.setdefault(label, []).extend(_without_strays(members, following))
    chosen = groups if given.group else runs
    return Grouping(chosen, given.by, given.panels, given.keep_failed, x=given.x, run=given.repeats)


def _without_strays(runs: list[str], following: bool) -> list[str]:
    """The shell's ``runs/*`` also gives the notes and pictures that lie beside the runs."""
    # As with a quoted pattern, a folder of loose tables counts only if no folder has a tool's logs.
    tables = not any(Path(run).is_dir() and find_runs(run, tables=False) for run in runs)
    strays = [run for run in runs if _is_stray(run, following, tables)] if len(runs) > 1 else []
    if not strays or len(strays) == len(runs):
        return runs
    more = f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
    checks.warn(f"Left out what holds no logs: {', '.join(strays[:5])}{more}.")
    return [run for run in runs if run not in strays]


def _is_stray(run: str, following: bool, tables: bool) -> bool:
    path = Path(run)
    # An empty folder that is being followed may be a run that has yet to write.
    could_hold_logs = path.is_file() or (path.is_dir() and not following)
    return could_hold_logs and not find_runs(path, tables=tables)
