import json
import random

import gymnasium as gym
import ipywidgets
import numpy as np
import pytest
from support.figures import words

import nbviz
from nbviz import Decision, agents, plot


def corridor():
    return gym.make("FrozenLake-v1", desc=["SFFFFG"], is_slippery=False)


def test_one_grid_is_kept_for_each_evaluation_and_value_spreads_back_from_the_goal():
    values, agent = plot.ValueMap(), agents.QLearning(corridor, seed=0)
    run = nbviz.train(agent, total_steps=400, eval_episodes=1, callbacks=[values], show=False)
    kept = values._trained.evaluations
    assert [grid.step for grid in kept] == run.history.evaluations.step.tolist()
    reached = np.array([grid.values[0, :5] > 0 for grid in kept])
    assert (reached.argmax(axis=0)[:-1] >= reached.argmax(axis=0)[1:]).all()
    assert len(set(reached.sum(axis=1))) > 2
    assert kept[-1].values[0, :5].tolist() == agent.q[:5].max(axis=1).tolist()

    widget = values.widget()
    assert isinstance(widget, ipywidgets.DOMWidget)
    shown, _ = widget._repr_mimebundle_()
    assert set(shown) == {"text/html", "text/plain", "image/png"}  # None needs a kernel.
    captions = [f"step {step}" for step in range(0, 401, 40)]
    assert json.dumps(captions, separators=(",", ":")) in shown["text/html"]


def test_it_is_live_between_evaluations_and_fixed_once_the_run_ends(mapped):
    now = {"action": 0}
    evaluator = nbviz.Evaluator(lambda _: now["action"], corridor, episodes=1)
    with nbviz.Run([plot.ValueMap()], evaluator=evaluator, show=False) as run:
        for action, way in zip(run.iterations(2), [(0, -1), (1, 0)], strict=True):
            assert mapped.read(run.figure).arrows()[0, 0] == {way}
            now["action"] = action + 1
    now["action"] = 3
    assert mapped.read(run.figure).arrows()[0, 0] == {(0, 1)}


def test_one_map_serves_several_runs_even_with_no_evaluations(mapped):
    values, options = plot.ValueMap(), {"eval_episodes": 0, "show": False, "total_steps": 50}
    runs = [
        nbviz.train(agents.QLearning(env, seed=0), callbacks=[values], **options)
        for env in (corridor, "CliffWalking-v1")
    ]
    assert [mapped.read(run.figure).colors().shape[:2] for run in runs] == [(1, 6), (4, 12)]
    with pytest.raises(RuntimeError, match="has seen no evaluation"):
        values.widget()


def test_asking_a_policy_that_samples_leaves_its_random_numbers_alone(mapped):
    rng, state = np.random.default_rng(0), random.getstate()
    mapped(lambda _: Decision(rng.integers(4), value=random.random()), corridor, plot.ValueMap())
    assert rng.random() == np.random.default_rng(0).random()
    assert random.getstate() == state


def test_mapping_the_training_env_through_a_noisy_wrapper_does_not_change_the_training():
    class Noisy(gym.ObservationWrapper):
        def observation(self, state):
            return int(state * (self.np_random.random() > 0.1))

    lengths = []
    for callbacks in ([plot.Returns()], [plot.ValueMap()]):
        agent = agents.QLearning(Noisy(gym.make("FrozenLake-v1")), seed=0, learning_rate=1)
        run = nbviz.train(agent, total_steps=300, eval_episodes=0, callbacks=callbacks, show=False)
        lengths.append(run.history.episodes.length.tolist())
    assert lengths[0] == lengths[1]


def test_a_policy_with_a_memory_is_not_disturbed_in_mid_episode():
    class Counting:
        steps = 0

        def reset(self):
            self.steps = 0

        def __call__(self, observation):
            self.steps += 1
            return 0

    policy = Counting()
    evaluator = nbviz.Evaluator(policy, corridor, episodes=1)
    with nbviz.Run([plot.ValueMap()], evaluator=evaluator, output=ipywidgets.Output()) as run:
        policy.steps = 40
        for _ in run.iterations(2):
            run.refresh()
        assert policy.steps == 40


def test_in_a_play_the_agent_s_cell_is_framed(mapped):
    places = []

    class Watched(plot.ValueMap):
        def draw(self, axes, context):
            super().draw(axes, context)
            corners = mapped.read(axes.figure).part("highlight").get_paths()[0].vertices
            places.append(corners.min(axis=0).tolist())

    nbviz.play(lambda _: 2, corridor, callbacks=[Watched()], max_steps=3, fps=1000)
    assert places[-1] == [3, 0]


def test_with_no_policy_the_panel_says_what_to_pass():
    with nbviz.Run([plot.ValueMap()], show=False) as run:
        run.watch(corridor()).reset(seed=0)
    assert "Pass evaluator=" in words(run.figure)


def test_it_maps_a_stable_baselines3_model_s_own_q_values():
    import torch
    from stable_baselines3 import DQN

    values, model = plot.ValueMap(), DQN("MlpPolicy", corridor(), buffer_size=100, seed=0)
    options = {"eval_episodes": 1, "eval_max_steps": 5, "eval_every_steps": 100, "show": False}
    nbviz.train(model, total_steps=20, callbacks=[values], **options)
    expected = model.q_net(torch.arange(5)).max(dim=1).values.tolist()
    assert values._trained.latest.values[0, :5] == pytest.approx(expected, abs=1e-6)
