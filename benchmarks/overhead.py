"""What watching costs a training: ``python -m benchmarks.overhead``.

Two trainings with the same settings and number of steps run in one real kernel: one with
the live dashboard and one without. A machine's speed drifts by more than the effect, so they take
turns, one rollout each, and each is charged the process's CPU time during its turns. The
dashboard's clock is stopped while the other has its turn. Nothing is evaluated. The figure covers
the whole run, first and last pictures included; matplotlib has been imported beforehand.
"""

import threading
import time

import nbviz
from benchmarks.kernel import Pictures, in_kernel
from nbviz import plot

SECONDS = 30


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
        run._dashboard.due += away
        run._train._origin += away


class AtIterationEnd(nbviz.Callback):
    def __init__(self, call):
        self.on_train_iteration_end = lambda context: call()


def compare(name, plain, watched, plots):
    def turn():
        turns.give(run)
        if run._train._time > SECONDS:
            run.stop()

    turns = Turns(plain)
    start = time.process_time()
    with Pictures() as pictures, nbviz.Run([*plots, AtIterationEnd(turn)]) as run:
        watched(run)
    ours = time.process_time() - start - turns.cpu
    print(
        f"{name}: without {turns.cpu:.1f} s, with {ours:.1f} s, {ours / turns.cpu - 1:+.1%}, "
        f"at {pictures.count / run._train._time:.1f} refreshes a second"
    )


def agent():
    return nbviz.agents.PPO("CartPole-v1", seed=0, rollout_steps=256)


def plain_agent(turns):
    with nbviz.Run([AtIterationEnd(turns.give_back)], show=False) as run:
        agent().learn(run)


def model():
    from stable_baselines3 import PPO

    return PPO("MlpPolicy", "CartPole-v1", n_steps=256, seed=0)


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
    curves = [plot.Returns(), plot.Loss()]
    compare("agents.PPO, live curves", plain_agent, lambda run: agent().learn(run), curves)
    compare("agents.PPO, default dashboard", plain_agent, lambda run: agent().learn(run), [])
    compare("SB3 PPO, default dashboard", plain_model, watched_model, [])


if __name__ == "__main__":
    in_kernel("benchmarks.overhead")
