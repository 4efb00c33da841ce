"""A table of 1,000 run folders, against loading them.

Target: ``nbviz.runs`` takes under 2 s.

Method: one real run of Q-learning, with its config and evaluations, is copied 1,000 times, without
its checkpoints. ``runs`` lists them all. ``load`` is timed on a tenth of them, and scaled. Each
figure is the median wall time of three, with the files in the system's cache.

Run with ``python -m benchmarks.listing``.
"""

import shutil
import statistics
import tempfile
import timeit
from pathlib import Path

import nbviz

RUNS = 1_000


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        first, folder = Path(root, "first"), Path(root, "runs")
        agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
        nbviz.train(agent, total_steps=20_000, directory=first, show=False)
        for number in range(RUNS):
            shutil.copytree(first, folder / str(number), ignore=shutil.ignore_patterns("check*"))
        assert nbviz.runs(folder).final.notna().sum() == RUNS
        some = list(folder.iterdir())[::10]
        listing, loading = (
            statistics.median(timeit.repeat(work, number=1, repeat=3))
            for work in (lambda: nbviz.runs(f"{folder}/*"), lambda: list(map(nbviz.load, some)))
        )
    print(f"runs: {listing:.2f} s (target: under 2)   load of each: {loading * 10:.2f} s")


if __name__ == "__main__":
    main()
