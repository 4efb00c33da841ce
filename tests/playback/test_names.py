"""``action_names=`` and ``observation_names=``, given once."""

from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import torch
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4
from support.stamp import Stamp, cycling, page_data, trained

import nbviz

ACTIONS = ["wait", "walk", "run"]
NAMES = {"action_names": ACTIONS, "observation_names": ["time", "total"]}


class Observing(gym.Env):
    """Two steps of random observations from a space."""

    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 0.0, self.steps == 2, False, {}


def box(*shape):
    return spaces.Box(0, 1, shape)


def names_in(replay):
    data = page_data(replay)
    return {"action_names": data["actionNames"], "observation_names": data["observationNames"]}


def texts_in(figure):
    figure.canvas.draw()
    return {text.get_text() for text in figure.findobj(lambda one: hasattr(one, "get_text"))}


def test_a_runs_names_reach_its_replay_its_folder_and_its_resumption(tmp_path):
    run = trained([0, 1], directory=tmp_path, **NAMES)
    assert names_in(nbviz.replay(run)) == names_in(nbviz.replay(tmp_path, Stamp)) == NAMES
    evaluator = nbviz.Evaluator(cycling, Stamp(), episodes=1)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, resume=True, show=False) as resumed:
        resumed.advance(5)
    assert names_in(nbviz.replay(resumed)) == names_in(nbviz.replay(tmp_path, Stamp)) == NAMES
    renamed = nbviz.replay(run, action_names={2: "fly"}, observation_names=["t", "sum"])
    assert list(names_in(renamed).values()) == [["wait", "walk", "fly"], ["t", "sum"]]


def test_every_evaluation_set_has_the_names():
    sets = {name: nbviz.Evaluator(cycling, Stamp(2), episodes=1) for name in ("train", "test")}
    with nbviz.Run(evaluator=sets, show=False, **NAMES) as run:
        pass
    assert names_in(nbviz.replay(run.history.evaluation_sets["test"])) == NAMES


def test_train_names_the_panels_and_the_text_log(capsys):
    agent = nbviz.agents.DQN("CartPole-v1", seed=0)
    callbacks = [
        nbviz.plot.Actions(),
        nbviz.plot.ValueMap(dimensions=("place", "tilt")),
        nbviz.log.Episodes(),
    ]
    run = nbviz.train(
        agent,
        total_steps=100,
        eval_episodes=1,
        callbacks=callbacks,
        action_names=["port", "starboard"],
        observation_names=["place", "speed", "tilt", "spin"],
        show=False,
    )
    assert {"port", "starboard", "place", "tilt"} <= texts_in(run.figure)
    assert "starboard" in capsys.readouterr().out


def test_a_run_with_no_evaluator_names_the_env_that_it_watches():
    with nbviz.Run([nbviz.plot.Actions()], show=False, **NAMES) as run:
        env = run.watch(Stamp(1))
        env.reset(seed=0)
        env.step(1)
    assert set(ACTIONS) <= texts_in(run.figure)


@pytest.mark.parametrize(
    ("names", "shown"), [(ACTIONS, "'walk'"), (["go", "go", "go"], "'go (1)'")]
)
def test_the_diagnosis_names_the_action_that_is_always_taken(names, shown):
    evaluator = nbviz.Evaluator(lambda observation: 1, Stamp(50), episodes=3)
    with nbviz.Run(evaluator=evaluator, action_names=names, show=False) as run:
        run.advance(10)
    assert f"action {shown} took 100%" in nbviz.diagnose(run)._repr_html_().replace("&#x27;", "'")


@pytest.mark.parametrize(
    ("space", "given", "expected"),
    [
        (box(2), np.array(["a", "b"]), ["a", "b"]),
        (box(2), {"a": 0, "b": 1}.keys(), ["a", "b"]),
        (spaces.Discrete(5), ["state"], ["state"]),
        (spaces.Tuple([spaces.Discrete(2), box(2)]), ["a", "b", "c"], ["a", "b", "c"]),
        (box(2, 2), ["a", "b", "c", "d"], ["a", "b", "c", "d"]),
        (box(2, 2), ["bid", "ask"], ["bid[0]", "ask[0]", "bid[1]", "ask[1]"]),
        (spaces.Dict([("z", box(1)), ("y", box(2))]), {"y": ["a", "b"]}, ["y/a", "y/b", "z"]),
    ],
)
def test_names_fit_each_kind_of_observation(space, given, expected):
    replay = nbviz.play(lambda observation: 0, Observing(space), observation_names=given)
    assert page_data(replay)["observationNames"] == expected


def test_saliency_gives_a_name_to_its_own_number_whatever_the_order_of_the_parts():
    class OnlyCash(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = torch.nn.Parameter(torch.tensor([1.0, -1.0]))

        def forward(self, observation):
            return observation["wallet"][..., 1:] * self.weights

    env = Observing(spaces.Dict([("wallet", box(2)), ("market", box(1))]))
    names = ["price", "shares", "cash"]  # By sorted key, as in episode.observations.
    replay = nbviz.play(OnlyCash(), env, seed=0, views="saliency", observation_names=names)
    shown = page_data(replay)["episodes"]["0/0"]["saliency"]["names"]
    assert dict(zip(shown, replay.episodes[0].views.saliency.rows[0], strict=True)) == {
        "price": 0,
        "shares": 0,
        "cash": 1,
    }


@pytest.mark.parametrize("kind", ["aec", "parallel"])
def test_one_list_names_the_actions_of_all_agents(kind, tmp_path):
    make = partial(pettingzoo.make, kind, "classic/rps")

    def policy(observation, agent):
        return {"player_0": 0, "player_1": 2}[agent]

    names = {"action_names": ["rock", "paper", "scissors"], "observation_names": ["last move"]}
    evaluator = nbviz.Evaluator(policy, make(max_cycles=1), episodes=1)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False, **names):
        pass
    played = nbviz.play(policy, make(max_cycles=1), **names)
    for replay in (played, nbviz.replay(tmp_path, make(max_cycles=1))):
        data = page_data(replay)
        agents = data["episodes"]["0/0"]["agents"]
        assert ["".join(agent["actions"]) for agent in agents] == ["rock", "scissors"]
        assert data["observationNames"][-1] in ("last move", "player_1/last move")


def test_agents_whose_actions_differ_take_names_by_agent():
    env = simple_speaker_listener_v4.parallel_env(max_cycles=1)
    with pytest.raises(ValueError, match=r"speaker_0 has 3, listener_0 has 5\. Give a dict"):
        nbviz.play(lambda observation: 1, env, action_names=ACTIONS)
    names = {"speaker_0": ["red", "green", "blue"], "listener_0": {1: "west"}}
    replay = nbviz.play(lambda observation: 1, env, action_names=names)
    texts = page_data(replay)["episodes"]["0/0"]["actions"]["texts"]
    assert texts == ["speaker_0: green, listener_0: west"]


@pytest.mark.parametrize(
    ("space", "given", "message"),
    [
        (box(2), "ab", "must be a list such as"),
        (box(2), {"a", "b"}, "must be a list such as"),
        (box(2), {0: "a"}, "must be a list, not"),
        (box(2), ["a"], "1 name, and an observation has 2 numbers"),
        (box(3, 2), ["a"], "6 numbers. Give one for each, or for each of its 2 columns"),
        (box(84, 84), ["a"], "an image"),
        (spaces.Dict(a=box(1), b=box(2)), ["a"], "a has 1, b has 2"),
        (spaces.Dict(a=box(1), b=box(2)), {"c": ["x"]}, r"the keys \['a', 'b'\]"),
    ],
)
def test_names_that_do_not_fit_are_refused_before_a_folder_is_made(space, given, message, tmp_path):
    evaluator = nbviz.Evaluator(lambda observation: 0, Observing(space))
    with pytest.raises((TypeError, ValueError), match=message):
        nbviz.Run(evaluator=evaluator, observation_names=given, directory=tmp_path / "run")
    assert not (tmp_path / "run").exists()
