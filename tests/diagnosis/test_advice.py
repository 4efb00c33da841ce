"""Advice is something that this user can type."""

import inspect
import re

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN, PPO, TD3
from stable_baselines3.common.vec_env import VecCheckNan, VecNormalize

import nbviz
from nbviz import agents

AGENTS = {
    "QLearning": lambda: agents.QLearning("FrozenLake-v1"),
    "PPO": lambda: agents.PPO("CartPole-v1"),
    "SB3 PPO": lambda: PPO("MlpPolicy", "CartPole-v1", n_steps=64),
    "SB3 DQN": lambda: DQN("MlpPolicy", "CartPole-v1", buffer_size=9),
    "SB3 TD3": lambda: TD3("MlpPolicy", "Pendulum-v1", buffer_size=9),
}
FALL = np.r_[np.linspace(200, 4_000, 30), [4_000] * 30, [400] * 40]
TRAININGS = [[0] * 30, [*FALL, np.nan]]
"""Their returns: no reward; and a collapse and a NaN, far above an untrained agent's evaluation."""


class Flat(gym.Wrapper):
    """Thirty steps that pay 1 each, so that no policy is better than another."""

    def reset(self, **options):
        self.left = 30
        self.seen, info = self.env.reset(**options)
        return self.seen, info

    def step(self, action):
        self.left -= 1
        return self.seen, 1.0, self.left == 0, False, {}


def advice_to(agent):
    """By kind of finding, from trainings that are only logged."""
    name = agent.env.envs[0].spec.id if hasattr(agent.env, "envs") else agent.env.spec.id
    found = {}
    for returns in TRAININGS:
        evaluator = nbviz.Evaluator(agent, lambda: Flat(gym.make(name)), episodes=1)
        with nbviz.Run(evaluator=evaluator, show=False) as run:
            for value in returns:
                run.advance(30)
                run.log_episode(value, 30)
        table = nbviz.diagnose(run).findings
        found |= {row.kind: row.message.partition("Try: ")[2] for row in table.itertuples()}
    return found


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", AGENTS)
def test_each_argument_in_the_advice_is_the_agents_or_trains(name):
    agent = AGENTS[name]()
    advice = advice_to(agent)
    assert {"no_reward", "evaluation_gap", "collapse", "not_finite"} <= set(advice)
    words = " ".join(advice.values())
    takers = (type(agent), nbviz.train, nbviz.Evaluator, VecCheckNan, VecNormalize)
    known = {argument for taker in takers for argument in inspect.signature(taker).parameters}
    named = set(re.findall(r" (\w+)=", words))
    assert {"learning_rate", "total_steps"} <= named <= known
    assert ("deterministic=False" in words) == (name in ("SB3 PPO", "SB3 DQN"))
    assert ("Vec" in words) == name.startswith("SB3")
    assert "your own code" not in words


def test_another_tools_log_gets_no_advice_that_needs_a_run(tmp_path):
    rows = "".join(f"{value},30,{n}\n" for n, value in enumerate(FALL))
    (tmp_path / "monitor.csv").write_text(f'#{{"t_start": 0}}\nr,l,t\n{rows}')
    [message] = nbviz.diagnose(tmp_path).findings.message
    assert message.endswith("Try: Divide the learning rate by 10.")
