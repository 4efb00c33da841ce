"""The ``nbviz`` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from nbviz import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="nbviz")
    parser.add_argument("--version", action="version", version=f"nbviz {__version__}")
    parser.parse_args(arguments)
    parser.print_help()
    return 0
