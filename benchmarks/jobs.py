"""What a job and its view cost: ``python -m benchmarks.jobs [updates] [share] [STEPS]``. On Linux.

``updates``: the CPU time of one update of ``attach`` and of ``follow`` in a real kernel, and the
bytes that it reads, while a run of 100,000 and one of 1,000,000 episodes gain 100 rows a table.
Each has three metrics as long. Target: the same mean for both. ``follow`` smooths a run anew only
when it has grown by a thousandth, so its slowest update does grow with the run.

``share``: Stable-Baselines3's PPO is launched on 500,000 CartPole steps from a real kernel, which
shows it. nbviz's share is the CPU time of the job's process, without what ``learn`` spends outside
nbviz's callback and logger, over that time. Target: 3%. The clip worker and the view are other
processes, which delay the training only where it has no core to itself.
"""

import atexit
import json
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil

import nbviz
from benchmarks.kernel import Stopwatch, printed_by
from benchmarks.overhead import new_model
from nbviz.comparison.follow import Follower
from nbviz.comparison.groups import Grouping
from nbviz.comparison.live import LiveComparison
from nbviz.comparison.options import Options
from nbviz.core.internal import internal
from nbviz.display.viewer import Status
from nbviz.display.viewers import choose_viewer
from nbviz.jobs.folder import JobFolder
from nbviz.jobs.job_view import JobView, Look

STEPS = 500_000
LENGTHS = (100_000, 1_000_000)
NEW_ROWS, UPDATES = 100, 30


def grow(run, rows, rng):
    steps = run.step + 10 * np.arange(1, rows + 1)
    run.log_episodes(rng.normal(size=rows), np.full(rows, 10), steps)
    run.log({name: rng.normal(size=rows) for name in ("loss", "entropy", "kl")}, step=steps)
    internal(run).context.storage.flush()


def attached(folder):
    view = JobView(JobFolder(folder), Look(), choose_viewer())
    view.open()
    return lambda: view.draw(final=False)


def followed(folder):
    follower = Follower(Grouping(folder), Options(), [])
    shown = LiveComparison(choose_viewer(), 2.0)
    shown.viewer.open()
    return lambda: shown.show(follower.poll(exact=False), Status(""))


def time_updates(length):
    rng, process = np.random.default_rng(0), psutil.Process()
    with tempfile.TemporaryDirectory() as place, nbviz.Run(directory=place, show=False) as run:
        grow(run, length, rng)
        for name, update in (("attach", attached(Path(place))), ("follow", followed(place))):
            update()
            seconds, read = [], []
            for _ in range(UPDATES):
                grow(run, NEW_ROWS, rng)
                time.sleep(0.5)  # As the view does, which keeps the dashboard within its budget.
                before, began = process.io_counters().read_chars, time.thread_time()
                update()
                seconds.append(time.thread_time() - began)
                read.append(process.io_counters().read_chars - before)
            print(
                f"{name}, {length:,} episodes: {np.mean(seconds) * 1000:.1f} ms (at most "
                f"{max(seconds) * 1000:.1f}), {median(read) / 1000:.1f} kB read"
            )


def timed_model(report):
    """In the job's process."""
    from nbviz.evaluation.schedule import EvaluationSchedule
    from nbviz.integrations.sb3.callback import SB3Callback
    from nbviz.integrations.sb3.logger import RunOutput

    model = new_model()
    hooks = [name for name in vars(SB3Callback) if name.startswith(("_on_", "_init_"))]
    inside = Stopwatch((SB3Callback, *hooks), (RunOutput, "write"))
    learning = Stopwatch((type(model), "learn"))
    evaluations = Stopwatch((EvaluationSchedule, "_evaluate"))
    began = time.process_time()

    @atexit.register  # After the worker has been ended, whose time then counts as a child's.
    def write():
        theirs = learning.seconds - inside.seconds
        times = {"theirs": theirs, "ours": time.process_time() - began - theirs}
        times["evaluations"] = evaluations.seconds
        times["worker"] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        report.with_suffix(".part").write_text(json.dumps(times))
        report.with_suffix(".part").rename(report)

    return model


def time_share(steps):
    with tempfile.TemporaryDirectory() as place:
        report = Path(place, "times.json")
        job = nbviz.launch(lambda: timed_model(report), directory=f"{place}/run", total_steps=steps)
        began = time.process_time()
        while job.status == "running":
            time.sleep(2)
        job.wait()
        view = time.process_time() - began
        while not report.exists():
            time.sleep(0.1)
        times = json.loads(report.read_text())
    theirs = times["theirs"]
    print(
        f"{steps:,} steps: nbviz adds {times['ours'] / theirs:.1%} to SB3's {theirs:.0f} s "
        f"(target: 3%), {times['evaluations'] / theirs:.1%} for evaluations\n"
        f"  beside it: the clip worker {times['worker'] / theirs:.1%}, the view {view / theirs:.1%}"
    )


def main(*arguments):
    parts = [one for one in arguments if not one.isdigit()] or ["updates", "share"]
    steps = next((int(one) for one in arguments if one.isdigit()), STEPS)
    calls = {"updates": [f"time_updates({n})" for n in LENGTHS], "share": [f"time_share({steps})"]}
    for call in (call for part in parts for call in calls[part]):
        print(printed_by(f"from benchmarks import jobs\njobs.{call}"), end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
