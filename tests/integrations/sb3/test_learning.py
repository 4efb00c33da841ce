import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize
from support.envs import Countdown

import nbviz
from nbviz.core.internal import internal
from nbviz.integrations.sb3 import SB3Callback

OFF_POLICY = {"learning_starts": 80, "batch_size": 8, "buffer_size": 500}


def small():
    return {"policy_kwargs": {"net_arch": [8]}, "seed": 0}


def ppo(env="CartPole-v1"):
    return PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, **small())


MODELS = {
    "PPO": (ppo, "train/value_loss"),
    "A2C": (lambda: A2C("MlpPolicy", "Pendulum-v1", n_steps=16, **small()), "train/value_loss"),
    "DQN": (lambda: DQN("MlpPolicy", "CartPole-v1", **OFF_POLICY, **small()), "train/loss"),
    "SAC": (lambda: SAC("MlpPolicy", "Pendulum-v1", **OFF_POLICY, **small()), "train/critic_loss"),
    "TD3": (lambda: TD3("MlpPolicy", "Pendulum-v1", **OFF_POLICY, **small()), "train/critic_loss"),
}


def logged(run, name):
    metrics = run.history.metrics
    return metrics[metrics["name"] == name]


def spy_on_updates(model, name):
    values, train = [], model.train

    def spied(*args, **kwargs):
        train(*args, **kwargs)
        values.append(float(model.logger.name_to_value[name]))

    model.train = spied
    return values


@pytest.mark.parametrize("algorithm", MODELS)
def test_training_is_bit_identical_and_logs_each_update_once(algorithm):
    make, loss = MODELS[algorithm]
    plain = make().learn(96)
    model = make()
    updates = spy_on_updates(model, loss)
    options = {"eval_every_steps": 30, "eval_episodes": 1, "eval_max_steps": 5}
    run = nbviz.train(model, total_steps=96, eval_deterministic=False, **options)

    ours, theirs = model.policy.state_dict(), plain.policy.state_dict()
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)
    assert len(updates) >= 3
    assert logged(run, loss)["value"].tolist() == updates
    assert run.history.evaluations["step"].tolist() == [0, 30, 60, 90, 96]


def test_losses_survive_an_eval_callback_that_clears_the_logger():
    model = ppo()
    updates = spy_on_updates(model, "train/loss")
    theirs = EvalCallback(Monitor(gym.make("CartPole-v1")), eval_freq=10, n_eval_episodes=1)
    with nbviz.Run(show=False) as run:
        model.learn(96, callback=[theirs, SB3Callback(run)])
    assert logged(run, "train/loss")["value"].tolist() == updates
    assert logged(run, "train/loss")["step"].tolist() == [32, 64, 96]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda venv: venv,
        VecMonitor,
        VecNormalize,
        lambda venv: VecNormalize(VecMonitor(venv)),
        lambda venv: VecMonitor(VecNormalize(venv)),
    ],
    ids=["bare", "monitor", "normalize", "monitor inside", "monitor outside"],
)
def test_returns_are_in_the_envs_own_units(wrap):
    model = ppo(wrap(DummyVecEnv([lambda: Countdown([10]), lambda: Countdown([15])])))
    with nbviz.Run(show=False) as run:
        model.learn(64, callback=SB3Callback(run))
    rows = run.history.episodes[["step", "episode_return", "length"]].to_numpy().tolist()
    assert rows == [[20, 55, 10], [30, 120, 15], [40, 55, 10], [60, 55, 10], [60, 120, 15]]
    assert run.step == 64


def test_subprocess_envs_give_their_monitors_returns_and_an_evaluation_env():
    def make():  # The lambda in its spec cannot be pickled, and must not kill the worker.
        env = gym.make("CartPole-v1")
        return gym.wrappers.TransformObservation(env, lambda o: o * 0 + 7, None)

    options = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    venv = make_vec_env(make, n_envs=2, **options)
    try:
        run = nbviz.train(ppo(venv), total_steps=128, eval_episodes=1, show=False)
        theirs = np.concatenate(venv.env_method("get_episode_rewards"))
    finally:
        venv.close()
    assert len(theirs) > 2
    assert sorted(run.history.episodes["episode_return"]) == sorted(theirs)
    assert (internal(run.history).played[-1].episodes[0].observation_rows == 7).all()


@pytest.mark.parametrize(("restart", "ends"), [(True, [10, 20, 30, 42, 52, 62]), (False, None)])
def test_two_learn_calls_make_one_curve(restart, ends):
    model = ppo(DummyVecEnv([lambda: Countdown([10])]))
    with nbviz.Run(show=False) as run:
        model.learn(32, callback=SB3Callback(run))
        model.learn(32, callback=SB3Callback(run), reset_num_timesteps=restart)
    assert run.history.episodes["step"].tolist() == (ends or [10, 20, 30, 40, 50, 60])
    assert set(run.history.episodes["episode_return"]) == {55}
    assert logged(run, "train/loss")["step"].tolist() == [32, 64]


def test_an_episode_whose_start_was_not_seen_is_left_out():
    model = ppo(DummyVecEnv([lambda: Countdown([10])])).learn(32)
    with nbviz.Run(show=False) as run:
        model.learn(32, callback=SB3Callback(run), reset_num_timesteps=False)
    assert run.history.episodes["length"].tolist() == [10, 10]


@pytest.mark.filterwarnings("error:The run was asked")
def test_stop_ends_learn():
    model = ppo(Countdown([10]))
    with nbviz.Run([nbviz.limit.TargetReturn(50, window=2)], show=False) as run:
        model.learn(10_000, callback=SB3Callback(run))
    assert model.num_timesteps == run.step == 20


def test_each_rollout_of_an_on_policy_model_is_an_iteration_that_ends_after_its_update():
    class Seen(nbviz.Callback):
        def on_train_iteration_end(self, context):
            updates = (context.history.metrics["name"] == "train/loss").sum()
            seen.append((context.train.iteration, updates))

    seen = []
    with nbviz.Run([Seen(), nbviz.limit.DryRun()], show=False) as run:
        ppo().learn(10_000, callback=SB3Callback(run))
    assert seen == [(0, 1), (1, 2), (2, 3)]


def test_an_interrupt_returns_the_run():
    class Interrupt(nbviz.Callback):
        def on_train_metrics(self, context, metrics):
            raise KeyboardInterrupt

    run = nbviz.train(ppo(), total_steps=999, callbacks=[Interrupt()], eval_episodes=0, show=False)
    assert run.step == 32


def test_a_reward_wrapper_inside_the_monitor_is_warned_of():
    model = ppo(gym.wrappers.ClipReward(Countdown(), 0, 1))
    with pytest.warns(UserWarning, match="ClipReward"), nbviz.Run(show=False) as run:
        model.learn(1, callback=SB3Callback(run))


def test_wrong_uses_say_what_to_do():
    with pytest.raises(TypeError, match=r"with nbviz\.Run"):
        SB3Callback(ppo())
    with nbviz.Run(show=False) as run:
        with pytest.raises(TypeError, match="SB3Callback"):
            run.watch(make_vec_env("CartPole-v1"))
        with pytest.raises(ValueError, match="count twice"):
            ppo(run.watch(Countdown())).learn(1, callback=SB3Callback(run))
    with pytest.raises(RuntimeError, match="has ended"):
        ppo().learn(1, callback=SB3Callback(run))


def test_td3s_actor_loss_is_logged_only_for_the_updates_that_have_one():
    model = TD3("MlpPolicy", "Pendulum-v1", **OFF_POLICY, **small())
    run = nbviz.train(model, total_steps=96, eval_episodes=0, show=False)
    assert (len(logged(run, "train/critic_loss")), len(logged(run, "train/actor_loss"))) == (16, 8)


def test_ars_reports_each_candidates_episode_and_trains_as_it_does_alone():
    def make():
        return ARS("LinearPolicy", "CartPole-v1", n_delta=2, seed=0)

    plain, model = make().learn(150), make()
    run = nbviz.train(model, total_steps=150, eval_episodes=2, show=False)
    assert torch.equal(model.weights, plain.weights)
    assert run.history.episodes.episode_return.tolist() == model.env.envs[0].get_episode_rewards()
    assert run.history.evaluations.step.iloc[-1] == run.step == model.num_timesteps


@pytest.mark.parametrize(("total", "every"), [(256, 25), (130, 64)])
def test_the_last_evaluation_is_of_the_weights_after_the_last_update(total, every):
    model = ppo(make_vec_env("Pendulum-v1", 4, seed=0))
    options = {"eval_every_steps": every, "eval_episodes": 2, "eval_max_steps": 9, "show": False}
    run = nbviz.train(model, total_steps=total, **options)
    right = nbviz.Evaluator(model, "Pendulum-v1", episodes=2, max_steps=9).evaluate().returns.mean()
    assert run.history.evaluations.iloc[-1][["step", "return_mean"]].tolist() == [256, right]
