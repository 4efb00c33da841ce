"""How well, and how fast, each teaching agent learns with its defaults.

Target: each learns its lesson's env in under 60 s of one core; PPO reaches 475 on CartPole within
50,000 steps on most seeds.

Method: ``nbviz.train`` with ``show=False`` and its usual eleven evaluations of ten episodes, for
seeds 0 to 4. The time is CPU time, evaluations included and imports not. A seed has reached the
mark at the first evaluation whose mean return is at or above it.

Run with ``python -m benchmarks.agents``, or name some cases: ``python -m benchmarks.agents DQN``.
"""

import sys
import time

import nbviz
from nbviz import agents

SEEDS = range(5)
CASES = [  # The agent, its env, its arguments, the steps and the mark.
    ("PPO", "CartPole-v1", {}, 50_000, 475),
    ("DQN", "CartPole-v1", {}, 30_000, 475),
    ("QLearning", "CliffWalking-v1", {}, 30_000, -13),
    ("QLearning", "CliffWalking-v1", {"sarsa": True}, 30_000, -17),
    ("PPO", "Pendulum-v1", {}, 80_000, -250),
    ("DQN", "MountainCar-v0", {"hold": 25, "final_epsilon": 0.3}, 30_000, -150),
]


def main() -> None:
    nbviz.train(
        agents.PPO("CartPole-v1"), total_steps=10, show=False
    )  # torch imports on first use.
    for kind, env, options, steps, mark in CASES:
        name = f"{kind} on {env} {options or ''}".strip()
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        print(f"{name}: {steps:,} steps\n{'seed':>6}{f'reached {mark}':>16}{'final':>9}{'CPU':>8}")
        for seed in SEEDS:
            start = time.process_time()
            agent = getattr(agents, kind)(env, seed=seed, **options)
            table = nbviz.train(agent, total_steps=steps, show=False).history.evaluations
            seconds, final = time.process_time() - start, table.return_mean.iloc[-1]
            reached = next((f"{step:,}" for step in table.step[table.return_mean >= mark]), "never")
            print(f"{seed:>6}{reached:>16}{final:>9.1f}{seconds:>6.1f} s", flush=True)


if __name__ == "__main__":
    main()
