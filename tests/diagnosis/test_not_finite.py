"""NaN and infinity: the one warning of a live run, and the finding afterwards."""

import math

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

from nbviz import Evaluator, Run, diagnose
from nbviz.integrations.sb3 import SB3Callback


class Spoils(gym.Wrapper):
    """From its 25th step on. Episodes last ten."""

    def __init__(self, part):
        super().__init__(gym.make("MountainCar-v0", max_episode_steps=10))
        self.part, self.steps = part, 0

    def step(self, action):
        result = list(self.env.step(action))
        self.steps += 1
        if self.steps >= 25:
            result[self.part] *= math.nan
        return tuple(result)


def first(source):
    finding = diagnose(source).findings.iloc[0]
    assert finding.kind == "not_finite"
    return finding


@pytest.mark.parametrize(("part", "word"), [(0, "observation"), (1, "reward")])
@pytest.mark.parametrize("vector", [False, True])
def test_a_watched_env_warns_once_and_the_folder_knows_the_step(part, word, vector, tmp_path):
    env = gym.vector.SyncVectorEnv([lambda: Spoils(part)]) if vector else Spoils(part)
    with pytest.warns(UserWarning, match=word) as said, Run(directory=tmp_path, show=False) as run:
        env = run.watch(env)
        env.reset(seed=0)
        for _ in range(80):
            if env.step(np.zeros(1, int) if vector else 0)[3] is True:
                env.reset()
    assert len(said) == 1
    for source in (run, tmp_path):
        # A single env's observation is looked at as its episode ends. A reset is no step.
        assert first(source).step == (25 if vector or word == "reward" else 30)
        assert word in first(source).message


def test_a_rewind_to_before_the_nan_forgets_it(tmp_path):
    with pytest.warns(UserWarning, match="reward"), Run(directory=tmp_path, show=False) as run:
        env = run.watch(Spoils(1))
        env.reset(seed=0)
        for _ in range(26):
            env.step(0)
    for step, found in ((25, True), (24, False)):
        with pytest.warns(UserWarning, match="goes back"):
            Run(directory=tmp_path, resume=step, show=False).start().finish()
        assert ("not_finite" in diagnose(tmp_path).findings.kind.tolist()) is found


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_a_loss_warns_as_it_turns(bad):
    with Run(show=False) as run:
        run.log(td_loss=1.0, explained_variance=math.nan)
        with pytest.warns(UserWarning, match="'td_loss' became .* at step 2"):
            run.log(td_loss=bad)
        run.log(td_loss=bad)
    assert first(run).step == 2


def test_arrays_warn_as_single_values_do():
    with pytest.warns(UserWarning, match="'loss' became NaN at step 30"), Run(show=False) as run:
        run.log(loss=[math.nan, math.nan, 1.0], step=[0, 10, 20])
        run.log(loss=[math.nan, math.nan], step=[30, 40])
    assert first(run).step == 30
    with pytest.warns(UserWarning, match="ended at step 12"), Run(show=False) as run:
        run.log_episodes([1.0, math.inf, math.nan], [5, 7, 9])
    assert first(run).step == 12


def test_a_loss_may_be_nan_until_the_first_update_but_not_for_good():
    with Run(show=False) as run:
        for losses in ([], [], [1.0]):
            run.log(loss=losses)
    assert diagnose(run).findings.empty
    with pytest.warns(UserWarning, match="NaN since step 1"), Run(show=False) as run:
        run.log(loss=math.nan)
    assert first(run).step == 1


def test_an_evaluations_observation_is_found_with_its_episode():
    with Run(evaluator=Evaluator(lambda _: 0, Spoils(0), episodes=3), show=False) as run:
        pass
    assert "at step 5 of episode 3" in first(run).message
    assert "<img " in diagnose(run)._repr_html_()


@pytest.mark.parametrize(("part", "word"), [(0, "observation"), (1, "reward")])
def test_stable_baselines3_has_the_step_before_its_own_error(part, word):
    model = PPO("MlpPolicy", Spoils(part), n_steps=32, batch_size=32, seed=0)
    with (
        pytest.warns(UserWarning, match=f"{word}, first seen at step 25"),
        # Importing TorchRL turns torch's own check off, and sampling then raises the other.
        pytest.raises((ValueError, RuntimeError), match="nan"),
        Run(show=False) as run,
    ):
        model.learn(64, callback=SB3Callback(run))
    assert first(run).step == 25


def test_stable_baselines3s_last_observation_of_an_episode_is_looked_at():
    class SpoilsTheLast(gym.Wrapper):
        def step(self, action):
            observation, reward, terminated, truncated, info = self.env.step(action)
            return observation * (math.nan if truncated else 1), reward, terminated, truncated, info

    env = SpoilsTheLast(gym.make("MountainCar-v0", max_episode_steps=10))
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0)
    with pytest.warns(UserWarning, match="observation"), Run(show=False) as run:
        model.learn(16, callback=SB3Callback(run))
    assert first(run).step == 10
