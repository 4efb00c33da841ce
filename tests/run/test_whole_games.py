"""Returns are of whole games in the env's own units, and lengths count the agent's steps."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3 import A2C
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor
from support.envs import Countdown, drive
from support.evaluating import Fixed, Game, legend

import nbviz
from nbviz.core.internal import internal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
# EpisodicLifeEnv spends one of the game's steps on each of the two resets between lives.
WHOLE = (78, 10)


def scripted(monitor=wrappers.RecordEpisodeStatistics):
    return ClipRewardEnv(EpisodicLifeEnv(monitor(Game())))


def episodes(run):
    return [tuple(row) for row in run.history.episodes[["episode_return", "length"]].to_numpy()]


def played(found):
    return [(episode.episode_return, len(episode)) for episode in found.episodes]


@pytest.mark.parametrize("monitor", [wrappers.RecordEpisodeStatistics, Monitor])
def test_watch_the_evaluator_and_play_agree(monitor):
    with nbviz.Run(show=False) as run:
        drive(run.watch(scripted(monitor)), 25)
    assert episodes(run) == [WHOLE] * 2
    assert run.history.episodes.step.tolist() == [10, 20]
    assert (
        played(nbviz.Evaluator(lambda _: 0, scripted(monitor), episodes=2).evaluate())
        == [WHOLE] * 2
    )
    assert played(nbviz.play(lambda _: 0, scripted(monitor), episodes=2)) == [WHOLE] * 2


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_so_do_vector_envs(kind, mode):
    envs = kind([scripted] * 2, autoreset_mode=mode)
    assert played(nbviz.Evaluator(lambda _: 0, envs, episodes=3).evaluate()) == [WHOLE] * 3
    with nbviz.Run(show=False) as run:
        watched = run.watch(envs)
        watched.reset()
        while run.step < 44:
            done = watched.step(np.zeros(2, int))[2]
            if mode is AutoresetMode.DISABLED and done.any():
                watched.reset(options={"reset_mask": done})
    envs.close()
    assert episodes(run) == [WHOLE] * 4


def test_a_monitor_around_the_vector_env_counts_too():
    def make():
        counted = wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([Game] * 2))
        return wrappers.vector.NormalizeReward(counted)

    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, make, episodes=1), show=False) as run:
        envs = run.watch(make())
        envs.reset()
        for _ in range(12):
            envs.step(np.zeros(2, int))
    assert episodes(run) == [(78, 12)] * 2
    assert run.history.evaluations.return_mean.tolist() == [78, 78]


@pytest.mark.parametrize(
    "make",
    [
        scripted,  # Stable-Baselines3 puts a Monitor of its own around this, which sees lives.
        lambda: VecMonitor(
            make_vec_env(Game, wrapper_class=lambda e: ClipRewardEnv(EpisodicLifeEnv(e)))
        ),
        lambda: SubprocVecEnv([lambda: scripted(Monitor)], "fork"),
    ],
)
def test_so_does_stable_baselines3(make):
    with warnings.catch_warnings(action="ignore"):  # Of two monitors.
        model = A2C("MlpPolicy", make())
    run = nbviz.train(model, total_steps=25, eval_episodes=2, show=False)
    assert episodes(run) == [WHOLE] * 2
    assert set(map(tuple, run.history.evaluations[["return_mean", "length_mean"]].to_numpy())) == {
        WHOLE
    }
    # The game that the first training left under way has no known length.
    assert set(episodes(nbviz.train(model, total_steps=25, eval_episodes=0, show=False))) == {WHOLE}
    model.env.close()


@pytest.mark.parametrize(
    ("wrap", "words"), [(ClipRewardEnv, "own units"), (EpisodicLifeEnv, "whole games")]
)
def test_with_no_monitor_inside_all_three_warn(wrap, words):
    for use in (
        lambda env: nbviz.Run(show=False).watch(env),
        lambda env: nbviz.Evaluator(lambda _: 0, env),
        lambda env: nbviz.play(lambda _: 0, env),
    ):
        with pytest.warns(UserWarning, match=f"{wrap.__name__}.*{words}"):
            use(wrappers.RecordEpisodeStatistics(wrap(Game())))


class Deaths(gym.Wrapper):
    """Ends an episode at each life, under a name that says nothing."""

    goes_on = False

    def step(self, action):
        self.last, reward, over, truncated, info = self.env.step(action)
        self.goes_on = not over
        return self.last, reward, self.last[0] % 4 == 0, truncated, info

    def reset(self, **options):
        return (self.last, {}) if self.goes_on else self.env.reset(**options)


@pytest.mark.parametrize("wrap", [EpisodicLifeEnv, Deaths])
def test_a_game_that_was_cut_off_does_not_run_on_into_the_next(wrap):
    env = wrap(wrappers.RecordEpisodeStatistics(Game()))
    assert (
        played(nbviz.Evaluator(lambda _: 0, env, episodes=3, max_steps=3).evaluate())
        == [(6, 3)] * 3
    )


class Goal(gym.Wrapper):
    """Ends the episode for good at the third step."""

    def step(self, action):
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, reward, observation[0] == 3, truncated, info


@pytest.mark.parametrize("wrap", [Goal, lambda env: wrappers.TimeLimit(env, 3)])
def test_an_end_that_the_monitor_never_sees_is_an_end(wrap):
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, episodes=2), show=False) as run:
        env = run.watch(ClipRewardEnv(wrap(Monitor(Game()))))
        for _ in range(2):
            env.reset()
            while not any(env.step(0)[2:4]):
                pass
    assert episodes(run) == [(6, 3)] * 2
    assert run.history.evaluations.return_mean.tolist() == [6, 6]
    model = A2C("MlpPolicy", make_vec_env(Game, wrapper_class=wrap))
    assert episodes(nbviz.train(model, total_steps=10, show=False)) == [(6, 3)] * 3


def test_a_return_that_nobody_saw_is_left_out_with_a_warning():
    venv = make_vec_env(Game, wrapper_class=lambda env: ClipRewardEnv(wrappers.TimeLimit(env, 3)))
    with pytest.warns(UserWarning, match="not known and are left out"):
        assert episodes(nbviz.train(A2C("MlpPolicy", venv), total_steps=10, show=False)) == []


def test_the_default_cap_marks_the_curve_and_warns_once(tmp_path):
    options = {"total_steps": 2, "eval_every_steps": 1, "eval_episodes": 2, "show": False}
    with warnings.catch_warnings(record=True, action="always") as caught:
        run = nbviz.train(Fixed(Countdown([15_000])), directory=tmp_path, **options)
    assert sum("max_steps" in str(warning.message) for warning in caught) == 1
    assert "cut off by the default max_steps" in legend(run)
    assert internal(nbviz.load(tmp_path)).cut_off_steps == [0, 1, 2]
    for run in (
        nbviz.train(Fixed(Countdown([1000])), **options),
        nbviz.train(Fixed(Countdown([1500])), eval_max_steps=1000, **options),
    ):
        assert "cut off by the default max_steps" not in legend(run)


def test_the_filler_step_of_a_single_autoreset_env_is_no_step():
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0), show=False) as run:
        env = run.watch(wrappers.Autoreset(Countdown([3])))
        env.reset()
        for _ in range(11):
            env.step(0)
    assert (run.step, episodes(run)) == (9, [(6, 3)] * 3)
