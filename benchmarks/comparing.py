"""Comparing 100 runs of 100,000 episodes, against loading them.

Targets: comparing takes under 3 times as long as loading, and ten times the data costs at most
about ten times the time and the memory.

Method: Monitor logs of unequal length in steps are written to a temporary folder, in four groups.
"load" is ``nbviz.load`` of each. "compare" starts from the same paths, so it includes loading, and
ends with the table, the curves and the picture. They take turns, and each figure is the median CPU
time of three. Memory is the peak that ``tracemalloc`` sees, in a pass of its own.

Run with ``python -m benchmarks.comparing``.
"""

import statistics
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nbviz

RUNS, EPISODES, GROUPS, REPEATS = 100, 100_000, 4, 3
CASES = {
    "defaults": {},
    "exponential average, IQM": {"smooth": "ema", "center": "iqm"},
    "moving median, median": {"smooth": "median", "center": "median"},
    "each run, lengths": {"each_run": True, "lengths": True},
}


def write(folder: Path, runs: int, episodes: int) -> Path:
    rng = np.random.default_rng(0)
    for run in range(runs):
        table = {
            "r": (np.linspace(0, 400 + run, episodes) + rng.normal(0, 100, episodes)).round(6),
            "l": rng.integers(10, 300 + 2 * run, episodes),
            "t": rng.uniform(0.01, 0.2, episodes).cumsum().round(6),
        }
        path = folder / f"group{run % GROUPS}-{run}" / "monitor.csv"
        path.parent.mkdir(parents=True)
        path.write_text('#{"t_start": 1.7e9}\n' + pd.DataFrame(table).to_csv(index=False))
    return folder


def load(folder: Path) -> list[nbviz.History]:
    return [nbviz.load(run) for run in folder.iterdir()]


def compare(folder: Path, **options) -> None:
    comparison = nbviz.compare(folder, by="name", **options)
    assert comparison.table.runs.sum() == len(list(folder.iterdir()))
    assert len(comparison.curves)
    comparison.save(folder.with_suffix(".png"))


def cpu_seconds(*works) -> list[float]:
    """The median of each, as they take turns."""
    turns = [[] for _ in works]
    for _ in range(REPEATS):
        for work, times in zip(works, turns, strict=True):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return [statistics.median(times) for times in turns]


def peak_bytes(work) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        full = write(Path(root, "full"), RUNS, EPISODES)
        tenths = {
            "ten times the runs": write(Path(root, "fewer"), RUNS // 10, EPISODES),
            "ten times the episodes": write(Path(root, "shorter"), RUNS, EPISODES // 10),
        }
        compare(tenths["ten times the runs"])  # Imports and fonts.
        works = [partial(compare, full, **options) for options in CASES.values()]
        loading, *comparing = cpu_seconds(partial(load, full), *works)
        print(f"{'case':<28}{'compare':>10}{'load':>10}{'ratio':>8}   target: under 3")
        for name, seconds in zip(CASES, comparing, strict=True):
            print(f"{name:<28}{seconds:>8.2f} s{loading:>8.2f} s{seconds / loading:>8.2f}")

        peak = peak_bytes(works[0])
        print(f"\n{'growth':<28}{'time':>10}{'memory':>10}           target: about 10 at most")
        for name, folder in tenths.items():
            large, small = cpu_seconds(works[0], tenth := partial(compare, folder))
            print(f"{name:<28}{large / small:>10.1f}{peak / peak_bytes(tenth):>10.1f}")
        print(f"\nPeak memory: {peak / 1e6:,.0f} MB, {peak / RUNS / EPISODES:.0f} bytes an episode")


if __name__ == "__main__":
    main()
