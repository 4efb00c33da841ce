"""A million points in one call, against TensorBoard's writer, which takes them one at a time.

Target: under a second for ``run.log`` and for ``run.log_episodes``.

Method: each call goes to a new run with a folder. "With the files" also has the start and the end
of the run, which writes every row. The folder is then loaded and compared with what was logged.
torch's ``SummaryWriter`` is timed on a fiftieth of the points, until it has closed, and scaled; an
episode is two scalars for it. Each figure is the median CPU time of three, over all threads.

Run with ``python -m benchmarks.arrays``.
"""

import statistics
import tempfile
import time

import numpy as np
from torch.utils.tensorboard import SummaryWriter

import nbviz

POINTS, PEER_SHARE, REPEATS = 1_000_000, 50, 3
STEPS = np.arange(1, POINTS + 1) * 128
VALUES = np.random.default_rng(0).normal(size=POINTS).astype(np.float32)
LENGTHS = STEPS % 500


def ours(episodes: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        with nbviz.Run(directory=folder, show=False) as run:
            called = time.process_time()
            if episodes:
                run.log_episodes(VALUES, LENGTHS, STEPS)
            else:
                run.log(loss=VALUES, step=STEPS)
            call = time.process_time() - called
        whole = time.process_time() - start
        history = nbviz.load(folder)
    kept = history.episodes.episode_return if episodes else history.metrics.value
    np.testing.assert_array_equal(kept, VALUES)
    return call, whole


def peer() -> float:
    points = list(zip(VALUES[::PEER_SHARE].tolist(), STEPS[::PEER_SHARE].tolist(), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        with SummaryWriter(folder) as writer:
            for value, step in points:
                writer.add_scalar("loss", value, step)
        return (time.process_time() - start) * PEER_SHARE


def main() -> None:
    scalars = statistics.median(peer() for _ in range(REPEATS))
    print(f"{'':<14}{'the call':>10}{'with the files':>16}{'TensorBoard':>13}{'ratio':>8}")
    for name, episodes in (("log", False), ("log_episodes", True)):
        turns = [ours(episodes) for _ in range(REPEATS)]
        call, whole = map(statistics.median, zip(*turns, strict=True))
        theirs = scalars * (2 if episodes else 1)
        print(f"{name:<14}{call:>8.2f} s{whole:>14.2f} s{theirs:>11.0f} s{whole / theirs:>8.3f}")
    print("target: the call under 1 s. The ratio is of nbviz with the files.")


if __name__ == "__main__":
    main()
