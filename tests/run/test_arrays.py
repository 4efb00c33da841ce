"""Many points and episodes in one call, as a compiled loop returns them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nbviz


def rows(table, *columns):
    return table[list(columns)].to_numpy().tolist()


class Hearing(nbviz.Callback):
    def __init__(self):
        self.heard = []

    def on_train_metrics(self, context, metrics):
        self.heard.append((context.train.step, dict(metrics)))

    def on_train_episode_end(self, context):
        self.heard.append(context.history.episodes.episode_return.iloc[-1])


@given(st.lists(st.tuples(st.integers(0, 50), st.floats(-9, 9)), min_size=1), st.booleans())
def test_one_call_gives_what_a_call_for_each_point_gives(points, hooked):
    steps, values = map(np.array, zip(*points, strict=True))
    with nbviz.Run([Hearing()] * hooked, show=False) as many, nbviz.Run(show=False) as single:
        many.log(loss=values, step=steps)
        for step, value in sorted(points, key=lambda point: point[0]):
            single.log(loss=value, step=step)
    assert rows(many.history.metrics, "step", "value") == rows(
        single.history.metrics, "step", "value"
    )
    assert many.step == single.step


@pytest.mark.parametrize("kind", [np.array, torch.tensor, list])
def test_further_axes_are_averaged_and_a_number_is_repeated(kind):
    with nbviz.Run(show=False) as run:
        run.log({"loss": kind([[1.0, 3.0], [5.0, 9.0]])}, rate=0.5, step=kind([10, 20]))
        run.log(later=1)
    expected = [["loss", 10, 2], ["loss", 20, 7], ["rate", 10, 0.5], ["rate", 20, 0.5]]
    assert rows(run.history.metrics, "name", "step", "value") == [*expected, ["later", 20, 1]]


def test_episodes_of_several_envs_are_masked_and_put_in_order():
    returns = np.ma.masked_array([[1, 2], [3, 4], [5, 6]], mask=[[0, 1], [1, 1], [0, 0]])
    with nbviz.Run(show=False) as run:
        run.log_episodes(returns, [[7, 0], [0, 0], [8, 9]], steps=[30, 20, 10])
        run.log_episodes([], [], [])
    expected = [[10, 5, 8], [10, 6, 9], [30, 1, 7]]
    assert rows(run.history.episodes, "step", "episode_return", "length") == expected
    assert run.step == 30


def test_with_no_steps_episodes_follow_each_other_unless_the_loop_reports_steps():
    with nbviz.Run(show=False) as alone, nbviz.Run(show=False) as counted:
        for _ in range(2):
            alone.log_episodes([1, 2], [3, 4])
            counted.advance(100)
            counted.log_episodes([1, 2], [3, 4])
    assert alone.history.episodes.step.tolist() == [3, 7, 10, 14]
    assert counted.history.episodes.step.tolist() == [100, 100, 200, 200]


def test_a_callback_hears_of_each_point_and_each_episode():
    with nbviz.Run([hearing := Hearing()], show=False) as run:
        run.log(a=[1, 2], b=[3, 4], step=range(5, 7))
        run.log_episodes([8, 9], 1)
    assert hearing.heard == [(5, {"a": 1, "b": 3}), (6, {"a": 2, "b": 4}), 8, 9]


def test_the_folder_gets_them_all_and_evaluations_keep_their_schedule(tmp_path):
    steps = np.arange(1, 30_001)
    evaluator = nbviz.Evaluator(lambda _: 0, "CartPole-v1", every_steps=20_000, episodes=1)
    with nbviz.Run(directory=tmp_path, evaluator=evaluator, show=False) as run:
        for part in np.split(steps, 3):
            run.log(loss=1 / part, step=part)
            run.log_episodes(-part, part % 7, part)
    history = nbviz.load(tmp_path)
    assert history.metrics.value.tolist() == (1 / steps).tolist()
    assert history.episodes.length.tolist() == (steps % 7).tolist()
    assert history.evaluations.step.tolist() == [0, 20_000, 30_000]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.log(a=[1, 2], b=[1, 2, 3], step=[1, 2]), r"'b' has the shape \(3,\)"),
        (lambda run: run.log(a=[1, 2], step=[1, 2.5]), "whole numbers.*2.5"),
        (lambda run: run.log(a=[1, 2], step=[1, np.nan]), "whole numbers.*nan"),
        (lambda run: run.log(a=["x", "y"], step=[1, 2]), "array or tensor of numbers"),
        (lambda run: run.log_episodes([1, 2], [3]), "one for each episode"),
        (lambda run: run.log_episodes([1, 2], [3, -1]), "lengths must hold whole numbers"),
        (lambda run: run.log_episodes([1, 2], [3, 4], [1, 2, 3]), "steps has the shape"),
        (lambda run: run.log_episodes([[1], [1, 2]], 1), "array or tensor of numbers"),
    ],
)
def test_a_bad_call_is_explained_and_logs_nothing(call, message):
    with nbviz.Run(show=False) as run, pytest.raises((TypeError, ValueError), match=message):
        call(run)
    assert run.history.metrics.empty
    assert run.history.episodes.empty
