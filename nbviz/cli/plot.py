"""``nbviz plot``."""

from __future__ import annotations

import argparse

from nbviz.cli import parsing
from nbviz.comparison.compare import compare_once
from nbviz.comparison.follow import EVERY_SECONDS, Follower, Pace, destinations_for
from nbviz.comparison.live import LiveComparison
from nbviz.comparison.tables import printable
from nbviz.core.problems import LogError
from nbviz.curves.bands import BANDS
from nbviz.display.terminal import TerminalViewer

ABOUT = """Draw the learning curves of groups of runs.

Reads nbviz's run folders, and the logs of Stable-Baselines3, RLlib, Ray Tune,
TensorBoard and others."""
EXAMPLES = """
nbviz plot runs --by name -o curves.png
nbviz plot -g DQN runs/dqn-* -g PPO logs/ppo-* --center iqm --each-run
nbviz plot ~/ray_results/sweep --by lr --metric eval_return
nbviz plot "results/{algorithm}/{task}.csv" --by algorithm --panels task -o curves.pdf
nbviz plot "runs/*" --by name --follow -o live.png
nbviz plot "runs/*" --follow --visdom http://localhost:8097
"""
_DEFAULT = "comparison.png"


def add_arguments(parser: parsing.Parser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"a .png, .svg, .pdf or .jpg (default: {_DEFAULT}, unless --visdom is given)",
    )
    parser.add_argument("--visdom", metavar="URL", help="show it in a window of this visdom server")
    parsing.add_comparing(parser)
    add = parser.add_argument_group("figure").add_argument
    add(
        "--band",
        choices=[*BANDS, "none"],
        help="95%% confidence interval (the default), deviation, min to max, or the means above "
        "and below the centre",
    )
    for flag in ("--xlim", "--ylim"):
        add(flag, nargs=2, type=float, metavar=("LOW", "HIGH"), help="the range to show")
    add(
        "--frame-skip",
        type=parsing.positive_count,
        metavar="N",
        help="count N frames for each step",
    )
    add("--each-run", action="store_true", help="also draw each run's own line")
    add("--lengths", action="store_true", help="also draw the episodes' lengths")
    add("--title", help="of the figure, and of the visdom window")
    add = parser.add_argument_group("following").add_argument
    add(
        "-f",
        "--follow",
        action="store_true",
        help="keep it up to date until Ctrl-C, or until every run has finished. Quote a pattern, "
        "so that new runs match it",
    )
    for flag, meaning in (
        ("--every-seconds", "the pause between looks at the files (default: 2)"),
        ("--timeout", "end after this long"),
        ("--idle-timeout", "end when nothing has changed for this long, finished or not"),
    ):
        add(flag, type=float, metavar="SECONDS", help=meaning)


def run(given: argparse.Namespace) -> int:
    options = parsing.options_of(given)
    grouping = parsing.grouping_of(given, following=given.follow)
    path = _DEFAULT if given.output is None and given.visdom is None else given.output
    destinations = destinations_for(options, path, given.visdom)
    if given.follow:
        every = EVERY_SECONDS if given.every_seconds is None else given.every_seconds
        follower, viewer = Follower(grouping, options, destinations), TerminalViewer()
        pace = Pace(every, given.timeout, given.idle_timeout)
        viewer.open()
        comparison = follower.run(LiveComparison(viewer, every), pace)
        if not any(summary.scores for summary in comparison.summaries):
            raise LogError(f"There was nothing to draw. {comparison.problems()}")
        comparison.warn()
    elif {given.every_seconds, given.timeout, given.idle_timeout} != {None}:
        raise ValueError("--every-seconds, --timeout and --idle-timeout need --follow.")
    else:
        comparison = compare_once(grouping, options)
        for destination in destinations:
            destination.offer(comparison)
    if any(destination.delivered is not comparison for destination in destinations):
        return 1  # Its warning has said why.
    print(printable(f"Drew {' and '.join(filter(None, (path, given.visdom)))}"))
    return 0
