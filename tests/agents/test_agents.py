"""What the three agents have in common."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import nbviz
from nbviz import agents, limit, plot

CASES = {
    "QLearning": ("QLearning", "FrozenLake-v1", {}),
    "SARSA": ("QLearning", "Blackjack-v1", {"sarsa": True}),
    "DQN": ("DQN", "CartPole-v1", {"updates": 3, "buffer_size": 200, "hold": 3}),
    "PPO": ("PPO", "CartPole-v1", {"rollout_steps": 128, "epochs": 2}),
    "continuous PPO": ("PPO", "Pendulum-v1", {"rollout_steps": 128, "epochs": 2}),
}


@pytest.fixture(params=CASES)
def make(request):
    kind, env, options = CASES[request.param]
    return lambda seed=0: getattr(agents, kind)(env, seed=seed, **options)


def weights(agent):
    parts = [agent.q] if hasattr(agent, "q") else agent.network.state_dict().values()
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


def learn(agent, steps=300, **options):
    options = {"eval_episodes": 0, "show": False, **options}
    return nbviz.train(agent, total_steps=steps, **options)


def test_a_seed_fixes_the_weights_whatever_watches(make):
    alone, watched, other = make(), make(), make(seed=1)
    learn(alone, 600)
    torch.manual_seed(5)
    learn(watched, 600, eval_episodes=1, eval_every_steps=250, callbacks=[plot.Returns()])
    learn(other, 600)
    assert weights(alone) == weights(watched) != weights(other)


def test_it_stops_at_the_last_step_and_logs_its_loss_and_schedules(make):
    agent = make()
    run = learn(agent, 301)
    assert run.step == 301
    metrics = run.history.metrics
    wanted = {"actor_loss", "critic_loss"} if hasattr(agent, "_actor") else {"td_loss", "epsilon"}
    assert wanted | {"learning_rate"} <= set(metrics.name)
    assert np.isfinite(metrics.value).all()


def test_a_decision_holds_a_legal_action_and_its_reasons(make):
    agent = make()
    learn(agent)
    decision = agent.act(agent.env.reset(seed=0)[0])
    assert decision.action in agent.env.action_space
    assert np.isfinite(decision.value)
    if decision.q_values is not None:
        assert decision.value == decision.q_values[decision.action] == max(decision.q_values)
    elif isinstance(agent.env.action_space, gym.spaces.Discrete):
        assert decision.probabilities.sum() == pytest.approx(1)
        assert decision.probabilities.argmax() == decision.action


def test_a_restored_agent_learns_on_exactly_as_the_saved_one_does(make, tmp_path):
    saved, restored = make(), make(seed=7)
    learn(saved)
    saved.save(tmp_path / "new folder" / "agent")
    restored.load(tmp_path / "new folder" / "agent")
    assert weights(restored) == weights(saved)
    learn(saved, 600)
    learn(restored, 600)
    assert weights(restored) == weights(saved)


@pytest.mark.parametrize("steps", [1, 2, 129])
def test_a_run_may_end_anywhere_in_a_rollout(make, steps):
    agent = make()
    assert learn(agent, steps).step == steps
    assert np.isfinite(weights(agent)).all()


def test_a_dry_run_ends_early(make):
    assert 0 < learn(make(), 10**6, callbacks=[limit.DryRun()]).step <= 3 * 128


def test_a_file_that_does_not_fit_is_refused_and_changes_nothing(tmp_path):
    path = tmp_path / "agent"
    agent, table = agents.DQN("CartPole-v1", seed=0), agents.QLearning("FrozenLake-v1")
    before = weights(agent)
    for writer, cause in [
        (agents.PPO("CartPole-v1").save, "holds a PPO, not a DQN"),
        (agents.DQN("CartPole-v1", hidden=8).save, r"shape of weight0 is \(8, 4\) there"),
        (table.save, "not written by DQN.save"),
        (lambda place: place.write_bytes(b""), "damaged"),
    ]:
        writer(path)
        with pytest.raises(ValueError, match=cause):
            agent.load(path)
    assert weights(agent) == before
    agents.QLearning("CliffWalking-v1").save(path)
    with pytest.raises(ValueError, match=r"\(48, 4\) there and \(16, 4\) here"):
        table.load(path)


@pytest.mark.parametrize(
    ("kind", "env", "options", "message"),
    [
        ("QLearning", "CartPole-v1", {}, "A table needs Discrete"),
        ("DQN", "Pendulum-v1", {}, "Try agents.PPO"),
        ("DQN", "CartPole-v1", {"buffer_size": 10**9}, "over 1 GiB"),
        ("DQN", "CartPole-v1", {"lookahead": 0}, "lookahead must be a whole number of 1"),
        ("PPO", "CartPole-v1", {"gamma": 1.5}, "gamma must be from 0 to 1"),
        ("PPO", "CartPole-v1", {"learning_rate": "0.1"}, "learning_rate must be a number"),
        ("PPO", lambda: gym.make_vec("CartPole-v1", 2), {}, "not a vector env"),
        ("QLearning", "FrozenLake-v1", {"sarsa": "no"}, "True or False"),
    ],
)
def test_a_wrong_argument_is_named(kind, env, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(agents, kind)(env, **options)
