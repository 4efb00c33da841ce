"""Each algorithm against values that can be worked out by hand."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz import agents
from nbviz.agents.memory import Memory


class Lever(gym.Env):
    """One state. Each step pays ``pay(action)``, and every third ends the episode."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, action_space, pay, terminal=False, length=3):
        self.action_space, self.pay, self.terminal = action_space, pay, terminal
        self.length, self.actions = length, []

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        self.actions.append(action)
        self.t += 1
        over = self.t == self.length
        ending = over and self.terminal, over and not self.terminal
        return np.zeros(1, np.float32), self.pay(action), *ending, {}


def learn(agent, steps, **options):
    return nbviz.train(agent, total_steps=steps, eval_episodes=0, show=False, **options)


def decide(agent):
    return agent.act(np.zeros(1, np.float32))


def test_q_learning_finds_the_exact_values_of_a_lake():
    lake = gym.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False)
    agent = agents.QLearning(lake, seed=0, gamma=0.5, learning_rate=1, final_epsilon=1)
    learn(agent, 1000)
    left, stay, right = [0.125, 0.125, 0.25], [0.125, 0.25, 0.5], [0.25, 0.5, 1]
    assert agent.q[:3].T.tolist() == [left, stay, right, stay]


def test_sarsa_values_the_policy_that_it_follows_and_q_learning_the_best_one():
    # At random, three moves in four stay: V = (1 + 3 * 0.9 V) / 4, so staying is worth 0.9 / 1.3.
    staying = {}
    for sarsa in (False, True):
        lake = gym.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
        options = {"gamma": 0.9, "learning_rate": 0.02, "final_epsilon": 1, "sarsa": sarsa}
        learn(agent := agents.QLearning(lake, seed=0, **options), 6000)
        staying[sarsa] = agent.q[0, [0, 1, 3]].mean()
    assert staying == pytest.approx({False: 0.9, True: 0.9 / 1.3}, abs=0.03)


@pytest.mark.parametrize("kind", ["DQN", "PPO"])
@pytest.mark.parametrize(("terminal", "length", "worth"), [(True, 1, 1), (False, 3, 2)])
def test_a_time_limit_keeps_a_state_s_value_and_an_end_does_not(kind, terminal, length, worth):
    env = Lever(gym.spaces.Discrete(2), lambda _: 1.0, terminal, length)
    options = {"rollout_steps": 32, "learning_rate": 0.01, "hidden": 8, "gamma": 0.5}
    agent = getattr(agents, kind)(env, seed=0, **options)
    learn(agent, 640)
    assert decide(agent).value == pytest.approx(worth, abs=0.1)  # 1 + 1/2 + 1/4 + … = 2


@pytest.mark.parametrize("kind", ["DQN", "PPO"])
def test_the_best_action_is_found_in_a_space_that_does_not_start_at_0(kind):
    env = Lever(gym.spaces.Discrete(3, start=-1), lambda a: float(a == -1), True, 1)
    agent = getattr(agents, kind)(env, seed=0, rollout_steps=64, learning_rate=0.01, hidden=8)
    learn(agent, 384)
    assert decide(agent).action == -1


def test_ppo_finds_a_continuous_action_and_its_value_among_large_rewards():
    best = np.array([0.5, -1.0])
    env = Lever(gym.spaces.Box(-2, 2, (2,)), lambda a: 1000 - 300 * np.abs(a - best).sum(), True, 1)
    agent = agents.PPO(env, seed=0, rollout_steps=128, learning_rate=0.02, hidden=8, gamma=0.5)
    learn(agent, 2560)
    assert decide(agent).action == pytest.approx(best, abs=0.2)
    assert 700 < decide(agent).value < 1050


def test_dqn_holds_random_actions_and_keeps_their_share_at_epsilon():
    env = Lever(gym.spaces.Discrete(50), lambda _: 0.0)
    options = {"epsilon": 0.5, "final_epsilon": 0.5, "learning_rate": 0, "rollout_steps": 10**4}
    agent = agents.DQN(env, seed=0, hold=4, updates=1, **options)
    learn(agent, 8000)
    actions = np.array(env.actions)
    assert (actions != decide(agent).action).mean() == pytest.approx(0.49, abs=0.04)
    starts = np.flatnonzero(np.diff(actions)) + 1
    assert (np.diff(starts)[actions[starts[:-1]] != decide(agent).action] % 4 == 0).all()


@pytest.mark.parametrize(("ceiling", "worth"), [(-1, -2), (-3, -3)])
def test_dqn_finds_a_value_below_max_value_and_never_passes_it(ceiling, worth):
    env = Lever(gym.spaces.Discrete(2), lambda _: -1.0)
    options = {"rollout_steps": 32, "learning_rate": 0.03, "hidden": 8, "gamma": 0.5}
    agent = agents.DQN(env, seed=0, max_value=ceiling, **options)
    learn(agent, 640)
    assert decide(agent).value == pytest.approx(worth, abs=0.1)
    # Far outside what it has seen, and in all three forms of the network.
    states = np.linspace(-50, 50, 21, dtype=np.float32)[:, None]
    trained = agent.network(torch.from_numpy(states)).numpy(force=True)
    assert trained.max() <= ceiling
    assert agent.network.many(states) == pytest.approx(trained, rel=1e-4)
    assert np.array([agent.act(one).q_values for one in states]) == pytest.approx(trained, rel=1e-4)


def test_dqn_refuses_a_max_value_that_is_no_finite_number():
    with pytest.raises(ValueError, match="max_value must be a finite number"):
        agents.DQN("CartPole-v1", max_value=np.inf)


def test_a_resumed_run_carries_its_schedules_on(tmp_path):
    class Halt(nbviz.Callback):
        def on_train_iteration_end(self, context):
            if context.train.step == 200:
                context.stop()

    for options in ({"callbacks": [Halt()]}, {"resume": True}):
        agent = agents.DQN("CartPole-v1", seed=0, rollout_steps=100, updates=1, learning_rate=0.01)
        run = learn(agent, 400, directory=tmp_path / "run", **options)
    rates = run.history.metrics.query("name == 'learning_rate'").value
    assert rates.tolist() == pytest.approx([0.01, 0.0075, 0.005, 0.0025])


@given(capacity=st.integers(1, 8), added=st.integers(1, 20))
def test_the_memory_holds_the_newest_steps_also_once_restored(capacity, added):
    memory, restored = Memory(capacity, 1), Memory(capacity, 1)
    for step in range(added):
        memory.add([step], step, step, [step], 1.0)
    restored.refill(memory.contents())
    draws = [
        m.sample(200, np.random.default_rng(0)).actions.ravel().tolist() for m in (memory, restored)
    ]
    assert draws[0] == draws[1]
    assert set(draws[0]) == set(range(added)[-capacity:])
