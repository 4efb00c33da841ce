"""Curves of an env's ``info``, in training and in each way of evaluating."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import nbviz

INFO = {"x": "mean", "low": "min", "high": "max", "deep/*": "sum"}


class Counting(gym.Env):
    """An episode takes 2 to 4 steps, by its seed or its number. Those of 3 steps succeed."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def __init__(self):
        self.number = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number, self.t = self.number + 1 if seed is None else seed, 0
        return np.zeros(1, np.float32), {"reward_run": 99.0, "high": 99, "is_success": np.True_}

    def step(self, action):
        self.t += 1
        length = 2 + self.number % 3
        info = {"reward_run": float(self.t), "x": self.t, "low": -self.t, "high": 5 - self.t}
        info |= {"deep": {"cost": 2, "text": "a"}, "reward_text": "a", "reward_map": np.ones(5)}
        info |= {"is_success": np.bool_(self.t == length == 3), "other": 1}
        info |= {"reward_goal": 7.0} if self.t == length == 2 else {}
        return np.full(1, self.t, np.float32), 1.0, self.t == length, False, info


def expected(length):
    return {
        "reward_run": length * (length + 1) / 2,
        "reward_goal": 7 * (length == 2),
        "is_success": length == 3,
        **{"x": (length + 1) / 2, "low": -length, "high": 4, "deep/cost": 2 * length},
    }


def curves(history, start):
    rows = history.metrics[history.metrics.name.str.startswith(start)]
    return {name.removeprefix(start): own.value.tolist() for name, own in rows.groupby("name")}


def check_training(history):
    lengths = history.episodes.length.tolist()
    assert set(lengths) == {2, 3, 4}
    assert curves(history, "episode/") == {
        k: [expected(n)[k] for n in lengths] for k in expected(2)
    }
    steps = history.metrics.query("name == 'episode/x'").step
    assert steps.tolist() == history.episodes.step.tolist()


def play(env, episodes):
    for _ in range(episodes):
        env.reset()
        while not any(env.step(0)[2:4]):
            pass


def test_a_single_env_gives_a_point_for_each_episode_and_no_hook_call(tmp_path):
    class NeedsALoss(nbviz.Callback):
        def on_train_metrics(self, context, metrics):
            assert "loss" in metrics

    with nbviz.Run([NeedsALoss()], info=INFO, directory=tmp_path, show=False) as run:
        env = run.watch(Counting())
        play(env, 4)
        env.reset()
        env.step(0)  # An abandoned episode leaves nothing behind.
        play(env, 2)
    check_training(run.history)
    check_training(nbviz.load(tmp_path))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("as_list", [False, True])
def test_a_vector_env_counts_neither_resets_nor_filler_steps(mode, as_list):
    env = SyncVectorEnv([Counting] * 3, autoreset_mode=mode)
    with nbviz.Run(info=INFO, show=False) as run:
        env = run.watch(gym.wrappers.vector.DictInfoToList(env) if as_list else env)
        env.reset(seed=0)
        for _ in range(12):
            done = env.step(np.zeros(3, int))[2]
            if mode is AutoresetMode.DISABLED and done.any():
                env.reset(options={"reset_mask": done})
    check_training(run.history)


def test_sb3_gives_the_same_curves():
    from stable_baselines3 import A2C
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = A2C("MlpPolicy", DummyVecEnv([Counting] * 2), seed=0)
    check_training(
        nbviz.train(model, total_steps=30, eval_episodes=0, info=INFO, show=False).history
    )


@pytest.mark.parametrize("way", ["in turn", "together", *AutoresetMode])
def test_each_way_of_evaluating_gives_means_and_columns(tmp_path, way):
    import torch

    policy, env = (lambda _: 0), Counting
    if way == "together":
        policy = torch.nn.Linear(1, 2)
    elif way != "in turn":
        env = SyncVectorEnv([Counting] * 3, autoreset_mode=way)
        env = gym.wrappers.vector.TransformAction(env, lambda actions: 1 - actions)
    evaluator = nbviz.Evaluator(policy, env, episodes=4, max_steps=9)
    with nbviz.Run(evaluator=evaluator, info=INFO, directory=tmp_path, show=False):
        pass
    assert bool(evaluator.runner.batching.copies) == (way == "together")
    history, each = nbviz.load(tmp_path), [expected(length) for length in (2, 3, 4, 2)]
    assert history.evaluation_episodes[list(each[0])].to_dict("records") == each
    assert curves(history, "eval/") == {k: [np.mean([one[k] for one in each])] for k in each[0]}


@pytest.mark.parametrize(
    ("info", "names"),
    [
        (None, {"is_success", "reward_run", "reward_goal"}),
        ({"reward_goal": None, "other": "last"}, {"is_success", "reward_run", "other"}),
        ({}, set()),
    ],
)
def test_the_defaults_can_be_added_to_and_turned_off(info, names):
    with nbviz.Run(info=info, show=False) as run:
        play(run.watch(Counting()), 2)
    assert set(curves(run.history, "episode/")) == names


def test_mujocos_reward_terms_add_up_to_the_return():
    pytest.importorskip("mujoco")
    evaluator = nbviz.Evaluator(lambda _: np.full(3, 0.3, np.float32), "Hopper-v5", episodes=2)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        env = run.watch(gym.make("Hopper-v5"))
        env.reset(seed=0)
        while not any(env.step(np.full(3, 0.5, np.float32))[2:4]):
            pass
    terms = curves(run.history, "episode/")
    assert set(terms) == {"reward_forward", "reward_ctrl", "reward_survive"}
    assert np.sum(list(terms.values())) == pytest.approx(run.history.episodes.episode_return[0])
    table = run.history.evaluation_episodes
    assert table[list(terms)].sum(axis=1).tolist() == pytest.approx(table.episode_return.tolist())


def test_on_atari_a_summary_spans_all_the_lives_of_a_game():
    gym.register_envs(pytest.importorskip("ale_py"))
    from stable_baselines3.common.atari_wrappers import AtariWrapper
    from stable_baselines3.common.monitor import Monitor

    def make():
        return AtariWrapper(Monitor(gym.make("BreakoutNoFrameskip-v4")))

    evaluator = nbviz.Evaluator(lambda _: 1, make, episodes=1)
    with nbviz.Run(evaluator=evaluator, info={"lives": "max"}, show=False) as run:
        env = run.watch(make())
        while not len(run.history.episodes):
            play(env, 1)
    assert curves(run.history, "episode/") == {"lives": [5]}
    assert set(curves(run.history, "eval/")["lives"]) == {5}


def test_a_term_that_only_the_evaluation_env_has_is_not_zero_in_training():
    class Silent(Counting):
        def step(self, action):
            return *super().step(action)[:4], {}

    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, Counting), show=False) as run:
        play(run.watch(Silent()), 2)
    assert "reward_run" in curves(run.history, "eval/")
    assert not curves(run.history, "episode/")


def test_a_key_that_never_came_is_named_with_those_that_did():
    told = pytest.warns(UserWarning, match=r"under 'cots'.*'other'")
    with told, nbviz.Run(info={"cots": "sum", "x": "sum"}, show=False) as run:
        play(run.watch(Counting()), 1)


def test_a_success_that_is_only_given_when_true_is_pointed_out():
    class OnlyWhenTrue(Counting):
        def step(self, action):
            *result, info = super().step(action)
            return *result, {"success": True} if info["is_success"] else {}

    with (
        warnings.catch_warnings(record=True, action="always") as told,
        nbviz.Run(show=False) as run,
    ):
        play(run.watch(OnlyWhenTrue()), 6)
    assert ["Only some episodes have info['success']" in str(one.message) for one in told] == [True]


@pytest.mark.parametrize("info", ["cost", ["cost"], {"cost": "total"}, {1: "sum"}])
def test_a_wrong_argument_says_what_to_write(info):
    with pytest.raises((TypeError, ValueError), match="sum"):
        nbviz.Run(info=info)


def test_a_vector_env_that_may_have_cut_fractions_off_warns():
    class Crashing(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"reward_crash": -0.5 if action else 0}

    with nbviz.Run(show=False) as run:
        env = run.watch(SyncVectorEnv([lambda: Crashing(gym.make("MountainCar-v0"))] * 2))
        env.reset()
        assert env.step(np.array([0, 1]))[4]["reward_crash"].tolist() == [0, 0]
        with pytest.warns(UserWarning, match="always give a float"):
            env.step(np.array([1, 0]))
