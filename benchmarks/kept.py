"""What keeping training episodes costs: ``python -m benchmarks.kept [STEPS]``. Linux only.

Time: Stable-Baselines3's PPO trains in a fresh kernel, shown and with a folder, but with no
evaluations, whose time would make the share look smaller. Two trainings differ by more than 1%
through drift alone. So besides a training with the keeping switched off, the added work is timed
directly, in the CPU time of the threads that do it. Noting is the recorder's time less that of the
env inside it, and less what the stopwatch around that env costs in the training that keeps none.
With workers, the noting is theirs and is left out. The rendering process is given apart, as of the
run's end.

Memory: what tracemalloc finds at the end of a run, and of one ten times as long, on an env of
Hopper's sizes. Its episodes have 1,000 steps, or never end.
"""

import json
import sys
import tempfile
import time
import tracemalloc

import gymnasium as gym
import numpy as np

import nbviz
from benchmarks.kernel import Stopwatch, printed_by
from benchmarks.memory import Walker, held

STEPS = 50_000
TRAININGS = {
    "CartPole": {"env_id": "CartPole-v1"},
    "CartPole in four workers": {"env_id": "CartPole-v1", "workers": 4},
    "normalised Hopper": {"env_id": "Hopper-v5", "normalizes": True},
}


def new_model(env_id, workers=0, normalizes=False):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

    torch.set_num_threads(1)
    env = make_vec_env(env_id, workers or 1, vec_env_cls=SubprocVecEnv if workers else None)
    return PPO("MlpPolicy", VecNormalize(env) if normalizes else env, seed=0)


def train(steps, keeps, **training):
    import psutil
    from stable_baselines3.common.monitor import Monitor

    from nbviz.dashboard.scene_clips import SceneClips
    from nbviz.playback.kept_clips import KeptEpisodeClips
    from nbviz.plot import episodes
    from nbviz.run.episode_recorder import EpisodeRecorder
    from nbviz.run.keeper import Keeper
    from nbviz.run.tap import BatchTap
    from nbviz.storage.kept import KeptWriter

    model = new_model(**training)
    if not keeps:
        BatchTap.record = lambda _: None
    inner = Stopwatch((Monitor, "step", "reset"), clock=time.perf_counter)
    outer = EpisodeRecorder if keeps else Monitor
    parts = {
        "noting": Stopwatch((outer, "step", "reset"), clock=time.perf_counter),
        "choosing": Stopwatch((BatchTap, "record"), (Keeper, "offer")),
        "marks": Stopwatch((episodes, "paint_kept"), (SceneClips, "_with_kept")),
        "asking for clips": Stopwatch((KeptEpisodeClips, "update", "_render")),
        "writing": Stopwatch((KeptWriter, "write")),
    }
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        nbviz.train(model, total_steps=steps, eval_episodes=0, directory=folder)
        cpu = time.process_time() - start
    seconds = {name: part.seconds for name, part in parts.items()}
    seconds["noting"] -= inner.seconds
    children = psutil.Process().children()
    renderers = [one for one in children if "worker_process" in " ".join(one.cmdline())]
    rendering = sum(sum(one.cpu_times()[:2]) for one in renderers)
    model.env.close()
    print(json.dumps({"cpu": cpu, "parts": seconds, "env": inner.seconds, "rendering": rendering}))


def measure(steps, keeps, training):
    call = f"kept.train({steps}, {keeps}, **{training})"
    return json.loads(printed_by(f"from benchmarks import kept\n{call}"))


def report_time(steps):
    for name, training in TRAININGS.items():
        base, times = (measure(steps, keeps, training) for keeps in (False, True))
        times["parts"]["noting"] -= base["parts"]["noting"] * times["env"] / (base["env"] or 1)
        added = sum(times["parts"].values())
        rest = times["cpu"] - added
        shares = ", ".join(f"{part} {one / rest:.2%}" for part, one in times["parts"].items())
        print(f"{name}, {steps:,} steps: {added / rest:.2%} on top of {rest:.1f} s ({shares})")
        print(f"  {times['cpu'] / base['cpu']:.3f} times a training that keeps none")
        print(f"  the rendering process: {times['rendering']:.1f} s of CPU")


def memory_after(steps, limit):
    env = gym.wrappers.TimeLimit(Walker(), limit) if limit else Walker()
    with nbviz.Run(total_steps=steps, show=False) as run:
        env = run.watch(env)
        env.reset(seed=0)
        for _ in run.steps():
            if env.step(np.zeros(3, np.float32))[3]:
                env.reset()
        return held(), tracemalloc.get_traced_memory()[1] / 1e6


def report_memory(steps):
    memory_after(2_000, 1_000)  # So that imports are not counted.
    for name, limit in (("episodes of 1,000 steps", 1_000), ("an endless episode", None)):
        for count in (steps, 10 * steps):
            tracemalloc.start()
            now, peak = memory_after(count, limit)
            tracemalloc.stop()
            print(f"{name}, {count:,} steps: {now:.2f} MB at the end, {peak:.2f} MB at most")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else STEPS
    report_memory(count)
    report_time(count)
