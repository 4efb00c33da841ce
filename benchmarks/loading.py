"""A million monitor episodes: ``nbviz.load`` against Stable-Baselines3's ``load_results``.

Target: a ratio of at most 1.

Method: files in Monitor's own form (a JSON header, CRLF rows, six decimals) are written to a
temporary folder. Both readers first read each folder once, which warms the file cache and checks
that they agree. They then take turns, and each figure is the median CPU time of nine reads.
nbviz's time includes making ``.episodes``, so that both end with a pandas table.

Run with ``python -m benchmarks.loading``.
"""

import json
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from stable_baselines3.common.monitor import load_results

import nbviz

EPISODES = 1_000_000
REPEATS = 9
CASES = {
    "1 worker": {"workers": 1},
    "8 workers": {"workers": 8},
    "64 workers": {"workers": 64},
    "8 workers, is_success": {"workers": 8, "success": True},
    "1 worker, half-written line": {"workers": 1, "tail": "12.5,3"},
}


def write(folder: Path, workers: int, success: bool = False, tail: str = "") -> None:
    rng = np.random.default_rng(0)
    rows = EPISODES // workers
    for worker in range(workers):
        table = pd.DataFrame(
            {
                "r": rng.normal(200, 100, rows).round(6),
                "l": rng.integers(10, 500, rows),
                "t": rng.uniform(0.01, 0.2, rows).cumsum().round(6),
            }
        )
        if success:
            table["is_success"] = rng.random(rows) < 0.5
        header = json.dumps({"t_start": 1.7e9 + worker / 8, "env_id": "CartPole-v1"})
        body = table.to_csv(index=False, lineterminator="\r\n")
        (folder / f"{worker}.monitor.csv").write_bytes(f"#{header}\n{body}{tail}".encode())


def cpu_seconds(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def ours(folder: str) -> pd.DataFrame:
    return nbviz.load(folder).episodes


def main() -> None:
    warnings.filterwarnings("ignore", "Skipped 1 row")
    print(f"{'case':<30}{'nbviz':>10}{'SB3':>10}{'ratio':>8}")
    for name, options in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), **options)
            episodes, theirs = ours(folder), load_results(folder).dropna()
            np.testing.assert_allclose(episodes.time, theirs.t, atol=1e-5)
            np.testing.assert_array_equal(np.sort(episodes.episode_return), np.sort(theirs.r))
            turns = [
                (cpu_seconds(ours, folder), cpu_seconds(load_results, folder))
                for _ in range(REPEATS)
            ]
        mine, peer = map(statistics.median, zip(*turns, strict=True))
        print(f"{name:<30}{mine * 1e3:>7.0f} ms{peer * 1e3:>7.0f} ms{mine / peer:>8.2f}")


if __name__ == "__main__":
    main()
