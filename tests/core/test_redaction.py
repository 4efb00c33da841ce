"""No file that nbviz writes holds a secret of the settings, and other settings stay as they are."""

import argparse
import functools
import json
import os
import time
import warnings

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz.core.internal import internal

LEFT_OUT = "(left out: may hold a secret)"


def config_of(settings):
    return nbviz.Run(config=settings, show=False).history.config


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in files if b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    "name",
    ["api_key", "WANDB_API_KEY", "hfToken", "password", "client-secret", "auth", "key", "env_vars"],
)
def test_a_secrets_name_stays_and_says_that_its_value_is_left_out(name):
    found = config_of({name: "hunter2", "db": argparse.Namespace(**{name: ["a"], "port": 1})})
    assert found == {name: LEFT_OUT, "db": {name: LEFT_OUT, "port": 1}}


@pytest.mark.parametrize(
    "value",
    [
        "python train.py --lr 0.1 --api-key hunter2",
        "python train.py --token 'two words'",
        "HF_TOKEN=hunter2 python train.py",
        "python train.py logger.token=hunter2",
        "wandb login hunter2",
        "curl -u me:hunter2 localhost",
        "mysql -phunter2",
        '{"wandb": {"token": "hunter2"}}',
        json.dumps(json.dumps({"token": "hunter2"})),
        "db:\n  password: hunter2",
        "Authorization: Bearer hunter2",
        "the API key is hunter2",
        "Server=db;Uid=me;Pwd=hunter2",
        "postgres://me:p@/ hunter2@db/x",
        "me:hunter2@db",
        "https://store/weights?sig=hunter2",
        "https://chat/services/T0/B0/a1Bc2dE3fG4hIjKlMnOpQrSt",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2",
        "hf_" + "abcDEF" * 5,
        "0123456789abcdef" * 2 + "01234567",
        ["train.py", "--key", "hunter2"],
        ["train.py", "--password", 1234],
        [("api_key", "hunter2")],
        [("token", "hunter2")],
        [{"db": argparse.Namespace(passwd="hunter2")}],
        {"name": "API_KEY", "value": "hunter2"},
        functools.partial(print, token="hunter2"),
        ValueError("password=hunter2"),
    ],
)
def test_a_value_that_may_hold_a_secret_is_left_out_whole(value):
    assert config_of({"launch": value, "lr": 0.1}) == {"launch": LEFT_OUT, "lr": 0.1}


def test_settings_that_only_resemble_secrets_stay():
    settings = {
        **{"max_tokens": 5, "tokenizer": "gpt2", "pad_token": "<pad>", "level": "token"},
        **{"obs_key": "pixels", "reward_key": "agents_0_episode_reward_sum", "key": [0, 42]},
        **{"author": "me@example.com", "note": "the first pass is key", "objects": ["key", "door"]},
        **{"api_key": None, "use_auth": True, "commit": "0123456789abcdef" * 2 + "01234567"},
        "command": "python -u train.py --max-tokens 512 --policy mlp --obs-key pixels",
        "envs": ["Go1JoystickFlatTerrain", "MiniGrid-SimpleCrossingS11N5-v0", "Secretary-v0"],
        "env": "SecretRoom-v0",
        "data": "https://example.com:8080/sk-learn/runs/CartPole-v1__ppo__1__1700000000",
    }
    assert config_of(settings) == settings


@given(
    st.sampled_from(["--api-key ", "--token=", "password: ", '"secret": "', "Bearer ", "s3://a:"]),
    st.text(),
    st.text(),
    st.sampled_from([str, str.split, lambda text: {"a": [{"b": text}]}, lambda text: {text: 1}]),
)
def test_nothing_around_a_secret_lets_it_through(sign, before, after, form):
    config = config_of({"launch": form(f"{before} {sign}hunter2@{after}")})
    assert "hunter2" not in json.dumps(config)
    assert config_of(config) == config


def test_the_environment_and_its_secrets_are_left_out_under_any_name(monkeypatch):
    monkeypatch.setenv("SOMETHING", "else")
    monkeypatch.setenv("SIM_TOKEN", "hunter2XYZ")
    found = config_of({**os.environ, "lr": 0.1, "note": "run hunter2XYZ", "cwd": os.getcwd()})  # noqa: PTH109
    assert found == {"environ": LEFT_OUT, "lr": 0.1, "note": LEFT_OUT, "cwd": os.getcwd()}  # noqa: PTH109


@pytest.mark.parametrize("piece", ["a", "-", ":", " ", "a1", "a=", "sk-", "-u "])
def test_a_long_text_takes_no_quadratic_time(piece):
    began = time.process_time()
    config_of({"text": piece * 100_000})
    assert time.process_time() - began < 5


@pytest.mark.parametrize("secret", [{"api_key": "hunter2"}, {"hosts": ["sim://me:hunter2@lab"]}])
def test_a_secret_among_the_envs_arguments_is_not_written(secret, tmp_path):
    def make(render_mode=None, **settings):
        return gym.make("FrozenLake-v1", render_mode=render_mode).unwrapped

    env = gym.make(gym.envs.registration.EnvSpec("Remote-v0", make, max_episode_steps=5), **secret)
    nbviz.train(nbviz.agents.QLearning(env), total_steps=9, directory=tmp_path, show=False)
    assert leaks(tmp_path) == []
    assert not internal(nbviz.load(tmp_path)).env_info.plain


def test_a_secret_that_a_folder_holds_is_not_shown_and_is_gone_after_a_resume(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False):
        pass
    leaked = {"launch": "run --api-key hunter2"}
    content = {"config": leaked, "segments": [{"segment": 0, "replaced": leaked}]}
    (tmp_path / "nbviz-config.json").write_text(json.dumps(content))
    assert nbviz.runs(tmp_path).launch.tolist() == [LEFT_OUT]
    options = {"config": leaked | {"token": "hunter2"}, "resume": True, "show": False}
    with warnings.catch_warnings(action="error"), nbviz.Run(directory=tmp_path, **options):
        pass
    assert leaks(tmp_path) == []


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_summary_writers_event_files_have_the_other_settings_and_no_secret(tmp_path):
    settings = {"optimizer": "adagrad", "api_key": "hunter2", "db": "sql://me:hunter2@db"}
    table = "|param|value|\n|-|-|\n|loss|huber|\n|token|hunter2|"
    with nbviz.SummaryWriter(tmp_path, show=False) as writer:
        domains = {"api_key": ["hunter2"], "db": [settings["db"]], "optimizer": ["adagrad", "lion"]}
        writer.add_hparams(settings, {"score": 1}, domains)
        writer.add_text("hyperparameters", table)
        writer.add_text("args", str(argparse.Namespace(**settings)))
        writer.add_text("sample", "The secret door is north.")
    assert leaks(tmp_path) == []
    events = b"".join(path.read_bytes() for path in tmp_path.rglob("events*"))
    for kept in ("adagrad", "lion", "|loss|huber|", f"|token|{LEFT_OUT}|", "secret door is north"):
        assert kept.encode() in events
