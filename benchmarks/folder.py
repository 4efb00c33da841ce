"""The run folder against TensorBoard: the cost of logging a value, and of loading a million.

Targets: ``run.log`` to disk at most 0.2 of ``SummaryWriter.add_scalar``; ``nbviz.load`` at most
0.1 of TensorBoard's ``EventAccumulator``.

Method: times are the process's CPU time, so both writers' background threads count. A writer's
time runs from opening to closing, when all is on disk. They take turns, and each figure is the
median of five. For loading, both readers get the same million points, in ten series, and must
return them all. nbviz's time includes making ``.metrics``. TensorBoard's reader runs once, as it
is slow.

Run with ``python -m benchmarks.folder``.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import nbviz

VALUES = 50_000
POINTS = 1_000_000
REPEATS = 5


def rows(values: int, width: int) -> list[dict[str, float]]:
    names = [f"train/value_{index}" for index in range(width)]
    numbers = np.random.default_rng(0).normal(size=(values // width, width)).tolist()
    return [dict(zip(names, row, strict=True)) for row in numbers]


def ours(folder: str, logged: list[dict[str, float]], callbacks=()) -> None:
    with nbviz.Run(callbacks, directory=folder, show=False) as run:
        for values in logged:
            run.log(values)


def ours_with_events(folder: str, logged: list[dict[str, float]]) -> None:
    ours(folder, logged, [nbviz.log.TensorBoard()])


def theirs(folder: str, logged: list[dict[str, float]]) -> None:
    with SummaryWriter(folder) as writer:
        for step, values in enumerate(logged):
            for name, value in values.items():
                writer.add_scalar(name, value, step)


def cpu_seconds(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def writing(writer, logged: list[dict[str, float]]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return cpu_seconds(writer, folder, logged) / VALUES * 1e6


def load(folder: Path) -> None:
    assert len(nbviz.load(folder).metrics) == POINTS


def load_events(folder: Path) -> None:
    reader = EventAccumulator(str(folder / "tensorboard"), {"scalars": 0}).Reload()
    assert sum(len(reader.Scalars(tag)) for tag in reader.Tags()["scalars"]) == POINTS


def report(case: str, mine: float, peer: float, unit: str, target: str) -> None:
    print(f"{case:<38}{mine:>8.2f} {unit:<2}{peer:>10.2f} {unit:<2}{mine / peer:>8.3f}{target:>8}")


def main() -> None:
    print(f"{'case':<38}{'nbviz':>11}{'TensorBoard':>13}{'ratio':>8}{'target':>8}")
    for width in (1, 5):
        logged, writers = rows(VALUES, width), (ours, ours_with_events, theirs)
        turns = [[writing(writer, logged) for writer in writers] for _ in range(REPEATS)]
        mine, both, peer = map(statistics.median, zip(*turns, strict=True))
        report(f"a value, {width} a call", mine, peer, "µs", "0.2")
        report(f"a value, {width} a call, with event files", both, peer, "µs", "")
    with tempfile.TemporaryDirectory() as name:
        ours_with_events(name, rows(POINTS, 10))
        mine = statistics.median(cpu_seconds(load, Path(name)) for _ in range(REPEATS))
        report("loading a million points", mine, cpu_seconds(load_events, Path(name)), "s", "0.1")


if __name__ == "__main__":
    main()
