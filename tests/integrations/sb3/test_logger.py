"""A run gets what the model's logger sends to TensorBoard, with the real event file as judge."""

import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C, DQN, PPO, TD3
from stable_baselines3.common import logger
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.monitor import Monitor

import nbviz
from nbviz.core.internal import internal
from nbviz.integrations.sb3 import SB3Callback


class Records(BaseCallback):
    def __init__(self, at_start=None):
        super().__init__()
        self.at_start = at_start or {}

    def _on_training_start(self):
        for name, value in self.at_start.items():
            self.logger.record(name, value, exclude="stdout")

    def _on_step(self):
        self.logger.record("custom/drag", 0.3)
        self.logger.record_mean("custom/step", self.num_timesteps)
        self.logger.record("custom/hidden", 1, exclude="tensorboard")
        return True


def points(history, name):
    rows = history.metrics[history.metrics.name == name]
    return list(zip(rows.step, np.float32(rows.value), strict=True))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_each_point_of_the_event_file_is_in_the_run_once(tmp_path, algorithm):
    options = {"n_steps": 64, "n_epochs": 1} if algorithm is PPO else {"learning_starts": 120}
    model = algorithm("MlpPolicy", "CartPole-v1", seed=0, tensorboard_log=str(tmp_path), **options)
    theirs = EvalCallback(Monitor(gym.make("CartPole-v1")), None, None, 1, 100, verbose=0)
    with nbviz.Run(show=False) as run:
        model.learn(256, callback=[theirs, Records(), SB3Callback(run)])
    written, ours = nbviz.load(tmp_path), run.history
    assert (
        set(ours.metrics.name) == set(written.metrics.name) >= {"custom/drag", "eval/mean_reward"}
    )
    assert not ours.metrics.duplicated(["name", "step"]).any()
    for name in set(written.metrics.name):
        sent, got = points(written, name), points(ours, name)
        if name.startswith("train/"):  # The run has each at its update, and TensorBoard later.
            assert not Counter(value for _, value in sent) - Counter(value for _, value in got)
            assert len(got) == (4 if algorithm is PPO else (256 - 120) // 4)
        elif "exploration" not in name:  # The last, which no dump followed, is only in the run.
            assert got[: len(sent)] == sent
            assert len(got) - len(sent) <= 1


def test_a_value_that_lingers_in_the_logger_is_not_repeated():
    model = TD3("MlpPolicy", "Pendulum-v1", learning_starts=2, policy_kwargs={"net_arch": [4]})
    with nbviz.Run(show=False) as run:
        model.learn(10, callback=[SB3Callback(run), Records({"train/mine": 0.5})])
    counts = run.history.metrics.name.value_counts()
    assert counts[["train/critic_loss", "train/actor_loss", "train/mine"]].tolist() == [8, 4, 1]


def test_a_second_learn_continues_the_steps_and_a_kept_logger_is_left_as_it_was():
    model = A2C("MlpPolicy", "CartPole-v1")
    model.set_logger(logger.Logger(None, []))
    with nbviz.Run(show=False) as run:
        for _ in range(2):
            model.learn(10, callback=[Records(), SB3Callback(run)], log_interval=1)
        assert copy.deepcopy(model.logger).output_formats == [None]
    assert [step for step, _ in points(run.history, "custom/drag")] == [5, 10, 15, 20]
    assert model.logger.output_formats == []


def test_a_run_that_failed_gets_nothing_from_a_later_learn():
    model = A2C("MlpPolicy", "CartPole-v1")
    model.set_logger(logger.Logger(None, []))
    with pytest.raises(ZeroDivisionError), nbviz.Run(show=False) as run:
        model.learn(5, callback=SB3Callback(run))
        raise ZeroDivisionError
    before = len(run.history.metrics)
    model.learn(10, log_interval=1)
    assert (len(run.history.metrics), model.logger.output_formats) == (before, [])


def test_settings_histograms_and_images_arrive_and_text_is_named():
    values = {
        "hparams": logger.HParam({"note": "short"}, {"train/loss": 0}),
        "weights": np.arange(9.0),
        "view": logger.Image(np.zeros((3, 8, 4), np.uint8), "CHW"),
        "remark": "text",
    }
    with pytest.warns(UserWarning, match="'remark'"), nbviz.Run(show=False) as run:
        A2C("MlpPolicy", "CartPole-v1").learn(5, callback=[Records(values), SB3Callback(run)])
    media = internal(run.history).media
    assert (list(media.histograms), list(media.images)) == (["weights"], ["view"])
    assert run.history.config["note"] == "short"
