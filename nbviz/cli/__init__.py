"""The ``nbviz`` command."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence

from nbviz import __version__
from nbviz.cli import demo, plot, replay, stop, summary
from nbviz.cli.parsing import Parser, tell

__all__ = ["main"]

_EXAMPLES = """
nbviz demo
nbviz plot runs --by name -o curves.png
nbviz summary runs --by name --target 475
nbviz replay runs/dqn-0 -o dqn.html
nbviz stop runs/dqn-0
"""
_EXPLAINED = (OSError, ValueError, TypeError, RuntimeError, ImportError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. A failure is one line; ``python -X dev -m nbviz`` shows it all."""
    parser = Parser("nbviz", "See reinforcement-learning runs without a notebook.", _EXAMPLES)
    parser.add_argument("--version", action="version", version=f"nbviz {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (demo, plot, summary, replay, stop):
        name, about = module.__name__.rpartition(".")[2], module.ABOUT
        command = commands.add_parser(
            name, help=about.partition("\n")[0], about=about, examples=module.EXAMPLES
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may be in any script.
    given = parser.parse_args(arguments)
    if "run" not in given:
        parser.print_help()
        return 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            status: int = given.run(given)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("error", "Interrupted.")
        return 130
    except BrokenPipeError:  # As under `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        kind = "" if isinstance(error, _EXPLAINED) else f"{type(error).__name__}: "
        tell("error", " ".join(f"{kind}{error}".splitlines()))
        return 1
    return status
