"""The live dashboard beside what it replaces: ``python -m benchmarks.live``.

Everything runs in one real kernel and is timed in CPU seconds of the whole process. A refresh adds
a point to each of two growing curves, and sends them: livelossplot a picture, and nbviz a scene
that the browser draws. The browser's time counts on neither side. A played frame includes the env's
step and render. The watched step takes the quickest of many short rounds that alternate with the
bare env's.
"""

import itertools
import time
import tracemalloc

import gymnasium as gym
import numpy as np

import nbviz
from benchmarks.kernel import Stopwatch, cpu_time, in_kernel
from nbviz import plot
from nbviz.charts.live import LiveView


def balance(observation):
    return int(observation @ [0.1, 0.5, 10, 2] > 0)


def refresh(points):
    from livelossplot import PlotLosses
    from livelossplot.outputs import MatplotlibPlot

    rng = np.random.default_rng(0)
    losses, rewards = (np.arange(points) * rng.random((2, points))).tolist()
    sizes = itertools.count(points)

    def growing():
        return dict(zip(("loss", "reward"), (next(sizes) * rng.random(2)).tolist(), strict=True))

    theirs = PlotLosses(outputs=[MatplotlibPlot()])
    for loss, reward in zip(losses, rewards, strict=True):
        theirs.update({"loss": loss, "reward": reward})

    def their_refresh():
        theirs.update(growing())
        theirs.send()

    def our_refresh():
        run.log(growing())
        run.refresh()

    their_refresh()
    peer = cpu_time(their_refresh, 10 if points < 10**5 else 2)
    theirs = None
    with nbviz.Run([plot.Loss(), plot.Metrics("reward")]) as run:
        for loss, reward in zip(losses, rewards, strict=True):
            run.log(loss=loss, reward=reward)
        our_refresh()
        ours = cpu_time(our_refresh, 200)
    report(f"refresh of two curves, {points:,} points each", "livelossplot", peer, ours)


def played_frame():
    import matplotlib.pyplot as plt
    from IPython.display import clear_output

    env = gym.make("CartPole-v1", render_mode="rgb_array")
    observations, actions = [env.reset(seed=0)[0]], []

    def their_frame():
        actions.append(balance(observations[-1]))
        observations.append(env.step(actions[-1])[0])
        clear_output(wait=True)
        _, (picture, rewards, bars) = plt.subplots(1, 3, figsize=(10.8, 2.7), dpi=100)
        picture.imshow(env.render())
        picture.set_axis_off()
        rewards.plot(np.arange(len(actions)))
        bars.bar(["left", "right"], np.bincount(actions, minlength=2))
        plt.show()

    class Clock(nbviz.Callback):
        def on_play_episode_begin(self, context):
            self.start = time.process_time(), time.perf_counter()

        def on_play_episode_end(self, context):
            self.cpu = time.process_time() - self.start[0]
            self.wall = time.perf_counter() - self.start[1]

    their_frame()
    peer = cpu_time(their_frame, 20)
    clock = Clock()
    updates = Stopwatch((LiveView, "update"))
    callbacks = [plot.Frame(), plot.StepRewards(), plot.Actions(), clock]
    steps = len(nbviz.play(balance, "CartPole-v1", callbacks=callbacks, seed=0).episodes[0])
    drawn = min(updates.calls, steps)
    report("played frame with two panels, filming too", "a new figure", peer, clock.cpu / drawn)
    print(f"  {steps} steps at 50 a second took {clock.wall:.2f} s, and {drawn} were drawn")


def watched_step():
    actions = np.random.default_rng(0).integers(2, size=2_000).tolist()

    def drive(env):
        env.reset(seed=0)
        start = time.process_time()
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return (time.process_time() - start) / len(actions)

    with nbviz.Run(show=False) as run:
        envs = gym.make("CartPole-v1"), run.watch(gym.make("CartPole-v1"))
        bare, watched = np.min([[drive(env) for env in envs] for _ in range(60)], axis=0)
    print(f"CartPole step: bare {bare * 1e6:.1f} µs, watched {watched * 1e6:.1f} µs, ", end="")
    print(f"{watched / bare:.2f} times")


def memory():
    with nbviz.Run(show=False) as run:
        tracemalloc.start()
        for step in range(300_000):
            run.log(loss=step / 7)
        print(f"memory: {tracemalloc.get_traced_memory()[0] / 300_000:.0f} bytes a logged point")
        tracemalloc.stop()


def report(work, name, peer, ours):
    print(f"{work}: {name} {peer * 1e3:.0f} ms, nbviz {ours * 1e3:.1f} ms, ", end="")
    print(f"{peer / ours:.1f} times faster")


def measure():
    refresh(1_000)
    played_frame()
    watched_step()
    memory()
    refresh(1_000_000)


if __name__ == "__main__":
    in_kernel("benchmarks.live")
