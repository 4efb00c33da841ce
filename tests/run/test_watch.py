import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st
from support.envs import Countdown, drive

import nbviz
from nbviz.core.internal import internal


def rows(run):
    return run.history.episodes[["step", "episode_return", "length"]].to_numpy().tolist()


def drive_vector(env, mode, calls):
    env.reset(seed=0)
    for _ in range(calls):
        _, _, terminated, truncated, _ = env.step(np.zeros(env.num_envs, dtype=int))
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            env.reset(options={"reset_mask": terminated | truncated})


def test_a_single_env_reports_exact_episodes():
    with nbviz.Run(show=False) as run:
        drive(run.watch(Countdown([3, 4])), 9)
    assert rows(run) == [[3, 6, 3], [7, 10, 4]]
    assert run.step == 9


def test_an_abandoned_episode_adds_its_steps_but_no_return():
    with nbviz.Run(show=False) as run:
        env = run.watch(Countdown([3]))
        drive(env, 2)
        drive(env, 3)
    assert rows(run) == [[5, 6, 3]]


@pytest.mark.parametrize("vector", [False, True])
def test_a_loop_that_cuts_its_own_episodes_off_is_told_once(vector):
    env = SyncVectorEnv([lambda: Countdown([2, 9])]) if vector else Countdown([2, 9])
    with (
        pytest.warns(UserWarning, match="3 of 4 episodes were reset") as said,
        nbviz.Run(show=False) as run,
    ):
        env = run.watch(env)
        for _ in range(20):
            env.reset()
            for _ in range(4):
                if env.step(np.zeros(1, int) if vector else 0)[2]:
                    break
    assert len(said) == 1


@pytest.mark.filterwarnings("error")
def test_a_reset_in_mid_episode_now_and_then_is_no_fault():
    with nbviz.Run(show=False) as run:
        env = run.watch(Countdown([2]))
        for _ in range(5):
            drive(env, 61)
    assert len(rows(run)) == 150


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize(("before", "lengths"), [(0, [5, 5]), (2, [5])])
def test_an_episode_that_began_before_the_watch_has_no_return(vector, before, lengths):
    make = partial(gym.make, "MountainCar-v0", max_episode_steps=5)
    env, action = (SyncVectorEnv([make]), np.zeros(1, int)) if vector else (make(), 0)
    env.reset(seed=0)
    for _ in range(before):
        env.step(action)
    with nbviz.Run(show=False) as run:
        env = run.watch(env)
        for _ in range(11):
            if env.step(action)[3] is True:
                env.reset()
    assert run.history.episodes.length.tolist() == lengths


@given(
    st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from(list(AutoresetMode)),
    st.integers(0, 25),
)
def test_a_vector_env_counts_the_steps_and_episodes_that_its_members_really_had(plans, mode, calls):
    class Honest(gym.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            steps.append(1)
            if result[2]:
                ended.append([self.env.t * (self.env.t + 1) / 2, self.env.t])
            return result

    steps, ended = [], []
    makers = [lambda plan=plan: Honest(Countdown(plan)) for plan in plans]
    with nbviz.Run([nbviz.plot.Actions()], show=False) as run:
        drive_vector(run.watch(SyncVectorEnv(makers, autoreset_mode=mode)), mode, calls)
    assert run.step == len(steps)
    assert [row[1:] for row in rows(run)] == ended
    assert [len(trail) for trail in internal(run).train.recent_actions] == [
        n for _, n in ended[-20:]
    ]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_async_env_can_keep_its_own_score(mode):
    makers = [partial(Countdown, [2]), partial(Countdown, [3])]
    env = AsyncVectorEnv(makers, autoreset_mode=mode, context="fork")
    with nbviz.Run(show=False) as run:
        drive_vector(run.watch(env, episode_return=lambda info: info["score"]), mode, 3)
    env.close()
    assert [row[1:] for row in rows(run)] == [[102, 2], [103, 3]]
    assert run.step == (5 if mode is AutoresetMode.NEXT_STEP else 6)


def test_two_vector_envs_of_different_modes_do_not_confuse_each_other():
    first = gym.make_vec("CartPole-v1", 1, "sync", {"autoreset_mode": AutoresetMode.SAME_STEP})
    gym.make_vec("CartPole-v1", 1, "sync")
    with nbviz.Run(show=False) as run:
        drive_vector(run.watch(first), None, 50)
    assert run.step == 50


def test_a_native_vector_env_agrees_with_gymnasiums_own_statistics():
    inner = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("CartPole-v1", num_envs=3))
    with nbviz.Run(show=False) as run:
        drive_vector(run.watch(inner), None, 60)
    assert len(inner.length_queue) > 10
    assert run.history.episodes["length"].tolist() == list(inner.length_queue)
    assert run.history.episodes["episode_return"].tolist() == list(inner.return_queue)


def test_the_return_can_be_read_from_a_key_of_info():
    with nbviz.Run(show=False) as run:
        drive(run.watch(Countdown(), episode_return="score"), 3)
        with pytest.raises(KeyError, match=r"has \['score'\]"):
            drive(run.watch(Countdown(), episode_return="points"), 3)
    assert rows(run) == [[3, 103, 3]]


def test_watching_adds_nothing_to_info_or_the_spec():
    with nbviz.Run(show=False) as run:
        env = run.watch(gym.make("CartPole-v1", max_episode_steps=1))
        env.reset()
        assert env.step(0)[4] == {}
        assert env.spec.additional_wrappers == ()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.TimeLimit(gym.wrappers.ClipReward(Countdown(), 0, 1), 9),
        lambda: gym.wrappers.NormalizeReward(Countdown()),
        lambda: gym.wrappers.vector.NormalizeReward(SyncVectorEnv([Countdown])),
        lambda: SyncVectorEnv([lambda: gym.wrappers.NormalizeReward(Countdown())]),
        lambda: AsyncVectorEnv([lambda: gym.wrappers.NormalizeReward(Countdown())], context="fork"),
    ],
)
def test_a_wrapper_that_changes_rewards_is_warned_of(make):
    env = make()
    with pytest.warns(UserWarning, match="Reward, so the returns") as caught:
        nbviz.Run(show=False).watch(env)
    env.close()
    assert caught[0].filename == __file__


def test_a_reward_wrapper_around_the_watched_env_leaves_returns_raw_and_is_no_cause_to_warn():
    with warnings.catch_warnings(action="error"), nbviz.Run(show=False) as run:
        drive(gym.wrappers.ClipReward(run.watch(Countdown()), 0, 1), 3)
    assert rows(run) == [[3, 6, 3]]


def test_watching_twice_does_not_count_twice():
    with nbviz.Run(show=False) as run:
        env = run.watch(Countdown())
        drive(run.watch(env), 3)
        with pytest.raises(ValueError, match="count twice"):
            run.watch(gym.wrappers.TimeLimit(env, 5))
    assert run.step == 3


def test_wrong_envs_say_what_to_do():
    class FourValues(Countdown):
        def step(self, action):
            return 0, 0.0, False, {}

    old = type("CartPoleEnv", (type("Env", (), {"__module__": "gym.core"}),), {})()
    with nbviz.Run(show=False) as run:
        for env, cure in [
            (old, "import gymnasium as gym"),
            (Countdown, r"Write Countdown\(...\)"),
            ("CartPole-v1", r"gymnasium.make\('CartPole-v1'\)"),
            (object(), r"run.advance\(\)"),
        ]:
            with pytest.raises(TypeError, match=cure):
                run.watch(env)
        with pytest.raises(TypeError, match="4 values, as in the old gym"):
            drive(run.watch(FourValues()), 1)
