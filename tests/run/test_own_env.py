"""A watched env is still the user's env."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO, SAC
from support.envs import Countdown, drive
from torchrl.envs import GymWrapper, PendulumEnv, StepCounter

import nbviz
from nbviz.core.internal import internal


class PlainShop:
    """Three sales at its price. Its ``reset`` has no ``options``."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(2)
    price = 1.0
    _stock = 9

    def reset(self, seed=None, **others):
        self.sold = 0
        self.reset_with = others
        return 0, {}

    def step(self, action):
        self.sold += 1
        return self.sold, self.price, self.sold == 3, False, {}

    def render(self, size=1):
        return "$" * size

    def close(self, politely=False):
        return politely


class Shop(PlainShop, gym.Env):
    pass


ENVS = {
    "own": Shop,
    "plain": PlainShop,
    "wrapped": lambda: gym.wrappers.TimeLimit(Shop(), 5),
    "vector": lambda: SyncVectorEnv([Shop]),
    "parallel": lambda: pettingzoo.make("parallel", "classic/rps-v2"),
    "turns": lambda: pettingzoo.make("aec", "classic/tictactoe-v3"),
}
NAMES = ["price", "_stock", "new", "_max_episode_steps", "render_mode", "num_envs", "_length"]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except AttributeError:
        return AttributeError


@pytest.mark.parametrize("kind", ENVS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([getattr, setattr, delattr]), st.sampled_from(NAMES))))
def test_attributes_behave_as_on_the_unwatched_env(kind, uses):
    twin, own = ENVS[kind](), ENVS[kind]()
    watched = nbviz.Run(show=False).watch(own)
    for value, (use, name) in enumerate(uses):
        if (kind, name) == ("plain", "render_mode"):  # Gymnasium's wrappers need it to have one.
            continue
        arguments = (name, value) if use is setattr else (name,)
        assert outcome(use, watched, *arguments) == outcome(use, twin, *arguments)
        assert outcome(getattr, own, name) == outcome(getattr, twin, name)


@pytest.mark.parametrize(("kind", "total"), [("own", 6), ("plain", 6), ("wrapped", 3)])
def test_a_price_that_is_set_counts_where_it_would_without_the_watch(kind, total):
    with nbviz.Run(show=False) as run:
        env = run.watch(ENVS[kind]())
        env.price = 2.0
        drive(env, 3)
    assert run.history.episodes.episode_return.tolist() == [total]


@pytest.mark.parametrize("kind", ["own", "plain", "wrapped"])
def test_a_vector_env_around_it_reaches_its_attributes(kind):
    with nbviz.Run(show=False) as run:
        envs = SyncVectorEnv([lambda: run.watch(ENVS[kind]())])
        envs.set_attr("price", 2.0)
        envs.reset()
        assert envs.step([0])[1].tolist() == [2]
        assert envs.get_attr("sold") == (1,)


@pytest.mark.parametrize("kind", [Shop, PlainShop])
def test_methods_get_just_the_arguments_that_they_were_given(kind):
    with nbviz.Run(show=False) as run:
        env = run.watch(kind())
        env.reset(3)
        assert env.reset_with == {}
        env.reset(day="Monday")
        assert env.reset_with == {"day": "Monday"}
        assert env.render(size=2) == "$$"
        assert env.close(politely=True)
        assert "price" in dir(env)


def test_so_do_those_of_a_vector_env_and_of_a_team():
    class Shops(SyncVectorEnv):
        def reset(self):
            return super().reset()

    class Team(pettingzoo.utils.BaseParallelWrapper):
        def reset(self):
            return self.env.reset()

    with nbviz.Run(show=False) as run:
        assert run.watch(Shops([Shop])).reset()[0].tolist() == [0]
        assert set(run.watch(Team(ENVS["parallel"]())).reset()[0]) == {"player_0", "player_1"}


@pytest.mark.parametrize("transformed", [False, True])
def test_an_attribute_reaches_a_torchrl_env(transformed):
    own = PendulumEnv()
    with nbviz.Run(show=False) as run:
        env = run.watch(own.append_transform(StepCounter()) if transformed else own)
        reached = env.base_env if transformed else env
        reached.price = 3
        assert (own.price, env.price) == (3, 3)
        del reached.price
        assert not hasattr(own, "price")
        env.rollout(3)
    assert run.step == 3
    twin = PendulumEnv()
    twin.rollout(3)
    assert {name for name in vars(own) if name[0] != "_"} <= set(vars(twin))


def test_a_step_that_the_user_wraps_is_still_counted():
    with nbviz.Run(show=False) as run:
        env = run.watch(Shop())
        step = env.step
        env.step = lambda action: step(1 - action)
        drive(env, 3)
    assert run.history.episodes.length.tolist() == [3]


@pytest.mark.parametrize("kind", ENVS)
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_its_copy_is_of_the_users_class(kind, copied):
    own = ENVS[kind]()
    assert type(copied(nbviz.Run(show=False).watch(own))) is type(copied(own))


class Throttle(gym.Env):
    """Scales its action in place, and pays it out."""

    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self):
        self.given = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        self.given.append(float(action[0]))
        action *= 10
        self.time += 1
        return np.float32([self.time]), float(action[0]), self.time == 3, False, {}


def kept_actions(run):
    return np.ravel(list(internal(run).train.recent_actions)).tolist()


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_an_action_that_the_env_changes_in_place_is_kept_as_it_was_given(mode):
    env = Throttle() if mode is None else SyncVectorEnv([Throttle], autoreset_mode=mode)
    with nbviz.Run([nbviz.plot.Actions()], show=False) as run:
        env = run.watch(env)
        env.reset()
        for _ in range(3):
            env.step(np.full(env.action_space.shape, 0.5, np.float32))
    assert kept_actions(run) == [0.5] * 3


@pytest.mark.parametrize(
    "make",
    [
        lambda env: PPO("MlpPolicy", env, n_steps=6, batch_size=6, seed=0),
        lambda env: SAC("MlpPolicy", env, buffer_size=9, seed=0),
    ],
)
def test_so_is_that_of_a_stable_baselines3_model(make):
    env = Throttle()
    run = nbviz.train(
        make(env), total_steps=6, callbacks=[nbviz.plot.Actions()], eval_episodes=1, show=False
    )
    assert kept_actions(run) == pytest.approx(env.given)
    assert internal(run.history).env_check.same


def test_and_the_check_gets_that_of_a_torchrl_env():
    evaluator = nbviz.Evaluator(lambda _: np.float32([0.5]), episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        run.watch(GymWrapper(Throttle())).rollout(3)
    assert internal(run.history).env_check.same


@pytest.mark.parametrize("watches", [True, False])
def test_a_metric_logged_in_an_evaluation_has_its_step_and_adds_none(watches):
    class Logger(nbviz.Callback):
        def on_play_end(self, context):
            run.log(extra=1.0)

    evaluator = nbviz.Evaluator(lambda _: 0, Countdown(), episodes=1, every_steps=3)
    run = nbviz.Run([Logger()], evaluator=evaluator, show=False)
    with run:
        if watches:
            drive(run.watch(Countdown()), 7)
        else:
            for _ in range(7):
                run.log(loss=1.0)
    metrics = run.history.metrics
    assert metrics.step[metrics.name == "extra"].tolist() == [0, 3, 6, 7]
    assert run.step == 7
