import copy
import io
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import nbviz
from nbviz import save

OFF_POLICY = {"learning_starts": 16, "batch_size": 8, "buffer_size": 500, "train_freq": 4}
KINDS = {
    PPO: {"n_steps": 16, "batch_size": 16, "n_epochs": 1},
    A2C: {"n_steps": 8},
    DQN: {**OFF_POLICY, "exploration_fraction": 1.0},
    SAC: OFF_POLICY,
    TD3: OFF_POLICY,
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def make(kind, seed=0, wrap=None, env=None):
    def stacked(venv):  # Stable-Baselines3's replay buffers need VecNormalize outermost.
        if kind is PPO:
            return VecFrameStack(VecNormalize(venv), 2)
        return VecNormalize(VecFrameStack(venv, 2))

    env_id = "CartPole-v1" if kind is DQN else "Pendulum-v1"
    venv = make_vec_env(env or (lambda: gym.make(env_id, max_episode_steps=20)), 2, seed=seed)
    return kind(
        "MultiInputPolicy" if env else "MlpPolicy",
        (wrap or stacked)(venv),
        seed=seed,
        learning_rate=lambda left: 0.01 * left,
        policy_kwargs={"net_arch": [8]},
        **KINDS[kind],
    )


def train(model, total_steps=128, **options):
    options = {"eval_every_steps": 64, "eval_episodes": 2, "show": False, **options}
    return nbviz.train(model, total_steps=total_steps, **options)


def eval_env(kind):
    return gym.make("CartPole-v1" if kind is DQN else "Pendulum-v1", max_episode_steps=20)


def state(model):
    """Weights, optimisers, counters and statistics."""
    normalize = model.get_vec_normalize_env()
    moments = [vars(normalize.obs_rms), vars(normalize.ret_rms)]
    tensors = {name: part.get("state", part) for name, part in model.get_parameters().items()} | {
        "entropy": getattr(model, "log_ent_coef", torch.zeros(1)).detach()
    }
    counters = [model.num_timesteps, model._n_updates, getattr(model, "exploration_rate", 0)]
    return copy.deepcopy((tensors, [moments, counters]))


def assert_same(found, expected):
    torch.testing.assert_close(found[0], expected[0], rtol=0, atol=0)
    np.testing.assert_equal(found[1], expected[1])


@each_kind
def test_checkpoints_change_no_weight_and_score_what_their_names_say(kind, tmp_path):
    plain = make(kind).learn(128)
    model = make(kind)
    run = train(model, directory=tmp_path, callbacks=[every := save.Every(model), save.Best(model)])
    assert_same(state(model), state(plain))

    other = make(kind, seed=1)
    untrained = state(other)
    again = nbviz.evaluate_checkpoints(other, tmp_path, eval_env(kind), episodes=2, show=False)
    assert again.evaluations.return_mean.tolist() == run.history.evaluations.return_mean.tolist()
    assert_same(state(other), untrained)

    assert [save.restore(other, checkpoint) for checkpoint in every.saved] == [0, 64, 128]
    assert_same(state(other), state(model))
    loaded = kind.load(every.saved[-1].path)
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())


@each_kind
def test_resuming_goes_on_with_the_optimiser_the_statistics_and_the_schedules(kind, tmp_path):
    class Spy(nbviz.Callback):
        def on_train_begin(self, context):
            self.state = state(second)

    train(first := make(kind), directory=tmp_path)
    second = make(kind, seed=1)
    run = train(second, 256, directory=tmp_path, resume=True, callbacks=[spy := Spy()])
    assert_same(spy.state, state(first))
    assert second.num_timesteps == run.step == 256
    assert run.history.evaluations.step.tolist() == [0, 64, 128, 192, 256]
    later = nbviz.load(tmp_path).metrics.query("step > 128")
    rates = later.query("name == 'train/learning_rate'")
    np.testing.assert_allclose(rates.value, 0.01 * (1 - rates.step / 256), atol=1e-12)
    if kind is DQN:
        epsilons = later.query("name == 'rollout/exploration_rate'")
        np.testing.assert_allclose(epsilons.value, 1 - 0.95 * epsilons.step / 256)


def test_the_statistics_of_dict_observations_are_plain_arrays(tmp_path):
    def env():
        inner = gym.make("Pendulum-v1", max_episode_steps=20)
        space = gym.spaces.Dict(state=inner.observation_space)
        return gym.wrappers.TransformObservation(inner, lambda o: {"state": o}, space)

    model, other = (make(PPO, seed, VecNormalize, env) for seed in (0, 1))
    train(model, directory=tmp_path, eval_env=env)
    [path] = tmp_path.glob("checkpoints/*.zip")
    with zipfile.ZipFile(path) as archive:
        arrays = np.load(io.BytesIO(archive.read("nbviz-normalize.npz")), allow_pickle=False)
    save.restore(other, path)
    for mean in (arrays["0/observation/state/mean"], other.env.obs_rms["state"].mean):
        np.testing.assert_array_equal(mean, model.env.obs_rms["state"].mean)


def test_a_model_that_would_see_other_observations_is_refused(tmp_path):
    train(make(PPO, wrap=VecNormalize), 32, directory=tmp_path)
    with pytest.raises(ValueError, match="saved under a VecNormalize"):
        save.restore(make(PPO, wrap=lambda venv: venv), tmp_path)
    with pytest.raises(ValueError, match="the shape of"):
        save.restore(make(PPO), tmp_path)
    with pytest.raises(ValueError, match="does not fit this SAC"):
        save.restore(make(SAC, wrap=VecNormalize), tmp_path)


def test_sb3s_own_files_load_with_a_warning_that_statistics_are_missing(tmp_path):
    model = make(PPO).learn(32)
    model.save(tmp_path / "best_model_v2")
    other = make(PPO, seed=1)
    with pytest.warns(UserWarning, match="no VecNormalize statistics"):
        assert save.restore(other, tmp_path / "best_model_v2.zip") == 32
    torch.testing.assert_close(other.policy.state_dict(), model.policy.state_dict())
