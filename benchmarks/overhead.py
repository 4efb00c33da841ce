"""What watching costs a training: ``python -m benchmarks.overhead``.

Two trainings with the same settings and number of steps run in one real kernel: one with
the live dashboard and one without. A machine's speed drifts by more than the effect, so they take
turns, one rollout each, and each is charged the process's CPU time during its turns. The
dashboard's clock is stopped while the other has its turn. Nothing is evaluated. The figure covers
the whole run, first and last pictures included; matplotlib has been imported beforehand.
The control shows nothing on either side, so its figures are the method's own error.
"""

import gc
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import nbviz
from benchmarks.kernel import Pictures, in_kernel
from nbviz import plot
from nbviz.core.internal import internal

SECONDS, REPEATS = 30, 3


class Turns:
    """Lets the plain training, on a thread of its own, run only while the watched one waits."""

    def __init__(self, train):
        self.cpu = 0.0
        self._go, self._done = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=lambda: (self._go.acquire(), train(self)), daemon=True).start()

    def give_back(self):
        self._done.release()
        self._go.acquire()

    def give(self, run):
        cpu, wall = time.process_time(), time.perf_counter()
        self._go.release()
        self._done.acquire()
        self.cpu += time.process_time() - cpu
        away = time.perf_counter() - wall
        internal(run).dashboard._due += away
        internal(run).dashboard._picture_due += away
        internal(internal(run).train).origin += away


class AtIterationEnd(nbviz.Callback):
    def __init__(self, call):
        self.on_train_iteration_end = lambda context: call()


def once(plain, watched, plots, show):
    def turn():
        turns.give(run)
        if internal(internal(run).train).time > SECONDS:
            run.stop()

    gc.collect()  # A full collection takes 1% of a run, and would fall to either side by chance.
    turns = Turns(plain)
    start = time.process_time()
    with Pictures() as pictures, nbviz.Run([*plots, AtIterationEnd(turn)], show=show) as run:
        watched(run)
    ours = time.process_time() - start - turns.cpu
    return ours / turns.cpu - 1, pictures.count / internal(internal(run).train).time


def compare(name, plain, watched, plots, show=True):
    results = []
    for _ in range(REPEATS):
        with ThreadPoolExecutor(1) as thread:  # As the other side has: malloc treats them alike.
            results.append(thread.submit(once, plain, watched, plots, show).result())
    slower = ", ".join(f"{share:+.1%}" for share, _ in sorted(results))
    rate = statistics.median(rate for _, rate in results)
    print(f"{name}: {slower} slower, at {rate:.1f} refreshes a second")


def agent():
    return nbviz.agents.PPO("CartPole-v1", seed=0)


def plain_agent(turns):
    with nbviz.Run([AtIterationEnd(turns.give_back)], show=False) as run:
        agent().learn(run)


def watched_agent(run):
    agent().learn(run)


def model():
    from stable_baselines3 import PPO

    return PPO("MlpPolicy", "CartPole-v1", seed=0)


def plain_model(turns):
    from stable_baselines3.common.callbacks import BaseCallback

    class Yielding(BaseCallback):
        def _on_rollout_start(self):
            if self.num_timesteps:
                turns.give_back()

        def _on_step(self):
            return True

    model().learn(10**9, callback=Yielding())


def watched_model(run):
    from nbviz.integrations.sb3 import SB3Callback

    model().learn(10**9, callback=SB3Callback(run))


def measure():
    import torch

    torch.set_num_threads(1)
    for warm in (agent(), model()):
        nbviz.train(warm, total_steps=256, eval_episodes=0)
    compare("control, nothing shown", plain_agent, watched_agent, [], show=False)
    compare("agents.PPO, live curves", plain_agent, watched_agent, [plot.Returns(), plot.Loss()])
    compare("agents.PPO, default dashboard", plain_agent, watched_agent, [])
    compare("SB3 PPO, default dashboard", plain_model, watched_model, [])


if __name__ == "__main__":
    in_kernel("benchmarks.overhead")
