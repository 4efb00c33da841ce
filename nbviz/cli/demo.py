"""``nbviz demo``."""

from __future__ import annotations

import argparse
import shlex

import gymnasium as gym

import nbviz
from nbviz import plot
from nbviz.cli import parsing
from nbviz.comparison.tables import printable
from nbviz.core.checks import as_path

ABOUT = """Train a small agent, and write its dashboard and a replay page.

Q-learning learns to drive Gymnasium's taxi, in a few seconds and with no extras.
An earlier demo in the same folder is replaced."""
EXAMPLES = """
nbviz demo
nbviz demo -o half-trained --steps 30000 --seed 1
"""


def add_arguments(parser: parsing.Parser) -> None:
    add = parser.add_argument
    usual = "(default: %(default)s)"
    add("-o", "--output", default="nbviz-demo", metavar="FOLDER", help=usual)
    add("--steps", type=parsing.positive_count, default=80_000, metavar="N", help=usual)
    add("--seed", type=parsing.count, default=0, metavar="N", help=usual)


def run(given: argparse.Namespace) -> int:
    from nbviz.display import figures, images  # So that --help does not wait for matplotlib.

    folder = as_path("--output", given.output)
    kept, picture, page = folder / "demo-run", folder / "dashboard.png", folder / "replay.html"
    folder.mkdir(parents=True, exist_ok=True)
    taxi = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
    agent = nbviz.agents.QLearning(taxi, seed=given.seed, learning_rate=0.8)
    print(f"Training Q-learning on {taxi} for {given.steps:,} steps.", flush=True)
    curves = [plot.Returns(), plot.Lengths(), plot.Loss(), plot.Metrics("epsilon")]
    trained = nbviz.train(
        agent,
        total_steps=given.steps,
        callbacks=[plot.Frame(), *curves, plot.Actions()],
        directory=kept,
        overwrite=True,
        name=f"Q-learning on {taxi}",
    )
    if trained.step < given.steps:
        raise KeyboardInterrupt  # train() has ended the run cleanly, and kept the interrupt.
    picture.write_bytes(images.png(figures.sharp_pixels(trained.figure)))
    nbviz.replay(trained).save(page)
    returns = trained.history.evaluations["return_mean"]
    lines = [
        f"The mean evaluation return went from {returns.iloc[0]:g} to {returns.iloc[-1]:g}.",
        f"Dashboard: {picture}",
        f"Replay:    {page}",
        f"Run:       {kept}",
        f"Open the replay in a browser, or try: nbviz summary {shlex.quote(str(kept))}",
    ]
    print(printable("\n".join(lines)))
    return 0
