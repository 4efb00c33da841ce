"""An off-policy model's replay buffer comes back, into a buffer with other settings too."""

import shutil
import warnings

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import DQN, HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv

import nbviz

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore:This run is resumed with other settings"),
]


class Clock(gym.Env):
    """It shows, and pays, the count of its steps from ``start``. No episode ends."""

    observation_space = gym.spaces.Box(0, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.now = 1000 * (seed or 0)
        return np.float32([self.now]), {}

    def step(self, action):
        self.now += 1
        return np.float32([self.now]), float(self.now), False, False, {}


def make(envs=1, seed=0, shares=False, **options):
    if shares:
        options["replay_buffer_kwargs"] = {"handle_timeout_termination": False}
    options = {"buffer_size": 100, "learning_starts": 999, "train_freq": 1, "seed": seed} | options
    network = {"policy_kwargs": {"net_arch": [4]}, "optimize_memory_usage": shares}
    return DQN("MlpPolicy", make_vec_env(Clock, envs), **network, **options)


def train(model, folder, total_steps, *callbacks):
    options = {"eval_episodes": 0, "eval_every_steps": 999, "resume": True, "show": False}
    return nbviz.train(
        model, total_steps=total_steps, directory=folder, callbacks=callbacks, **options
    )


def drawn(model):
    """All the transitions that it trains on: observation, reward and next observation."""
    np.random.seed(0)
    batch = model.replay_buffer.sample(3000)
    columns = (batch.observations, batch.rewards, batch.next_observations)
    return set(zip(*(column.ravel().tolist() for column in columns), strict=True))


@settings(max_examples=15)
@given(st.sampled_from([12, 100]), st.booleans(), st.sampled_from([6, 100]), st.booleans())
def test_the_newest_steps_come_back(tmp_path_factory, size, shared, new_size, shares):
    folder = tmp_path_factory.mktemp("run")
    train(make(buffer_size=size, shares=shared), folder, 30)
    train(second := make(buffer_size=new_size, shares=shares), folder, 30)
    count = min(size - shared, new_size - shares, 30)
    assert drawn(second) == {(now - 1, now, now) for now in range(31 - count, 31)}


@pytest.mark.parametrize(("envs", "new_envs"), [(1, 1), (3, 2), (1, 3)])
def test_no_n_step_return_reaches_into_another_episode(envs, new_envs, tmp_path):
    train(first := make(envs), tmp_path, 30)
    train(second := make(new_envs, seed=7, n_steps=3, gamma=1.0), tmp_path, 42)
    found = drawn(second)
    assert {start for start, _, _ in found if start < 7000} == {one[0] for one in drawn(first)}
    for start, total, end in found:
        assert total == sum(range(int(start) + 1, int(end) + 1))


def test_an_interrupt_saves_the_buffer_and_updates_go_on_at_once(tmp_path):
    class Stop(nbviz.Callback):
        def on_train_metrics(self, context, metrics):
            if context.train.step >= 20:
                raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="interrupted at step 20"):
        train(first := make(learning_starts=10), tmp_path, 100, Stop())
    train(second := make(seed=7, learning_starts=10), tmp_path, 24)
    assert drawn(second) == drawn(first) | {(now - 1, now, now) for now in range(7001, 7005)}
    assert second._n_updates == first._n_updates + 4
    [file] = tmp_path.glob("checkpoints/replay-buffer/*")
    assert np.load(file, allow_pickle=False)["rewards"].shape == (24, 1)


def test_a_resume_that_only_evaluates_keeps_the_buffer(tmp_path):
    train(first := make(), tmp_path, 20)
    options = {"eval_episodes": 1, "eval_max_steps": 2, "resume": True, "show": False}
    with warnings.catch_warnings(action="ignore"):
        nbviz.train(make(), total_steps=20, directory=tmp_path, **options)
    assert [path.name[18:24] for path in tmp_path.glob("checkpoints/*.zip")] == ["return"]
    train(third := make(), tmp_path, 20)
    assert drawn(third) == drawn(first)


def test_with_no_saved_buffer_updates_wait_for_learning_starts_steps(tmp_path):
    train(first := make(learning_starts=10), tmp_path, 20)
    shutil.rmtree(tmp_path / "checkpoints/replay-buffer")
    train(second := make(learning_starts=10), tmp_path, 32)
    assert (second._n_updates, second.gradient_steps) == (first._n_updates + 3, 1)


def test_past_the_limit_the_newest_steps_are_kept_and_memory_loses_none(tmp_path, monkeypatch):
    monkeypatch.setattr("nbviz.integrations.sb3.replay_buffer.MOST_BYTES", 10 * 28)
    train(first := make(), tmp_path, 30)
    with pytest.warns(UserWarning, match="newest 10 of its 30 steps"):
        train(second := make(), tmp_path, 30)
    assert drawn(second) == {(now - 1, now, now) for now in range(21, 31)}
    train(first, tmp_path, 30)
    assert len(drawn(first)) == 30


def test_hindsight_replay_has_its_episodes_again(tmp_path):
    def her(seed):
        options = {"replay_buffer_class": HerReplayBuffer, "buffer_size": 50, "seed": seed}
        env = BitFlippingEnv(6, max_steps=5)
        return DQN("MultiInputPolicy", env, learning_starts=10, batch_size=4, **options)

    train(first := her(0), tmp_path, 32)
    train(second := her(1), tmp_path, 32)
    for name in ("observations", "ep_start", "ep_length", "dones", "timeouts"):
        np.testing.assert_equal(*(getattr(one.replay_buffer, name) for one in (first, second)))
    train(second, tmp_path, 36)
    assert second.replay_buffer.ep_start[32, 0] == 32


def test_a_buffer_with_columns_of_its_own_is_not_saved_in_part(tmp_path):
    class Costs(ReplayBuffer):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.costs = np.zeros(self.buffer_size)

    with pytest.warns(
        UserWarning, match="Costs is not saved, since nbviz cannot rebuild its costs"
    ):
        train(make(replay_buffer_class=Costs), tmp_path, 10)
    assert not list(tmp_path.glob("checkpoints/replay-buffer/*"))
