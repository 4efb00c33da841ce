"""Each algorithm resumes with what it has learned, and with the settings that it is given now."""

import argparse
import copy
import json
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecNormalize

import nbviz
from nbviz import save

pytestmark = pytest.mark.filterwarnings("ignore:This run is resumed with other settings")

# Each setting, before and after the resume.
COMMON = {"learning_rate": (0.01, 0.002), "seed": (0, 1)}
ON_POLICY = COMMON | {"gamma": (0.99, 0.9), "n_steps": (16, 8), "gae_lambda": (0.95, 0.8)}
CLIPPED = ON_POLICY | {"batch_size": (16, 8), "n_epochs": (1, 2), "ent_coef": (0.0, 0.1)}
OFF_POLICY = COMMON | {"gamma": (0.99, 0.9), "batch_size": (8, 4), "buffer_size": (100, 200)}
OFF_POLICY |= {"learning_starts": (8, 16), "gradient_steps": (1, 2)}
GREEDY = OFF_POLICY | {"exploration_final_eps": (0.5, 0.1), "target_update_interval": (8, 4)}
SOFT = OFF_POLICY | {"ent_coef": (0.2, 0.01), "target_entropy": (-1.0, -2.0)}
SETTINGS = {
    A2C: ON_POLICY | {"vf_coef": (0.5, 0.1)},
    PPO: CLIPPED,
    MaskablePPO: CLIPPED,
    RecurrentPPO: CLIPPED,
    TRPO: ON_POLICY | {"batch_size": (16, 8), "target_kl": (0.1, 0.02), "n_critic_updates": (1, 2)},
    DQN: GREEDY,
    QRDQN: GREEDY,
    DDPG: OFF_POLICY | {"tau": (0.005, 0.1)},
    TD3: OFF_POLICY | {"policy_delay": (2, 1)},
    SAC: SOFT,
    TQC: SOFT,
    CrossQ: SOFT,
    ARS: COMMON | {"n_delta": (2, 3), "zero_policy": (True, False)},
}


class Unmasked(gym.Wrapper):
    def action_masks(self):
        return np.ones(2, bool)


def env_for(kind):
    if kind.__name__ in ("DQN", "QRDQN", "MaskablePPO"):
        return Unmasked(gym.make("CartPole-v1", max_episode_steps=8))
    return gym.make("Pendulum-v1", max_episode_steps=8)


def make(kind, when=0, env=None, network=None, **changed):
    settings = {name: pair[when] for name, pair in SETTINGS[kind].items()} | changed
    network = {"net_arch": [8]} | (network or {})
    if kind is RecurrentPPO:
        network["lstm_hidden_size"] = 4
    if kind is not ARS:
        network.setdefault("optimizer_kwargs", {"eps": (1e-5, 1e-3)[when]})
    if "learning_starts" in settings:
        settings.setdefault("train_freq", 4)
    policy = "MlpLstmPolicy" if kind is RecurrentPPO else "MlpPolicy"
    return kind(policy, env or env_for(kind), policy_kwargs=network, **settings)


def train(model, folder, total_steps=32, **options):
    options = {"eval_episodes": 0, "resume": True, "show": False} | options
    return nbviz.train(model, total_steps=total_steps, directory=folder, **options)


def actions(model):
    observations = np.random.default_rng(0).normal(size=(50, *model.observation_space.shape))
    return model.predict(observations.astype(np.float32), deterministic=True)[0]


def optimizers(model):
    return {name: part for name, part in model.get_parameters().items() if "param_groups" in part}


def learned(model):
    parameters = model.get_parameters()
    return copy.deepcopy({name: part.get("state", part) for name, part in parameters.items()})


class AtResume(nbviz.Callback):
    def __init__(self, read):
        self.read = read

    def on_train_begin(self, context):
        self.found = self.read()


@pytest.mark.parametrize("kind", SETTINGS)
@pytest.mark.filterwarnings("error:.*(cannot be restored|afresh|does not act)")
def test_each_algorithm_resumes_with_its_outputs_and_every_new_setting(kind, tmp_path):
    train(first := make(kind), tmp_path)
    second, asked = make(kind, 1), make(kind, 1)
    assert not np.array_equal(actions(second), actions(first))
    spy = AtResume(lambda: (actions(second), learned(second)))
    run = train(second, tmp_path, first.num_timesteps + 32, callbacks=[spy])

    np.testing.assert_array_equal(spy.found[0], actions(first))
    torch.testing.assert_close(spy.found[1], learned(first), rtol=0, atol=0)
    assert second._n_updates > first._n_updates > 0
    for name, (_, value) in SETTINGS[kind].items():
        assert getattr(second, name) == run.history.config[name] == value
    for name, optimizer in optimizers(second).items():
        assert optimizer["param_groups"] == optimizers(asked)[name]["param_groups"]
    if "target_entropy" in SETTINGS[kind]:
        used = run.history.metrics.query(
            f"name == 'train/ent_coef' and step > {first.num_timesteps}"
        )
        assert used.value.tolist() == pytest.approx([0.01] * 8)


@pytest.mark.parametrize("kind", [SAC, TQC, CrossQ])
def test_the_entropy_coefficient_comes_back_only_where_it_is_learned(kind, tmp_path):
    train(first := make(kind, ent_coef="auto"), tmp_path)
    save.restore(second := make(kind, ent_coef="auto_0.5"), tmp_path)
    assert second.log_ent_coef.item() == first.log_ent_coef.item() != 0
    train(fixed := make(kind, ent_coef=0.3), tmp_path, 40)
    assert fixed.ent_coef_tensor.item() == pytest.approx(0.3)
    save.restore(third := make(kind, ent_coef="auto_0.5"), tmp_path)
    assert third.log_ent_coef.exp().item() == pytest.approx(0.5)


def test_ars_updates_the_resumed_weights_and_runs_its_schedule_over_the_whole_run(tmp_path):
    train(first := make(ARS), tmp_path, 64)
    second = make(ARS, 0, zero_policy=False, learning_rate=0.0, delta_std=lambda left: left)
    metrics = train(second, tmp_path, 128).history.metrics
    np.testing.assert_array_equal(actions(second), actions(first))
    assert metrics.query("name == 'train/delta_std'").value.tolist()[-2:] == [0.5, 0.25]


@pytest.mark.parametrize(
    "network", [{"optimizer_class": torch.optim.RMSprop}, {"optimizer_kwargs": {"amsgrad": True}}]
)
def test_another_optimiser_starts_afresh_on_the_resumed_weights(network, tmp_path):
    train(first := make(PPO), tmp_path)
    second = make(PPO, network=network)
    with pytest.warns(UserWarning, match="policy.optimizer is of another kind"):
        train(second, tmp_path, 48, callbacks=[spy := AtResume(lambda: actions(second))])
    np.testing.assert_array_equal(spy.found, actions(first))
    assert {state["step"].item() for state in second.policy.optimizer.state.values()} == {1}


def test_vecnormalize_gets_its_statistics_and_keeps_its_settings(tmp_path):
    def normalized(**settings):
        return VecNormalize(make_vec_env(lambda: env_for(PPO)), **settings)

    train(first := make(PPO, env=normalized()), tmp_path)
    train(second := make(PPO, env=normalized(clip_obs=1.0, epsilon=0.1)), tmp_path)
    assert (second.env.clip_obs, second.env.epsilon) == (1.0, 0.1)
    np.testing.assert_array_equal(second.env.obs_rms.var, first.env.obs_rms.var)


def test_epsilon_follows_the_new_schedule_from_the_first_step(tmp_path):
    train(make(DQN), tmp_path)
    save.restore(second := make(DQN, 1), tmp_path)
    assert second.exploration_rate == 0.1


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_same_settings_resume_in_silence(tmp_path):
    for steps in (32, 64):
        noise = NormalActionNoise(np.zeros(1), np.ones(1))
        env = make_vec_env(lambda: env_for(TD3), 2)
        assert train(make(TD3, env=env, action_noise=noise), tmp_path, steps).step == steps


def test_weights_that_fit_but_act_otherwise_are_refused_and_change_nothing(tmp_path):
    train(make(SAC), tmp_path)
    other = make(SAC, network={"activation_fn": torch.nn.Sigmoid})
    before = actions(other)
    with pytest.raises(ValueError, match=r"does not act as it did.*activation"):
        train(other, tmp_path, 64)
    np.testing.assert_array_equal(actions(other), before)
    assert (other.num_timesteps, nbviz.load(tmp_path).status) == (0, "finished")


def test_a_model_that_learns_where_its_library_does_not_look_is_named_and_refused(tmp_path):
    class Biased(PPO):
        bias = 0.0

        def train(self):
            self.bias += 0.1

        def predict(self, *args, **kwargs):
            action, state = super().predict(*args, **kwargs)
            return action + self.bias, state

    def biased():
        return Biased("MlpPolicy", env_for(PPO), n_steps=8, batch_size=8, seed=0)

    with pytest.warns(UserWarning, match="This Biased cannot be restored") as caught:
        train(biased(), tmp_path)
    assert len(caught) == 1
    with pytest.raises(ValueError, match="does not act as it did"):
        train(biased(), tmp_path, 64)


def test_a_model_with_no_weights_to_save_is_named_at_the_first_save(tmp_path):
    class Opaque(PPO):
        def get_parameters(self):
            return {}

    model = Opaque("MlpPolicy", env_for(PPO))
    evaluator = nbviz.Evaluator(model, env_for(PPO), episodes=1)
    with pytest.warns(UserWarning, match="This Opaque cannot be restored.*step_0+_return"):
        nbviz.Run(
            [save.Every(model, 1, tmp_path)], evaluator=evaluator, show=False
        ).start().finish()


def test_a_secret_among_a_models_attributes_is_not_in_its_checkpoint(tmp_path):
    model = make(PPO)
    model.api_key, model.servers = "hunter2", {"reward": "https://me:hunter2@lab", "tries": 3}
    model.args = argparse.Namespace(token="hunter2")
    train(model, tmp_path)
    [path] = tmp_path.glob("checkpoints/*.zip")
    with zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read("data"))
    left_out = "(left out: may hold a secret)"
    assert (data["api_key"], data["servers"]) == (left_out, {"reward": left_out, "tries": 3})
    assert data["args"] == {"token": left_out}
    assert model.api_key == "hunter2"
    np.testing.assert_array_equal(actions(PPO.load(path)), actions(model))


def leaves(tree):
    return np.concatenate([np.ravel(leaf) for leaf in pytest.importorskip("jax").tree.leaves(tree)])


@pytest.mark.filterwarnings("error:.*(cannot be restored|afresh|does not act)")
def test_an_sbx_model_resumes_with_what_it_has_learned_and_its_new_settings(tmp_path):
    sbx = pytest.importorskip("sbx")

    def sac(beta, **settings):
        network = {"net_arch": [8], "optimizer_kwargs": {"b1": beta}}
        options = {"learning_starts": 8, "batch_size": 8, "buffer_size": 100, "train_freq": 4}
        return sbx.SAC("MlpPolicy", env_for(SAC), policy_kwargs=network, **options, **settings)

    def state(model):
        critic, actor = model.policy.qf_state, model.policy.actor_state
        return leaves([critic.params, critic.target_params, actor.opt_state.inner_state])

    train(first := sac(0.9, seed=0, learning_rate=0.01), tmp_path)
    run = train(second := sac(0.5, seed=1, ent_coef=0.01), tmp_path)
    np.testing.assert_array_equal(actions(second), actions(first))
    np.testing.assert_array_equal(state(second), state(first))
    assert second.policy.actor_state.opt_state.hyperparams["b1"] == 0.5
    coefficient = second.ent_coef_state.apply_fn({"params": second.ent_coef_state.params})
    assert coefficient == run.history.config["ent_coef"] == 0.01
    assert second.replay_buffer.size() == 32

    first.save(tmp_path / "own.zip")  # It has the weights only in a pickle.
    with pytest.raises(ValueError, match=r"only in a pickle.*SAC\.load"):
        save.restore(sac(0.9), tmp_path / "own.zip")
    assert save.restore(sbx.SAC.load(tmp_path / "own.zip"), tmp_path / "own.zip") == 32

    class Ruin(nbviz.Callback):
        def on_train_episode_end(self, context):
            critic = second.policy.qf_state
            ruined = pytest.importorskip("jax").tree.map(lambda w: w * np.nan, critic.params)
            second.policy.qf_state = critic.replace(params=ruined)
            context.stop()

    second.gradient_steps = 0
    with pytest.warns(UserWarning, match="NaN or infinite.*step 40 stays"):
        train(second, tmp_path, 64, callbacks=[Ruin()])
