import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)
from support.envs import Countdown
from support.evaluating import verdict

import nbviz
from nbviz.core.internal import internal
from nbviz.integrations.sb3 import SB3Callback

QUICK = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}


class Noise(gym.Env):
    """Random observations from the seed, and continuous actions that show what the model saw."""

    def __init__(self, space):
        self.observation_space, self.action_space = copy.deepcopy(space), gym.spaces.Box(-9, 9)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        return self.observation_space.sample(), 1.0, self.t == 6, False, {}


class Negate(VecEnvWrapper):
    def reset(self):
        return -self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return -observations, *rest


VECTOR = gym.spaces.Box(5, 9, (3,))
IMAGE = gym.spaces.Box(0, 255, (36, 40, 3), np.uint8)
BOTH = gym.spaces.Dict({"camera": IMAGE, "joints": VECTOR})


def noise(space=VECTOR, count=1):
    return DummyVecEnv([lambda: Noise(space)] * count)


def actions_in_its_own_env(model):
    """What Stable-Baselines3 itself does from seed 0, with the statistics held still."""
    venv, actions, state = model.get_env(), [], None
    if normalize := model.get_vec_normalize_env():
        normalize.training = False
    venv.seed(0)
    observations = venv.reset()
    for _ in range(6):
        action, state = model.predict(observations, state, deterministic=True)
        observations = venv.step(action)[0]
        actions.append(action[0])
    return np.array(actions)


def evaluated_actions(model, **options):
    run = nbviz.train(model, total_steps=32, eval_episodes=2, eval_every_steps=99, **options)
    return internal(run.history).played[-1].episodes[0].actions


@pytest.mark.parametrize(
    ("policy", "make"),
    [
        ("MlpPolicy", lambda: VecNormalize(VecFrameStack(noise(count=2), 3))),
        ("MlpPolicy", lambda: VecFrameStack(VecNormalize(noise()), 2)),
        ("CnnPolicy", lambda: VecFrameStack(noise(IMAGE), 2)),
        (
            "MultiInputPolicy",
            lambda: VecNormalize(VecFrameStack(noise(BOTH), 2), norm_obs_keys=["joints"]),
        ),
    ],
    ids=["stack then normalise", "normalise then stack", "images", "dict"],
)
def test_evaluation_sees_what_the_training_env_would_show(policy, make):
    model = PPO(policy, make(), **QUICK)
    ours = evaluated_actions(model, show=False)
    np.testing.assert_allclose(ours, actions_in_its_own_env(model), rtol=1e-3, atol=1e-7)


def test_a_recurrent_policy_keeps_its_state_through_an_episode_and_no_further():
    model = RecurrentPPO("MlpLstmPolicy", noise(), policy_kwargs={"lstm_hidden_size": 8}, **QUICK)
    ours = evaluated_actions(model, show=False)
    np.testing.assert_allclose(ours, actions_in_its_own_env(model), rtol=1e-4)


def test_a_maskable_policy_takes_only_allowed_actions():
    class OnlyOdd(Countdown):
        def action_masks(self):
            return np.array([self.t % 2 == 0, self.t % 2 == 1])

    model = MaskablePPO("MlpPolicy", OnlyOdd([4]), **QUICK)
    assert nbviz.play(model).episodes[0].actions.tolist() == [0, 1, 0, 1]


def test_an_unknown_vec_wrapper_asks_for_eval_env_and_then_uses_it():
    model = PPO("MlpPolicy", VecFrameStack(Negate(VecNormalize(noise())), 2), **QUICK)
    with pytest.raises(ValueError, match=r"Negate.*eval_env="):
        nbviz.train(model, total_steps=32)
    with pytest.raises(ValueError, match="VecEnv of one env"):
        nbviz.train(model, total_steps=32, eval_env=Noise(VECTOR))
    given = VecFrameStack(Negate(VecNormalize(noise())), 2)
    ours = evaluated_actions(model, eval_env=given, show=False)
    np.testing.assert_allclose(ours, actions_in_its_own_env(model), rtol=1e-3, atol=1e-7)


def test_an_env_with_other_observations_is_refused():
    model = PPO("MlpPolicy", gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1")), **QUICK)
    with pytest.raises(ValueError, match="training env's Gymnasium wrappers"):
        nbviz.Evaluator(model, "CartPole-v1")


def test_the_training_env_is_refused_before_it_is_stepped():
    env = Countdown()
    model = PPO("MlpPolicy", env, **QUICK)
    for same in (env, model.get_env()):
        with pytest.raises(ValueError, match="training env"):
            nbviz.Run(evaluator=nbviz.Evaluator(model, same))
    assert env.t == 0


def test_wrappers_outside_the_monitor_change_neither_returns_nor_its_file(tmp_path):
    class Lives(gym.Wrapper):
        """Ends an episode at every third step, and goes on from there when it is reset."""

        def step(self, action):
            observation, reward, over, truncated, info = self.env.step(action)
            self.mid_game, self.last = not over, observation
            return observation, reward, over or observation[0] % 3 == 0, truncated, info

        def reset(self, **kwargs):
            return (self.last, {}) if getattr(self, "mid_game", False) else self.env.reset(**kwargs)

    monitor = Monitor(Countdown([7]), str(tmp_path / "train"))
    model = PPO("MlpPolicy", ClipRewardEnv(Lives(monitor)), **QUICK)
    run = nbviz.train(model, total_steps=32, eval_episodes=2, show=False)
    assert run.history.episodes["episode_return"].tolist() == [28] * 4
    assert set(run.history.evaluations["return_mean"]) == {28}
    assert len((tmp_path / "train.monitor.csv").read_text().splitlines()) == 2 + 4


def first_decision(model, env_id):
    class Keep(nbviz.Callback):
        def on_play_step_end(self, context, action, step_result):
            kept.append(context.play.decision)

    kept = []
    nbviz.play(model, callbacks=[Keep()], seed=3, max_steps=1)
    return kept[0], gym.make(env_id).reset(seed=3)[0]


@torch.no_grad()
def test_dqn_shows_its_q_values():
    model = DQN("MlpPolicy", "CartPole-v1", buffer_size=10)
    decision, observation = first_decision(model, "CartPole-v1")
    np.testing.assert_allclose(decision.q_values, model.q_net(torch.tensor(observation[None]))[0])
    assert decision.action == model.predict(observation, deterministic=True)[0]


@pytest.mark.parametrize("algorithm", [PPO, A2C])
@torch.no_grad()
def test_actor_critics_show_probabilities_and_value(algorithm):
    model = algorithm("MlpPolicy", "CartPole-v1")
    decision, observation = first_decision(model, "CartPole-v1")
    inputs = torch.tensor(observation[None])
    expected = model.policy.get_distribution(inputs).distribution.probs[0]
    np.testing.assert_allclose(decision.probabilities, expected)
    assert decision.value == pytest.approx(float(model.policy.predict_values(inputs)))


@pytest.mark.parametrize("algorithm", [SAC, TD3])
@torch.no_grad()
def test_continuous_control_shows_the_lower_critics_value(algorithm):
    model = algorithm("MlpPolicy", "Pendulum-v1", buffer_size=10, policy_kwargs={"net_arch": [8]})
    decision, observation = first_decision(model, "Pendulum-v1")
    action = model.predict(observation, deterministic=True)[0]
    values = model.critic(torch.tensor(observation[None]), torch.tensor(action[None] / 2))
    np.testing.assert_allclose(decision.action, action)
    assert decision.value == pytest.approx(min(map(float, values)), abs=1e-6)


@torch.no_grad()
def test_values_are_in_the_envs_units_under_reward_normalisation():
    venv = VecNormalize(make_vec_env("CartPole-v1"), norm_obs=False)
    venv.ret_rms.var = np.float64(25)
    model = PPO("MlpPolicy", venv)
    decision, observation = first_decision(model, "CartPole-v1")
    predicted = float(model.policy.predict_values(torch.tensor(observation[None])))
    assert decision.value == pytest.approx(5 * predicted)


@pytest.mark.parametrize(("fixed", "word"), [(True, "deterministic"), (False, "stochastic")])
def test_the_plot_says_how_evaluation_actions_are_chosen(fixed, word):
    options = {"eval_episodes": 1, "eval_deterministic": fixed, "show": False}
    model = PPO("MlpPolicy", Countdown(), **QUICK)
    run = nbviz.train(model, total_steps=16, callbacks=[nbviz.plot.Returns()], **options)
    labels = [label.get_text() for label in run.figure.axes[0].get_legend().get_texts()]
    assert f"evaluation ({word}), min to max" in labels


def test_a_loaded_model_uses_the_wrappers_of_the_vecenv_that_it_is_given(tmp_path):
    model = PPO("MlpPolicy", VecNormalize(VecFrameStack(noise(), 2)), **QUICK).learn(16)
    model.save(tmp_path / "model")
    model.env.save(tmp_path / "statistics")
    given = VecNormalize.load(tmp_path / "statistics", VecFrameStack(noise(), 2))
    loaded, right = PPO.load(tmp_path / "model"), actions_in_its_own_env(model)
    for found in (nbviz.Evaluator(loaded, given).evaluate(), nbviz.play(loaded, given, seed=0)):
        np.testing.assert_allclose(found.episodes[0].actions, right, rtol=1e-3, atol=1e-7)
    with pytest.warns(UserWarning, match="from inside VecFrameStack and VecNormalize"):
        nbviz.Evaluator(lambda _: [0], given)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("space", [VECTOR, IMAGE])
def test_an_evaluator_with_no_env_copies_and_checks_the_models(space):
    venv = VecFrameStack(noise(space, 2), 2)
    model = PPO("MlpPolicy", VecNormalize(venv) if space is VECTOR else venv, **QUICK)
    with nbviz.Run(evaluator=nbviz.Evaluator(model, episodes=1), show=False) as run:
        model.learn(32, callback=SB3Callback(run))
    assert run.history.evaluations.step.tolist() == [0, 32]
    assert verdict(run) == (True, True)
