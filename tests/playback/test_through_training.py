"""Choosing evaluations, and rendering them from their seeds and actions."""

import json
import os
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
from nbviz.playback import landmarks, selection


def last_stamps(replay):
    return [read_stamp(list(clips.pictures(episode.clip))[-1]) for episode in replay.episodes]


class Counted(Stamp):
    def render(self):
        os.environ["RENDERS"] += "."  # A copy has its own of all else.
        return super().render()


def shown_steps(replay):
    return sorted({100 * int(key.split("/")[0]) for key in page_data(replay)["episodes"]})


@pytest.fixture
def registered():
    gym.register("Stamp-v0", Stamp)
    yield "Stamp-v0"
    del gym.registry["Stamp-v0"]


def test_every_evaluation_is_shown_by_default_and_the_drop_by_the_episode_that_fell_most():
    actions = [0, 1, 2, 1, 2, 0, 1, 1]
    replay = nbviz.replay(trained(actions))
    tags = dict(page_data(replay)["curve"]["tags"])
    assert tags == {0: "first", 2: "best", 5: "largest drop", 7: "last"}
    # Seeds 0 to 2 last 20 to 22 steps, so seed 1 is the typical one, and seed 2 falls most.
    assert last_stamps(replay) == [
        (22, 0) if i == 5 else (21, 17 * a) for i, a in enumerate(actions)
    ]
    assert {"4/2", "5/0", "5/1"} <= set(page_data(replay)["episodes"])


def test_when_time_runs_out_the_landmarks_stay_and_clips_that_are_made_cost_none():
    run = trained([0, 1, 2, 1, 2, 0, 1, 1, 1, 1])
    replay = nbviz.replay(run, max_seconds=1e-9)
    assert set(shown_steps(replay)) == {0, 200, 400, 500, 900}
    assert "max_seconds" in page_data(replay)["curve"]["whySome"]
    nbviz.replay(run, at=700)
    assert set(shown_steps(nbviz.replay(run, max_seconds=1e-9))) == {0, 200, 400, 500, 700, 900}


def test_the_largest_drop_of_frozen_lake_opens_an_episode_that_used_to_win():
    agent = nbviz.agents.QLearning("FrozenLake-v1", seed=3)
    run = nbviz.train(agent, total_steps=8_000, show=False)
    row = run.history.evaluations.return_mean.diff().idxmin()
    replay = nbviz.replay(run, at=run.history.evaluations.step[row], frame_skip=50)
    [episode] = replay.episodes
    table = run.history.evaluation_episodes.set_index(["evaluation", "seed"]).episode_return
    assert (table[row - 1, episode.seed], episode.episode_return) == (1, 0)
    lost = {f"{row}/{seed}" for seed, total in table[row].items() if total == 0}
    assert len(lost) > 1
    assert lost <= set(page_data(replay)["episodes"])


def test_the_best_and_the_last_do_not_open_an_episode_that_misleads():
    # Seed 0 is the typical one at first, and in the end the only one that fails.
    def policy(observation):
        return int(run.step > 0 and env.start != (0 if run.step == 200 else 3))

    env = Stamp(3)
    evaluator = nbviz.Evaluator(policy, env, every_steps=100, episodes=6)
    run = nbviz.Run(evaluator=evaluator, show=False)
    with run:
        run.advance(100)
        run.advance(100)
    played = internal(run.history).numbered_evaluations()
    assert played[2].returns.tolist() == [3, 46, 60, 33, 46, 60]
    steps, means = np.arange(3.0), np.array([0.0, 1, 2])
    choice = selection.choose(played, steps, means, at=None, kind=None, usual=0, any_start=False)
    assert (choice.start, choice.listed) == ((2, 1), [(0, 0), (1, 0), (2, 1)])
    assert (2, 0) in choice.optional  # For a comparison from the same start.


@given(st.lists(st.tuples(st.integers(0, 9), st.floats()), min_size=1, max_size=20))
def test_the_landmarks_and_those_between_them_are_each_evaluation_once(rows):
    gaps, means = np.array(rows, dtype=float).T
    marks = landmarks.notable_evaluations(means)
    assert sorted([*marks, *selection.between(gaps.cumsum(), marks)]) == list(range(len(rows)))


def test_episodes_opens_the_worst_the_best_or_rows_of_the_table():
    run = trained([0, 1, 2])
    assert last_stamps(nbviz.replay(run, episodes="worst")) == [(20, 0), (20, 16), (20, 32)]
    assert last_stamps(nbviz.replay(run, episodes="best", at=100)) == [(22, 18)]
    table = run.history.evaluation_episodes
    wanted = (table.step == 200) & (table.length != 21)
    for rows in (table[wanted], table[wanted].index, wanted, [6, 8]):
        replay = nbviz.replay(run, episodes=rows)
        assert last_stamps(replay) == [(20, 32), (22, 36)]
        assert set(page_data(replay)["episodes"]) == {"2/0", "2/2"}
    assert last_stamps(nbviz.replay(run, episodes=table.iloc[4])) == [(21, 17)]
    for rows, message in [
        ("typical", '"worst", "best", or rows'),
        (table[table.step < 0], "no rows"),
        (run.history.evaluations, "lack the columns"),
        (trained([2]).history.evaluation_episodes, "its own history"),
        ([9], "of only 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            nbviz.replay(run, episodes=rows)


def long_run(env, steps):
    evaluator = nbviz.Evaluator(lambda _: 0, env, episodes=1, max_steps=steps)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        return run


def test_a_long_episode_renders_a_planned_number_of_frames_up_to_its_end(monkeypatch):
    monkeypatch.setenv("RENDERS", "")
    run = long_run(Counted(12_001), 20_000)
    clip = nbviz.replay(run, frame_size=40).episodes[0].clip
    assert (clip.stride, clip.frames, clip.width) == (5, 2_402, 40)
    assert len(os.environ["RENDERS"]) < 2_500
    steps = [read_stamp(frame)[0] for frame in clips.pictures(clip)]
    assert steps == [step % 1024 for step in (*range(0, 12_001, 5), 12_001)]


def test_a_long_episode_of_busy_frames_is_planned_to_fit():
    class Busy(Stamp):
        def render(self):
            return np.random.default_rng(self.t).integers(0, 255, (260, 260, 3), np.uint8)

    replay = nbviz.replay(long_run(Busy(1_500), 2_000))
    clip = page_data(replay)["episodes"]["0/0"]["clip"]
    assert 500_000 < len(replay.episodes[0].clip.video) < 1_500_000
    assert (clip["frames"] - 1) * clip["stride"] >= 1_500
    assert page_data(replay)["notes"] == []


def test_at_picks_the_nearest_evaluations():
    run = trained()
    assert shown_steps(nbviz.replay(run, at=[690, 100, 110])) == [100, 700]
    assert shown_steps(nbviz.replay(run.history, at=2e2)) == [200]


def test_frames_are_rendered_on_demand_and_once(monkeypatch):
    monkeypatch.setenv("RENDERS", "")
    run = trained(env=Counted())
    assert not os.environ["RENDERS"]
    for _ in range(2):
        nbviz.replay(run, at=[0, 100])
        assert len(os.environ["RENDERS"]) == 2 * 22


def test_another_env_is_not_served_from_the_cache():
    run = trained()
    assert nbviz.replay(run, at=0).episodes[0].clip.video
    assert nbviz.replay(run, Stamp(render_mode="ansi"), at=0).episodes[0].clip.texts


def test_rendering_leaves_the_random_state_alone():
    run, before = trained(), (random.getstate(), np.random.get_state()[1].tolist())
    nbviz.replay(run, at=0)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


class Drifting(Stamp):
    """One part of it depends on a count outside the process's Python objects."""

    def __init__(self, part):
        super().__init__()
        self.part, self.resets = part, 0

    def reset(self, **options):
        self.resets = int(os.environ.get("RESETS", "0")) % 15 + 1
        os.environ["RESETS"] = str(self.resets)
        self.length = 20 - self.resets * (self.part == "end")
        return super().reset(**options)

    def observe(self):
        small = super().observe() + [0, self.resets * (self.part == "observation")]  # noqa: RUF005
        return np.full(99, self.resets) if self.part == "image" else small

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.resets * (self.part == "reward"), *rest


@pytest.mark.parametrize("part", ["reward", "observation", "image", "end"])
def test_an_episode_that_does_not_repeat_is_never_shown(part, monkeypatch):
    monkeypatch.setenv("RESETS", "0")
    with pytest.warns(UserWarning, match=r"did not repeat.*record=True"):
        data = page_data(nbviz.replay(trained([0, 1], Drifting(part))))
    assert [episode["clip"] for episode in data["episodes"].values()] == [None, None]
    assert all(
        "record=True" in episode["why"] and episode["rewards"]
        for episode in data["episodes"].values()
    )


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
        assert episode.clip.frames == len(episode) + 1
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

        def render(self):
            print("a line for the console")

    episode = page_data(nbviz.replay(trained([1], Blind(render_mode=None))))["episodes"]["0/1"]
    assert (episode["length"], episode["why"]) == (21, None)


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
    files[3].with_name(f"{files[3].stem}-2.mp4").write_bytes(b"damaged")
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


@pytest.mark.parametrize("strides", [(1, 3), (3, 2)])
def test_a_movie_plays_each_episode_at_the_envs_speed_however_many_frames_it_kept(
    strides, tmp_path
):
    import av

    played = [nbviz.play(lambda _: 0, Stamp(60), seed=0, frame_skip=n).episodes[0] for n in strides]
    with av.open(nbviz.Replay(played).save(tmp_path / "x.mp4")) as movie:
        times, frames = zip(*((one.time, one) for one in movie.decode(video=0)), strict=True)
    steps = np.array([read_stamp(frame.to_ndarray(format="rgb24"))[0] for frame in frames])
    [second] = np.flatnonzero(np.diff(steps) < 0) + 1
    for part in (slice(second), slice(second, None)):
        seconds = np.array(times[part]) - times[part][0]
        assert steps[part] == pytest.approx(30 * seconds, abs=max(strides))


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
