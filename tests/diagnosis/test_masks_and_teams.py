"""Envs that forbid some actions, and envs with several agents."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from nbviz import Evaluator, Run, diagnose


def words(diagnosis):
    return " ".join(repr(diagnosis).split())


def first_free(observation):
    return observation["action_mask"].argmax()


def test_tic_tac_toe_gets_legal_moves_and_no_finding(tmp_path, caplog):
    with Run(show=False, evaluator=Evaluator(first_free, episodes=5), directory=tmp_path) as run:
        env = run.watch(pettingzoo.make("aec", "classic/tictactoe-v3", screen_height=100))
        for _ in range(10):
            env.reset()
            for _ in env.agent_iter():
                observation, _, *ends, _ = env.last()
                env.step(None if any(ends) else first_free(observation))
    for source in (run, tmp_path):
        diagnosis = diagnose(source)
        assert diagnosis.findings.empty
        assert "no_reward: What one agent wins another loses" in words(diagnosis)
    assert "Illegal" not in caplog.text


class Leaving(pettingzoo.ParallelEnv):
    """Two agents play one step and three. Each is paid its action, and only 1 is allowed."""

    metadata = {"render_modes": [], "name": "leaving"}  # noqa: RUF012
    possible_agents, render_mode = ("early", "late"), None
    seen, moves = spaces.Box(0, 9, (1,)), spaces.Discrete(3)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.moves

    def each(self, value):
        return dict.fromkeys(self.agents, value)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.each(np.float32([0])), self.each({"action_mask": np.int8([0, 1, 0])})

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        over = {agent: agent == "early" or self.time == 3 for agent in self.agents}
        infos = self.each({"action_mask": np.int8([0, 1, 0])})
        result = self.each(np.float32([self.time])), actions, over, self.each(False), infos
        self.agents = [agent for agent in self.agents if not over[agent]]
        return result


def test_an_agent_who_has_left_is_no_nan_and_takes_no_random_action():
    with Run(show=False, evaluator=Evaluator(lambda _: 2, Leaving, episodes=5)) as run:
        pass
    diagnosis = diagnose(run)
    assert diagnosis.findings.empty
    assert "is 8 over 5 episodes. Random actions get 4 on" in words(diagnosis)


class OneAllowed(gym.Env):
    """Ten steps. The one action that is allowed pays 1, and any other costs 100."""

    def __init__(self, in_observation, multi):
        self.action_space = spaces.MultiDiscrete([2, 3]) if multi else spaces.Discrete(5)
        self.mask = np.int8([0, 1, 0, 0, 1] if multi else [0, 0, 0, 1, 0])
        self.allowed = [1, 2] if multi else 3
        key = "action_mask" if in_observation else "other"
        self.observation_space = spaces.Dict({key: spaces.MultiBinary(5)})
        self.observation = {key: self.mask}
        if not in_observation:
            self.action_masks = self.mask.copy

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observation, {}

    def step(self, action):
        self.steps += 1
        reward = 1 if np.array_equal(action, self.allowed) else -100
        return self.observation, reward, self.steps == 10, False, {}


@pytest.mark.parametrize("in_observation", [False, True])
@pytest.mark.parametrize("multi", [False, True])
def test_random_actions_keep_to_the_mask(in_observation, multi):
    with Run(show=False) as run:
        run.log_episodes([10] * 8, [10] * 8)
    assert "Random actions get 10." in words(diagnose(run, env=OneAllowed(in_observation, multi)))
