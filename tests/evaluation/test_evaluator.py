import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from support.envs import Countdown, drive
from support.figures import Spy

import nbviz
from nbviz import PlotType, plot
from nbviz.core.internal import internal


class Fixed:
    """An agent that learns nothing."""

    def __init__(self, env):
        self.env = env

    def act(self, observation):
        return 0

    def learn(self, run):
        drive(run.watch(self.env), run.total_steps)


def test_episodes_are_those_of_a_plain_loop_from_the_same_seeds():
    def length(seed):
        env, steps = gym.make("CartPole-v1"), 1
        env.reset(seed=seed)
        while not env.step(1)[2]:
            steps += 1
        return steps

    evaluator = nbviz.Evaluator(lambda _: 1, "CartPole-v1", episodes=6, seed=4)
    for _ in range(2):
        assert evaluator.evaluate().lengths.tolist() == [length(seed) for seed in range(4, 10)]


def test_a_row_holds_the_statistics_with_deviations_over_n():
    evaluator = nbviz.Evaluator(lambda _: 0, lambda: Countdown([1, 3]), episodes=2)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        pass
    assert run.history.evaluations.drop(columns="time").to_numpy().tolist() == [
        [0, 3.5, 2.5, 1, 6, 2, 1]
    ]


@pytest.mark.parametrize(
    ("strides", "total", "expected"),
    [
        ([1] * 25, None, [0, 10, 20, 25]),
        ([1] * 20, None, [0, 10, 20]),
        ([1] * 20, 20, [0, 10, 20]),
        ([4] * 6, None, [0, 12, 20, 24]),
        ([35, 1], None, [0, 35, 36]),
    ],
)
def test_evaluations_come_first_on_schedule_and_last(strides, total, expected):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown(), every_steps=10, episodes=1)
    with nbviz.Run(evaluator=evaluator, total_steps=total, show=False) as run:
        for stride in strides:
            run.advance(stride)
    assert run.history.evaluations["step"].tolist() == expected


def test_the_evaluation_at_the_last_step_sees_the_last_update():
    action = [0]
    evaluator = nbviz.Evaluator(lambda _: action[0], Countdown([1]), every_steps=5, episodes=1)
    with nbviz.Run(evaluator=evaluator, total_steps=5, show=False) as run:
        run.advance(5)
        action[0] = 1
    assert internal(run.history).played[-1].episodes[0].actions.tolist() == [1]


def test_an_env_with_no_limit_gets_a_cap_and_one_with_a_longer_limit_keeps_it():
    with pytest.warns(UserWarning, match="max_steps"):
        [episode] = nbviz.Evaluator(lambda _: 0, "CliffWalking-v1", episodes=1).evaluate().episodes
    assert (len(episode), episode.terminated) == (1000, False)
    long = gym.wrappers.TimeLimit(Countdown([10**6]), 1200)
    assert nbviz.Evaluator(lambda _: 0, long, episodes=1).evaluate().lengths.tolist() == [1200]


def test_the_training_env_is_refused_under_any_wrapper():
    env = Countdown()
    evaluator = nbviz.Evaluator(lambda _: 0, gym.wrappers.TimeLimit(env, 9))
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        for same in (env, gym.vector.SyncVectorEnv([lambda: env])):
            with pytest.raises(ValueError, match="env of its own"):
                run.watch(same)
    with pytest.raises(ValueError, match="env of its own"):
        nbviz.train(Fixed(env), total_steps=9, eval_env=env)


def test_a_policy_is_reset_before_each_episode_and_runs_without_gradients():
    class Counting:
        def reset(self):
            calls.append("reset")

        def __call__(self, observation):
            calls.append(torch.is_grad_enabled())
            return torch.tensor([1])

    calls = []
    nbviz.Evaluator(Counting(), Countdown([2]), episodes=2).evaluate()
    assert calls == ["reset", False, False] * 2


def test_the_context_tells_the_three_phases_apart():
    class Phases(nbviz.Callback):
        def on_train_begin(self, context):
            seen.append((context.is_train, context.is_eval, context.is_play, context.play))

        def on_play_step_end(self, context, action, step_result):
            seen.append((context.is_train, context.is_eval, context.is_play, step_result.reward))

    seen = []
    with nbviz.Run([Phases()], evaluator=nbviz.Evaluator(lambda _: 0, Countdown([1]), episodes=1)):
        pass
    nbviz.play(lambda _: 0, Countdown([1]), callbacks=[Phases()])
    assert seen == [(True, False, False, None), (False, True, False, 1), (False, False, True, 1)]


def wind_up(env):
    env.unwrapped.force_mag = 1.0
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("CartPole-v1", max_episode_steps=5),
        lambda: wind_up(gym.make("CartPole-v1")),
        lambda: gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1")),
        lambda: type("Own", (gym.Wrapper,), {})(wind_up(gym.make("CartPole-v1"))),
        lambda: Countdown([4]),
    ],
    ids=["limit", "attribute", "wrapper", "wrapper without a spec", "unregistered"],
)
def test_train_evaluates_on_an_env_like_the_agents(make):
    run = nbviz.train(Fixed(make()), total_steps=3, eval_episodes=1, show=False)
    [expected] = nbviz.Evaluator(lambda _: 0, make(), episodes=1).evaluate().episodes
    [got] = internal(run.history).played[-1].episodes
    np.testing.assert_array_equal(got.observation_rows, expected.observation_rows)


@pytest.mark.parametrize("mode", ["sync", "async", "vector_entry_point"])
def test_an_agent_on_a_vector_env_is_evaluated_on_a_single_one(mode):
    agent = Fixed(gym.make_vec("CartPole-v1", 2, mode, max_episode_steps=4))
    agent.learn = lambda run: None
    run = nbviz.train(agent, total_steps=1, eval_episodes=1, show=False)
    agent.env.close()
    assert run.history.evaluations["length_mean"].tolist() == [4]


def train_stochastically(watching):
    """A loop that draws on every source of randomness, and shares them all with its policy."""
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    rng, env = np.random.default_rng(0), gym.make("CartPole-v1")
    env.action_space.seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 2))
    optimizer = torch.optim.SGD(net.parameters(), 0.1)

    def policy(observation):
        if random.random() + np.random.rand() + rng.random() < 1:
            return env.action_space.sample()
        return int(torch.multinomial(net(torch.tensor(observation)).softmax(0), 1))

    class Meddling(Spy):
        def draw(self, axes, context):
            net.eval()
            axes.plot([context.policy(np.zeros(4, np.float32)) for _ in range(5)])

    options = {"show": False}
    if watching:
        evaluator = nbviz.Evaluator(policy, "CartPole-v1", every_steps=25, episodes=2)
        options = {
            "callbacks": [plot.Frame(), Meddling(PlotType.TRAIN_EVAL)],
            "evaluator": evaluator,
        }
    with nbviz.Run(total_steps=80, **options) as run:
        watched = run.watch(env)
        observation, _ = watched.reset(seed=0)
        for step in run.steps():
            action = policy(observation)
            observation, _, terminated, _, _ = watched.step(action)
            optimizer.zero_grad()
            net(torch.tensor(observation)).log_softmax(0)[action].backward()
            optimizer.step()
            if terminated:
                observation, _ = watched.reset()
            if watching and step == 40:
                run.refresh()
    return torch.nn.utils.parameters_to_vector(net.parameters())


@pytest.mark.filterwarnings("error:The subplot")
def test_watching_leaves_the_weights_of_a_stochastic_policy_bit_identical():
    assert torch.equal(train_stochastically(True), train_stochastically(False))


def test_watching_leaves_the_weights_of_the_ppo_agent_bit_identical(tmp_path):
    def weights(**options):
        agent = nbviz.agents.PPO("CartPole-v1", seed=0, rollout_steps=64)
        nbviz.train(agent, total_steps=192, **options)
        return torch.nn.utils.parameters_to_vector(agent.network.parameters())

    watched = weights(callbacks=[plot.Frame(), plot.Loss(), Spy()], eval_episodes=1)
    assert torch.equal(watched, weights(eval_episodes=0, show=False))


@pytest.mark.parametrize("how", ["at a step", "by hand"])
def test_an_update_after_an_evaluation_at_the_last_step_replaces_it(how):
    net = torch.nn.Linear(1, 2, bias=False)
    net.weight.data = torch.tensor([[1.0], [0.0]])
    evaluator = nbviz.Evaluator(net, Countdown(), every_steps=5 if how == "at a step" else None)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        run.advance(5)
        if how == "by hand":
            run.evaluate()
        net.weight.data = torch.tensor([[0.0], [1.0]])
    assert run.history.evaluations["step"].tolist() == [0, 5]
    assert internal(run.history).played[-1].episodes[0].actions.tolist() == [0, 1, 1]


def test_an_evaluation_that_is_asked_for_sees_the_variables_of_a_factorys_env_as_they_are():
    prize = [0.0]

    def make():
        return gym.wrappers.TransformReward(Countdown((1,)), lambda _: prize[0])

    evaluator = nbviz.Evaluator(lambda _: 0, make, every_steps=99, episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        for prize[0] in (1.0, 5.0):
            run.advance()
            run.evaluate()
    assert run.history.evaluations.return_mean.tolist() == [0, 1, 5]
