"""What watching costs a training: ``python -m benchmarks.overhead [REPEATS] [STEPS]``. Linux only.

Each training is Stable-Baselines3's PPO on CartPole, with one torch thread, in a fresh real kernel.
The baseline's kernel never imports nbviz. The others run as a user's would, shown and with their
defaults. Imports and making the model come before the clock starts; all that nbviz imports later
is counted. The worker is waited for after the clock stops.

Two trainings differ by several points through the machine's drift alone. So nbviz's share is also
timed directly, in the CPU time of the training thread: all but what ``learn`` spends outside
nbviz's callback and logger. That leaves out what nbviz's work does to the processor's caches.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks.kernel import Stopwatch, printed_by

STEPS, SECONDS = 50_000, 30


def new_model():
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    return PPO("MlpPolicy", "CartPole-v1", seed=0)


def timed(work):
    clocks = {"wall": time.perf_counter, "cpu": time.process_time, "thread": time.thread_time}
    starts = {name: clock() for name, clock in clocks.items()}
    work()
    return {name: clock() - starts[name] for name, clock in clocks.items()}


def plain(steps):
    model = new_model()
    times = timed(lambda: model.learn(steps))
    assert "nbviz" not in sys.modules
    print(json.dumps(times))


def watched(steps, **options):
    import nbviz
    from nbviz.charts.live import LiveView
    from nbviz.core.internal import internal
    from nbviz.dashboard.board import Dashboard
    from nbviz.evaluation.schedule import EvaluationSchedule
    from nbviz.integrations.sb3.callback import SB3Callback
    from nbviz.integrations.sb3.logger import RunOutput

    model, runs = new_model(), []
    hooks = [name for name in vars(SB3Callback) if name.startswith(("_on_", "_init_"))]
    inside = Stopwatch((SB3Callback, *hooks), (RunOutput, "write"))
    learning = Stopwatch((type(model), "learn"))
    rollouts = Stopwatch((type(model), "collect_rollouts"), clock=time.perf_counter)
    parts = {
        "evaluations": Stopwatch((EvaluationSchedule, "_evaluate")),
        "live updates": Stopwatch((Dashboard, "refresh")),
        "last picture": Stopwatch((Dashboard, "end")),
    }
    parts["importing matplotlib"] = import_apart(Dashboard)
    updates = Stopwatch((LiveView, "update"))
    times = timed(lambda: runs.append(nbviz.train(model, total_steps=steps, **options)))
    if clips := internal(runs[0]).context.clips:
        assert clips.wait(600)
        assert len(clips.ready()) == len(runs[0].history.evaluations), clips.failure
    times["theirs"] = learning.seconds - inside.seconds
    times["parts"] = {name: part.seconds for name, part in parts.items()}
    times["rate"] = updates.calls / rollouts.seconds
    print(json.dumps(times | resources()))


def import_apart(dashboard):
    """A kernel's first kept picture imports matplotlib. This times that by itself."""
    step, end = SimpleNamespace(run=lambda: __import__("nbviz.dashboard.figure")), dashboard.end
    stopwatch = Stopwatch((step, "run"))
    dashboard.end = lambda *arguments: (step.run(), end(*arguments))
    return stopwatch


def resources():
    import psutil

    worker = {"worker cpu": 0.0, "worker MB": 0.0}
    for child in psutil.Process().children(recursive=True):
        status = Path(f"/proc/{child.pid}/status").read_text()
        worker["worker MB"] += int(status.split("VmHWM:")[1].split()[0]) / 1024
        worker["worker cpu"] += sum(child.cpu_times()[:2])
    return worker | {"kernel MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def measure(call, cores):
    everything = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(everything)[:cores])  # The kernel and its worker inherit it.
    try:
        return json.loads(printed_by(f"from benchmarks import overhead\noverhead.{call}"))
    finally:
        os.sched_setaffinity(0, everything)


def report_shares(times):
    theirs, parts = times["theirs"], times["parts"]
    ours = times["thread"] - theirs
    parts = parts | {"counting and the rest": ours - sum(parts.values())}
    shares = ", ".join(f"{name} {seconds / theirs:.1%}" for name, seconds in parts.items())
    others = (times["cpu"] - times["thread"]) / theirs
    warm = ours - parts["importing matplotlib"]
    print(
        f"  timed directly: {ours / theirs:.1%} on top of SB3's {theirs:.1f} s, "
        f"{warm / theirs:.1%} where matplotlib is imported already, "
        f"{(warm - parts['last picture']) / theirs:.1%} without the last picture"
    )
    print(f"    {shares}; the kernel's other threads {others:.1%}")
    print(f"  {times['rate']:.1f} updates a second while rollouts are collected")


def main(repeats=1, steps=STEPS):
    for _ in range(repeats):
        base = measure(f"plain({steps})", 2)
        print(f"plain learn, {steps:,} steps: {base['cpu']:.1f} s of CPU, {base['wall']:.1f} s")
        for cores, name in ((2, "two cores"), (1, "one core")):
            times = measure(f"watched({steps})", cores)
            cpu, wall = (times[clock] / base[clock] for clock in ("cpu", "wall"))
            print(f"nbviz.train on {name}: {cpu:.2f} times in CPU time, {wall:.2f} in wall time")
            report_shares(times)
            print(
                f"  worker: {times['worker cpu']:.1f} s of CPU and {times['worker MB']:.0f} MB, "
                f"beside the kernel's {times['kernel MB']:.0f} MB"
            )
        seconds = SECONDS * steps / STEPS
        print(f"the default dashboard alone, for about {seconds:.0f} s:")
        report_shares(measure(f"watched({int(steps * seconds / base['cpu'])}, eval_episodes=0)", 2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
