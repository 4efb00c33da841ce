"""Which starts fail: an evaluation's table, and replays of its rows."""

import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from support.stamp import Blind, Stamp, cycling, page_data, read_stamp, trained

import nbviz
from nbviz.display import clips

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = ["position", "velocity", "angle", "angular velocity"]


def starts(table):
    return table.filter(like="start/")


def cartpole_starts(count):
    return [gym.make("CartPole-v1").reset(seed=seed)[0].tolist() for seed in range(count)]


def last_stamps(replay):
    return [read_stamp(list(clips.pictures(one.clip))[-1]) for one in replay.episodes]


def test_an_evaluation_has_each_episodes_start_under_the_envs_names():
    table = nbviz.Evaluator(lambda _: 0, "CartPole-v1", episodes=3).evaluate().table
    assert list(starts(table)) == [f"start/{name}" for name in NAMES]
    assert starts(table).to_numpy().tolist() == cartpole_starts(3)
    assert table.length.tolist() == [11, 10, 9]


def test_its_table_is_its_rows_of_the_history_through_a_folder_and_a_resume(tmp_path):
    seen = []

    class Look(nbviz.Callback):
        def on_train_begin(self, context):
            seen.append(context.evaluation)

    for options in ({"observation_names": ["x", "x", "a", "b"]}, {"resume": True}):
        evaluator = nbviz.Evaluator(lambda _: 0, "CartPole-v1", episodes=2)
        options |= {"evaluator": evaluator, "directory": tmp_path, "show": False}
        with nbviz.Run([Look()], **options) as run:
            run.advance(5)
            seen.append(run.evaluate())
    table = run.history.evaluation_episodes
    assert list(starts(table)) == ["start/x[0]", "start/x[1]", "start/a", "start/b"]
    assert starts(table).to_numpy().tolist() == cartpole_starts(2) * 3
    pd.testing.assert_frame_equal(nbviz.load(tmp_path).evaluation_episodes, table)
    for evaluation, number in zip(seen[1:], [1, 1, 2], strict=True):
        own = table[table.evaluation == number].reset_index(drop=True)
        pd.testing.assert_frame_equal(evaluation.table, own)


@pytest.mark.parametrize("is_vector", [False, True])
def test_starts_are_in_the_envs_own_units_though_normalised_and_clipped(is_vector, tmp_path):
    def make():
        env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
        return gym.wrappers.TransformObservation(env, lambda o: o.clip(-0.1, 0.1), None)

    source = gym.vector.SyncVectorEnv([make] * 2) if is_vector else None
    evaluator = nbviz.Evaluator(lambda _: 0, source, episodes=2)
    with nbviz.Run(evaluator=evaluator, directory=tmp_path, show=False) as run:
        env = run.watch(make())
        env.reset(seed=9)
        for _ in range(5):
            env.step(1)
    for history in (run.history, nbviz.load(tmp_path)):
        assert starts(history.evaluation_episodes).to_numpy().tolist() == cartpole_starts(2) * 2


@pytest.mark.parametrize(("size", "columns"), [(1, 1), (32, 32), (33, 0)])
def test_a_start_of_up_to_32_numbers_is_small(size, columns):
    space = gym.spaces.Box(0, 99, (size,))
    env = gym.wrappers.TransformObservation(Blind(2), lambda _: np.ones(size, "f4"), space)
    assert starts(nbviz.Evaluator(lambda _: 0, env).evaluate().table).shape == (10, columns)


def test_a_released_folder_has_its_starts(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "storage/release-0.2.0", tmp_path / "run")
    table = nbviz.load(folder).evaluation_episodes
    [episode] = nbviz.replay(table.tail(1)).episodes
    assert starts(table).iloc[-1].tolist() == episode.observations[0].tolist() != []


def test_replay_takes_an_evaluation_or_any_of_its_rows():
    evaluation = nbviz.Evaluator(lambda _: 2, lambda: Stamp(4), episodes=3).evaluate()
    table = evaluation.table
    assert last_stamps(nbviz.replay(evaluation)) == [(4, 8), (5, 10), (6, 12)]
    assert last_stamps(nbviz.replay(evaluation, episodes="best")) == [(6, 12)]
    assert page_data(nbviz.replay(evaluation))["curve"] is None
    assert evaluation.episodes[0].clip is None
    del evaluation
    longest = table[table.length > 4].sort_values("length", ascending=False)
    assert last_stamps(nbviz.replay(longest)) == [(6, 12), (5, 10)]
    assert last_stamps(nbviz.replay(table.iloc[1])) == [(5, 10)]
    assert last_stamps(nbviz.replay(table[["evaluation", "episode"]].copy()[:1])) == [(4, 8)]


def test_replay_takes_rows_of_a_history_or_of_one_of_its_evaluations():
    class Look(nbviz.Callback):
        def on_play_end(self, context):
            self.latest = context.evaluation.table

    look = Look()
    run = trained((0, 1, 2), Stamp(6), callbacks=[look])
    table = run.history.evaluation_episodes
    assert last_stamps(nbviz.replay(table.query("length == 7 and step > 0"))) == [(7, 3), (7, 6)]
    latest = look.latest
    assert last_stamps(nbviz.replay(latest.tail(1))) == [(8, 8)]
    assert last_stamps(nbviz.replay(run, episodes=latest.tail(1))) == [(8, 8)]


def test_rows_that_have_lost_their_run_say_what_to_type():
    one, other = (trained((0, 1), Blind(3)).history.evaluation_episodes for _ in range(2))
    assert len(pickle.dumps(one)) < 5_000
    for rows in (pickle.loads(pickle.dumps(one)), pd.concat([one, other]), next(one.itertuples())):
        with pytest.raises((TypeError, ValueError), match=r"replay\(run, episodes=rows\)"):
            nbviz.replay(rows)
    with pytest.raises(ValueError, match="no rows"):
        nbviz.replay(one[one.length > 99])
    with pytest.raises(ValueError, match="Leave"):
        nbviz.replay(one, episodes="worst")


def test_a_replay_renders_episodes_on_an_id_a_factory_or_their_own_env():
    episodes = nbviz.Evaluator(cycling, Stamp(4), episodes=2).evaluate().episodes
    bare = pickle.loads(pickle.dumps(episodes))
    for shown in (nbviz.Replay(episodes), nbviz.Replay(bare, lambda: Stamp(4))):
        assert last_stamps(shown) == [(4, 3), (5, 4)]
    assert nbviz.Replay(bare).episodes[0].clip is None

    played = nbviz.play(lambda _: 1, gym.make("CartPole-v1"), seed=0, max_steps=3).episodes
    shown = nbviz.Replay(played, "CartPole-v1")
    assert (played[0].clip, shown.episodes[0].clip.frames) == (None, 4)
    assert page_data(shown)["actionNames"] == ["left", "right"]
    with pytest.warns(UserWarning, match="did not repeat"):
        assert nbviz.Replay(played, "MountainCar-v0").episodes[0].clip is None
