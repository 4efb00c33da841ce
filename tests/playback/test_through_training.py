"""Choosing evaluations, and rendering them from their seeds and actions."""

import json
import random
import sys

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stamp import Stamp, page_data, read_stamp, trained

import nbviz
from nbviz.core.internal import internal
from nbviz.display import clips, video
from nbviz.playback import selection


def last_stamps(replay):
    return [
        read_stamp(list(clips.pictures(internal(episode).clip))[-1]) for episode in replay.episodes
    ]


def shown_steps(replay):
    return sorted(100 * int(key.split("/")[0]) for key in page_data(replay)["takes"])


@pytest.fixture
def registered():
    gym.register("Stamp-v0", Stamp)
    yield "Stamp-v0"
    del gym.registry["Stamp-v0"]


def test_the_notable_evaluations_are_shown_by_default():
    replay = nbviz.replay(trained([0, 1, 2, 1, 2, 0, 1, 1, 1, 1, 1, 1, 1, 1]))
    tags = dict(page_data(replay)["curve"]["tags"])
    assert tags == {0: "first", 2: "best", 5: "largest drop", 13: "last"}
    assert shown_steps(replay) == [0, 200, 500, 800, 1000, 1300]
    # Seeds 0 to 2 last 20 to 22 steps, so seed 1 is the typical one.
    assert last_stamps(replay) == [(21, 17 * action) for action in (0, 2, 0, 1, 1, 1)]


@given(st.lists(st.tuples(st.integers(0, 9), st.floats()), min_size=1, max_size=20))
def test_the_handful_is_always_full_and_holds_the_landmarks(rows):
    gaps, means = np.array(rows, dtype=float).T
    with np.errstate(over="ignore"):
        marks = selection.notable_evaluations(means)
    picked = selection.fill_gaps(gaps.cumsum(), list(marks))
    assert len(set(picked)) == len(picked) == min(len(rows), 6)
    assert {0, len(rows) - 1} <= set(marks) <= set(picked)


def test_at_picks_the_nearest_evaluations():
    run = trained()
    assert shown_steps(nbviz.replay(run, at=[690, 100, 110])) == [100, 700]
    assert shown_steps(nbviz.replay(run.history, at=2e2)) == [200]


def test_frames_are_rendered_on_demand_and_once():
    before = Stamp.renders
    run = trained()
    assert Stamp.renders == before
    for _ in range(2):
        nbviz.replay(run, at=[0, 100])
        assert Stamp.renders == before + 2 * 22


def test_another_env_is_not_served_from_the_cache():
    run = trained()
    assert internal(nbviz.replay(run, at=0).episodes[0]).clip.video
    assert internal(nbviz.replay(run, Stamp(render_mode="ansi"), at=0).episodes[0]).clip.texts


def test_rendering_leaves_the_random_state_alone():
    run, before = trained(), (random.getstate(), np.random.get_state()[1].tolist())
    nbviz.replay(run, at=0)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


class Drifting(Stamp):
    """One part of it depends on how often it has been reset."""

    def __init__(self, part):
        super().__init__()
        self.part, self.resets = part, 0

    def reset(self, **options):
        self.resets += 1
        self.length = 20 - self.resets * (self.part == "end")
        return super().reset(**options)

    def observe(self):
        small = super().observe() + [0, self.resets * (self.part == "observation")]  # noqa: RUF005
        return np.full(99, self.resets) if self.part == "image" else small

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.resets * (self.part == "reward"), *rest


@pytest.mark.parametrize("part", ["reward", "observation", "image", "end"])
def test_an_episode_that_does_not_repeat_is_never_shown(part):
    with pytest.warns(UserWarning, match=r"did not repeat.*record=True"):
        data = page_data(nbviz.replay(trained([0, 1], Drifting(part))))
    assert [take["clip"] for take in data["takes"].values()] == [None, None]
    assert all("record=True" in take["why"] and take["rewards"] for take in data["takes"].values())


def test_a_recorded_run_replays_from_its_folder_with_no_env(tmp_path):
    trained([0, 2], Drifting("reward"), record=True, directory=tmp_path)
    replay = nbviz.replay(tmp_path)
    assert last_stamps(replay) == [(21, 0), (21, 34)]


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_an_env_with_no_render_mode_is_made_again_and_repeats(name, tmp_path):
    env = gym.make(name)
    policy = lambda _: env.action_space.sample()  # noqa: E731
    evaluator = nbviz.Evaluator(policy, env, episodes=1, max_steps=8)
    with nbviz.Run(evaluator=evaluator, show=False, directory=tmp_path) as run:
        pass
    for source in (run, tmp_path):
        [episode] = nbviz.replay(source).episodes
        assert internal(episode).clip.frames == len(episode) + 1
    assert env.render_mode is None


def test_an_env_that_cannot_be_made_again_is_asked_for(tmp_path):
    trained([0, 1], directory=tmp_path)
    with pytest.raises(ValueError, match="Pass env="):
        nbviz.replay(tmp_path)
    assert last_stamps(nbviz.replay(tmp_path, Stamp)) == [(21, 0), (21, 17)]


def test_a_class_with_no_id_that_was_made_with_no_render_mode_replays():
    run = trained([0, 1], Stamp(render_mode=None))
    assert last_stamps(nbviz.replay(run)) == [(21, 0), (21, 17)]


def test_an_env_that_renders_nothing_gets_its_traces():
    class Blind(Stamp):
        metadata = {}  # noqa: RUF012

    take = page_data(nbviz.replay(trained([1], Blind(render_mode=None))))["takes"]["0/1"]
    assert (take["length"], take["why"]) == (21, "This env renders nothing.")


@pytest.mark.parametrize(
    "change",
    [
        {"id": "planted:Stamp-v0"},
        {"id": "Unknown-v0"},
        {"plain": False},
        {"kwargs": {"env_id": "planted:Stamp-v0"}},
        {"kwargs": {"no_such_argument": 1}},
    ],
)
def test_a_folder_cannot_make_nbviz_import_a_module(tmp_path, monkeypatch, registered, change):
    trained([0, 1], registered, directory=tmp_path / "run")
    assert len(last_stamps(nbviz.replay(tmp_path / "run"))) == 2
    (tmp_path / "planted.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    path = tmp_path / "run" / "nbviz-run.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"env": manifest["env"] | change}))
    with pytest.raises(ValueError, match="Pass env="):
        nbviz.replay(tmp_path / "run")
    assert "planted" not in sys.modules


def test_a_folder_with_damaged_and_missing_evaluations_shows_the_rest(tmp_path):
    trained([0, 1, 2, 1], record=True, directory=tmp_path)
    files = sorted((tmp_path / "evaluations").glob("*.npz"))
    files[0].unlink()
    files[1].write_bytes(b"damaged")
    files[3].with_name(f"{files[3].stem}-1.mp4").write_bytes(b"damaged")
    with pytest.warns(UserWarning, match="evaluation"):
        replay = nbviz.replay(tmp_path)
    assert shown_steps(replay) == [200, 300]
    assert page_data(replay)["curve"]["playable"] == [False, False, True, True]
    with pytest.raises(ValueError, match="damaged"):
        replay.save(tmp_path / "x.gif")


def test_a_movie_of_a_training_has_each_evaluation_over_a_caption(tmp_path):
    frames = list(video.read(nbviz.replay(trained([0, 2])).save(tmp_path / "x.mp4")))
    assert [read_stamp(frame[:-30]) for frame in frames[21::22]] == [(21, 0), (21, 34)]
    assert np.abs(frames[0][-30:].astype(int) - frames[-1][-30:]).max() > 100


def test_what_cannot_be_replayed_says_why(tmp_path):
    with nbviz.Run(show=False) as bare:
        pass
    np.savez(tmp_path / "evaluations.npz", timesteps=[5], results=[[1.0]], ep_lengths=[[1]])
    for source, options, message in [
        (bare, {}, "no evaluations"),
        (tmp_path, {}, "scores, but not their episodes"),
        (print, {}, "use nbviz.play"),
        (trained([0]), {"at": []}, "at is empty"),
        (trained([0]), {"at": "best"}, "whole number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            nbviz.replay(source, **options)
