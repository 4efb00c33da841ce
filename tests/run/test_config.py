"""The settings that a run keeps."""

import argparse
import dataclasses
import enum
import json
import subprocess
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import nbviz
from nbviz.core.internal import internal
from nbviz.readers.config import read_config


def kept(directory, config, **options):
    with nbviz.Run(directory=directory, config=config, show=False, **options) as run:
        run.advance(5)
    return run


def stored(directory):
    return json.loads((directory / "nbviz-config.json").read_text())


@dataclasses.dataclass
class Args:
    lr: float = 0.1
    net: tuple = (64, 64)


class Constants:
    lr = 0.1
    net = (64, 64)

    def method(self):
        pass


@pytest.mark.parametrize(
    "config",
    [
        {"lr": np.float64(0.1), "net": np.array([64, 64])},
        argparse.Namespace(lr=0.1, net=[64, 64]),
        Args(),
        Constants(),
        Constants,
    ],
)
def test_each_form_of_config_comes_back_as_plain_data(tmp_path, config):
    run = kept(tmp_path, config)
    expected = {"lr": 0.1, "net": [64, 64]}
    assert run.history.config == nbviz.load(tmp_path).config == read_config(tmp_path) == expected


def test_objects_become_text_that_is_the_same_in_every_process(tmp_path):
    def schedule(start):
        return lambda left: start * left

    loop = []
    loop.append(loop)
    mode = enum.Enum("Mode", "FAST")
    config = {"a": Args, "b": Constants(), "c": Path("x"), "d": mode.FAST, "e": loop, 1: {2, 1}}
    got = kept(tmp_path, config | {"f": schedule(0.5)}).history.config
    assert got.pop("f").endswith("(start=0.5)")
    assert got == {"a": "Args", "b": "Constants", "c": "x", "d": "FAST", "e": ["list"], "1": [1, 2]}


def test_two_lambdas_are_told_apart_by_their_numbers(tmp_path):
    config = {"a": lambda left: 1e-3 * left, "b": lambda left: 1e-5 * left}
    assert kept(tmp_path, config).history.config == {"a": "<lambda>(0.001)", "b": "<lambda>(1e-05)"}


@pytest.mark.parametrize("config", ["lr=3", [1, 2], 3, Path("config.yaml"), dict])
def test_what_is_no_config_is_refused_before_a_folder_is_made(tmp_path, config):
    with pytest.raises(TypeError, match="mapping, a namespace or a dataclass"):
        kept(tmp_path / "run", config)
    assert not (tmp_path / "run").exists()


def test_a_resume_names_the_settings_that_differ_and_keeps_the_old_values(tmp_path):
    kept(tmp_path, {"lr": 0.1, "net": {"width": 64, "depth": 2}, "clip": float("nan")})
    with warnings.catch_warnings(action="error"):
        kept(tmp_path, None, resume=True)
        kept(tmp_path, {"lr": 0.1, "clip": float("nan"), "resume": True}, resume=True)
    with pytest.warns(UserWarning, match="settings: net.width was 64 and is 32. Its"):
        kept(tmp_path, {"lr": 0.1, "net": {"width": 32, "depth": 2}}, resume=True)
    assert nbviz.load(tmp_path).config["net"]["width"] == 32
    assert stored(tmp_path)["segments"][3]["replaced"] == {"net": {"width": 64, "depth": 2}}
    kept(tmp_path, {"other": 1}, overwrite=True)
    assert nbviz.load(tmp_path).config == {"other": 1}


def test_an_integration_adds_settings_while_the_run_goes(tmp_path):
    with nbviz.Run(directory=tmp_path, config={"lr": 1}, show=False) as run:
        internal(run).config.add({"lr": 2, "batch": 8}, as_defaults=True)
    assert nbviz.load(tmp_path).config == {"lr": 1, "batch": 8}
    resumed = nbviz.Run(directory=tmp_path, resume=True, show=False)
    with resumed as run, pytest.warns(UserWarning, match="batch was 8 and is 16"):
        internal(run).config.add({"batch": 16})


def test_versions_and_the_commit_are_kept_apart_from_the_settings(tmp_path, monkeypatch, program):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    monkeypatch.chdir(tmp_path)
    subprocess.run([*git, "init", "-q"], check=True)
    commits = []
    for resume in (False, True):
        subprocess.run([*git, "commit", "-qm", "Change", "--allow-empty"], check=True)
        commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
        with warnings.catch_warnings(action="error"):
            kept(tmp_path / "run", {"lr": 1}, resume=resume)
    content = stored(tmp_path / "run")
    assert content["config"] == {"lr": 1}
    assert [segment["git"]["commit"] for segment in content["segments"]] == commits
    assert content["segments"][0]["versions"]["gymnasium"] == gym.__version__
    assert content["segments"][0]["versions"]["nbviz"] == nbviz.__version__


def test_a_damaged_config_loses_no_curve(tmp_path):
    with nbviz.Run(directory=tmp_path, config={"lr": 1}, show=False) as run:
        run.log(loss=1)
    (tmp_path / "nbviz-config.json").write_text("{")
    with pytest.warns(UserWarning, match="nbviz-config.json is damaged"):
        assert len(nbviz.load(tmp_path).metrics) == 1


def test_train_reads_the_settings_off_a_built_in_agent():
    agent = nbviz.agents.QLearning(gym.make("FrozenLake-v1", is_slippery=False), seed=3, gamma=0.5)
    run = nbviz.train(agent, total_steps=20, eval_episodes=0, config={"tag": "a"}, show=False)
    assert run.history.config == {
        **{"algorithm": "QLearning", "env": "FrozenLake-v1", "env_kwargs": {"is_slippery": False}},
        **{"seed": 3, "learning_rate": 0.2, "gamma": 0.5, "epsilon": 1.0, "final_epsilon": 0.05},
        **{"sarsa": False, "tag": "a"},
    }


def test_train_reads_the_settings_off_an_sb3_model(tmp_path):
    from stable_baselines3 import PPO

    def trained(steps, **options):
        model = PPO("MlpPolicy", "CartPole-v1", n_steps=16, batch_size=16, seed=4, **options)
        folder = {"directory": tmp_path, "resume": True}
        return nbviz.train(model, total_steps=steps, eval_episodes=0, show=False, **folder)

    expected = {"algorithm": "PPO", "env": "CartPole-v1", "policy": "MlpPolicy", "seed": 4}
    expected |= {"n_steps": 16, "clip_range": 0.2, "learning_rate": 3e-4, "n_envs": 1}
    assert expected.items() <= trained(16).history.config.items()
    with pytest.warns(UserWarning, match=r"settings: gamma was 0.99 and is 0.9\. Its") as caught:
        trained(32, gamma=0.9)
    assert len(caught) == 1


def test_the_settings_say_what_vecnormalize_scales():
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    model = A2C("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1"), norm_reward=False))
    config = nbviz.train(model, total_steps=5, eval_episodes=0, show=False).history.config
    assert (config["norm_obs"], config["norm_reward"]) == (True, False)


def test_an_env_argument_that_a_resume_no_longer_has_leaves_the_config(tmp_path):
    options = {"directory": tmp_path, "resume": True, "eval_episodes": 0, "show": False}
    plain = gym.make("FrozenLake-v1", is_slippery=False)
    nbviz.train(nbviz.agents.QLearning(plain), total_steps=10, **options)
    with pytest.warns(UserWarning, match="is_slippery=False"):
        nbviz.train(nbviz.agents.QLearning("FrozenLake-v1"), total_steps=20, **options)
    assert "env_kwargs" not in nbviz.load(tmp_path).config
    assert stored(tmp_path)["segments"][1]["replaced"] == {"env_kwargs": {"is_slippery": False}}
