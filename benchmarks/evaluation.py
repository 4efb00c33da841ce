"""What evaluations cost: ``python -m benchmarks.evaluation``.

Ten episodes played together against the same ten played in turn, which a hook on each step
brings about. The policies are trained a little first, so that episodes have their usual length.
Each figure is the median CPU time of seven evaluations, which take turns. The env's steps
alone are the floor. The first evaluation, which also makes and checks the copies, is given apart.
"""

import statistics
import time
from functools import partial

import gymnasium as gym

import nbviz
from benchmarks.kernel import in_kernel
from nbviz import agents

REPEATS = 7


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


def measure():
    import torch

    torch.set_num_threads(1)
    episodes()


if __name__ == "__main__":
    in_kernel("benchmarks.evaluation")
