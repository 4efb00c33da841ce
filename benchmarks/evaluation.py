"""What evaluations cost: ``python -m benchmarks.evaluation``.

First, ten episodes played together against the same ten played in turn, which a hook on each step
brings about. The policies are trained a little first, so that episodes have their usual length.
Each figure is the median CPU time of seven evaluations, which take turns. The env's steps
alone are the floor. The first evaluation, which also makes and checks the copies, is given apart.

Then the whole of ``nbviz.train`` with its defaults, dashboard and evaluations included, in wall
time in a real kernel. The peer is Stable-Baselines3's own part of that same training: the time in
``learn``, less that in its callbacks. Two trainings, one after the other, differ by a third through
the machine's drift alone. What nbviz's work does to the caches is not counted.
"""

import statistics
import time
from functools import partial

import gymnasium as gym

import nbviz
from benchmarks.kernel import in_kernel
from nbviz import agents

REPEATS, STEPS = 7, 50_000


class InTurn(nbviz.Callback):
    def on_play_episode_begin(self, context):
        pass


def timed(call, clock=time.process_time):
    start = clock()
    call()
    return clock() - start


def compare(name, policy, env):
    together, in_turn = (
        nbviz.Run(callbacks, evaluator=nbviz.Evaluator(policy, env), show=False)
        for callbacks in ([], [InTurn()])
    )
    first = timed(together.__enter__)
    with in_turn:
        played = together.evaluate().episodes
        calls = (together.evaluate, in_turn.evaluate, partial(bare_steps, gym.make(env), played))
        rounds = [[timed(call) for call in calls] for _ in range(REPEATS)]
    steps = sum(map(len, played))
    ours, theirs, bare = (statistics.median(t) / steps * 1e6 for t in zip(*rounds, strict=True))
    print(
        f"{name}: {ours:.1f} against {theirs:.1f} µs a step, {theirs / ours:.1f} times faster; "
        f"the env alone {bare:.1f} µs; the first {first / steps * 1e6:.1f} µs; {steps:,} steps"
    )


def bare_steps(env, episodes):
    for episode in episodes:
        env.reset(seed=episode.seed)
        for action in episode.actions.tolist() if episode.actions.ndim == 1 else episode.actions:
            env.step(action)


def trained(agent, steps):
    nbviz.train(agent, total_steps=steps, eval_episodes=0, show=False)
    return agent


def model(env="CartPole-v1"):
    from stable_baselines3 import PPO

    return PPO("MlpPolicy", env, seed=0)


def episodes():
    for name, policy, env in (
        ("SB3 PPO", trained(model(), 12_000), "CartPole-v1"),
        ("SB3 PPO", trained(model("Hopper-v5"), 8_000), "Hopper-v5"),
        ("agents.PPO", trained(agents.PPO("CartPole-v1", seed=0), 30_000), "CartPole-v1"),
        ("agents.DQN", trained(agents.DQN("CartPole-v1", seed=0), 30_000), "CartPole-v1"),
        (
            "agents.QLearning",
            trained(agents.QLearning("FrozenLake-v1", seed=0), 50_000),
            "FrozenLake-v1",
        ),
    ):
        compare(f"{name}, {env}", policy, env)


def train_against_learn():
    from stable_baselines3.common.callbacks import CallbackList

    trainee, own = model(), [0.0]
    learn = trainee.learn

    def charged(call, sign):
        def wrapped(*args, **kwargs):
            start = time.perf_counter()
            result = call(*args, **kwargs)
            own[0] += sign * (time.perf_counter() - start)
            return result

        return wrapped

    def timed_learn(steps, callback, **options):
        callbacks = CallbackList(callback)
        for hook in ("training_start", "rollout_start", "step", "rollout_end", "training_end"):
            setattr(callbacks, f"on_{hook}", charged(getattr(callbacks, f"on_{hook}"), -1))
        return charged(learn, 1)(steps, callbacks, **options)

    trainee.learn = timed_learn
    return timed(lambda: nbviz.train(trainee, total_steps=STEPS), time.perf_counter) / own[0]


def whole_trainings():
    ratios = sorted(train_against_learn() for _ in range(3))
    print("train against learn:", ", ".join(f"{ratio:.2f}" for ratio in ratios))


def measure():
    import torch

    torch.set_num_threads(1)
    episodes()
    whole_trainings()


if __name__ == "__main__":
    in_kernel("benchmarks.evaluation")
