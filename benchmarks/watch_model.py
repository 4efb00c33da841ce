"""What ``run.watch_model`` costs a training of the built-in PPO. Target: under 2%.

Method: two agents with one seed train on CartPole for 30,000 steps, with nothing shown or
evaluated, and one is watched. Each has a process, since the hooks are torch's global ones. A
machine's speed drifts by more than the effect, so they take turns of 64 steps, and each is charged
its process's CPU time. Samples are spaced by the wall clock, which also runs while a side waits,
so the figure errs on the high side. The control watches neither: it is the method's own error.

Run with ``python -m benchmarks.watch_model [REPEATS]``. It takes about two minutes.
"""

import gc
import multiprocessing
import statistics
import sys
import time
import zlib
from contextlib import suppress

import gymnasium as gym

import nbviz

STEPS, TURN = 30_000, 64


class TakesTurns(gym.Wrapper):
    def __init__(self, pipe):
        super().__init__(gym.make("CartPole-v1"))
        self.pipe, self.steps = pipe, 0

    def step(self, action):
        self.steps += 1
        if self.steps % TURN == 0:
            self.pipe.send(None)
            self.pipe.recv()
        return self.env.step(action)


def train(env, steps, watched):
    agent = nbviz.agents.PPO(env, seed=0)
    gc.collect()
    start = time.process_time()
    with nbviz.Run(total_steps=steps, show=False) as run:
        if watched:
            run.watch_model(agent.network)
        agent.learn(run)
    seconds = time.process_time() - start
    weights = b"".join(one.numpy(force=True).tobytes() for one in agent.network.parameters())
    samples = (run.history.metrics.name == "model/grad_norm/actor.0").sum()
    return seconds, zlib.crc32(weights), samples


def serve(pipe):
    train("CartPole-v1", 100, watched=True)  # torch imports more on first use.
    pipe.send(None)
    with suppress(EOFError):  # The benchmark has ended.
        while True:
            watched = pipe.recv()
            pipe.send(train(TakesTurns(pipe), STEPS, watched))


def once(pipes, watched):
    """The results of the plain side and of the other. Both take the same number of turns."""
    while True:
        results = []
        for pipe, is_watched in zip(pipes, (False, watched), strict=True):
            pipe.send(is_watched)
            results.append(pipe.recv())
        if results[0] is not None:
            return results


def main():
    context, pipes = multiprocessing.get_context("spawn"), []
    for _ in range(2):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=[theirs], daemon=True).start()
        ours.recv()
        pipes.append(ours)
    costs = []
    for watched in [False, False, *[True] * int(sys.argv[1] if sys.argv[1:] else 8)]:
        (plain, weights, _), (seconds, other_weights, samples) = once(pipes, watched)
        print(
            f"{'watched' if watched else 'control'}: {seconds / plain - 1:+.1%} of {plain:.1f} s, "
            f"{samples} samples, weights {'identical' if weights == other_weights else 'DIFFER'}",
            flush=True,
        )
        costs += [seconds / plain - 1] * watched
        pipes.reverse()  # So that neither process is always the watched one.
    print(f"mean of the watched: {statistics.mean(costs):+.1%}")


if __name__ == "__main__":
    main()
