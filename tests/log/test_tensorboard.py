import math
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.envs import Countdown, drive
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

import nbviz
from nbviz import log
from nbviz.log import event_records
from nbviz.log.quantities import Windows


def read(folder):
    reader = event_accumulator.EventAccumulator(str(folder), {"scalars": 0}).Reload()
    tags = reader.Tags()["scalars"]
    return {tag: [(event.step, event.value) for event in reader.Scalars(tag)] for tag in tags}


def served(reader):
    """What the reader behind TensorBoard's pages holds now."""
    return {
        tag: [(e.step, make_ndarray(e.tensor_proto).item()) for e in reader.Tensors(tag)]
        for tag in reader.Reload().Tags()["tensors"]
        if reader.Tensors(tag)
    }


def test_each_quantity_is_written_under_its_group(tmp_path):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown((2, 4)), episodes=2)
    with nbviz.Run([log.TensorBoard(tmp_path, window=2)], evaluator=evaluator, show=False) as run:
        drive(run.watch(Countdown((2, 3, 4))), 9)
        run.log({"charts/SPS": 4}, critic_loss=0.5, lr=0.25, epsilon=1.0, wins=3)
    found = read(tmp_path)
    assert [step for step, _ in found.pop("environment/steps_per_second")] == [2, 5, 9]
    scores = {"return_mean": 6.5, "return_std": 3.5, "return_min": 3, "return_max": 10}
    scores |= {"length_mean": 3, "length_std": 1}
    assert found == {
        "environment/return": [(2, 3), (5, 6), (9, 10)],
        "environment/mean_return": [(2, 3), (5, 4.5), (9, 8)],
        "environment/length": [(2, 2), (5, 3), (9, 4)],
        "environment/reward_per_step": [(2, 1.5), (5, 2), (9, 2.5)],
        "policy/action_share/0": [(2, 1), (5, 1), (9, 1)],
        "policy/action_share/1": [(2, 0), (5, 0), (9, 0)],
        "policy/epsilon": [(9, 1)],
        "loss/critic_loss": [(9, 0.5)],
        "learning_rate/lr": [(9, 0.25)],
        "metrics/wins": [(9, 3)],
        "charts/SPS": [(9, 4)],
        **{f"evaluation/{name}": [(0, value), (9, value)] for name, value in scores.items()},
    }
    assert "tensorflow" not in sys.modules


def test_the_running_mean_does_not_depend_on_when_it_is_written(tmp_path):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown(), episodes=1, every_steps=4)
    with nbviz.Run([log.TensorBoard(tmp_path, window=3)], evaluator=evaluator, show=False) as run:
        for number in range(20):
            run.advance(1), run.log_episode(number, 1)
    means = [value for _, value in read(tmp_path)["environment/mean_return"]]
    assert means == [0, 0.5, *range(1, 19)]


def test_every_steps_writes_window_means(tmp_path):
    with nbviz.Run([log.TensorBoard(tmp_path, every_steps=10)], show=False) as run:
        for step in (1, 4, 10, 11, 35, 36):
            run.log(loss=step, step=step)
    assert read(tmp_path) == {"loss/loss": [(10, 5), (20, 11), (36, 35.5)]}


@given(st.lists(st.integers(0, 60), min_size=1).map(sorted), st.integers(1, 9), st.integers(1, 5))
def test_window_means_do_not_depend_on_how_rows_arrive(steps, size, block):
    windows, rows = Windows(size), np.array([steps] * 3, dtype=float)
    parts = [windows.add(rows[:, i : i + block]) for i in range(0, len(steps), block)]
    ends, _, means = np.hstack([*parts, windows.finish(999)])
    expected = {}
    for step in steps:
        expected.setdefault(max(math.ceil(step / size), 1) * size, []).append(step)
    assert ends.tolist() == list(expected)
    np.testing.assert_allclose(means, [np.mean(group) for group in expected.values()])


def test_curves_against_episodes_and_seconds(tmp_path):
    with nbviz.Run([log.TensorBoard(tmp_path, x=["episodes", "time"])], show=False) as run:
        run.advance(50), run.log_episode(7, 50), run.log_episode(8, 50)
        time.sleep(1)
        run.log(loss=1)
    found = read(tmp_path)
    assert found["environment/return_by_episode"] == [(1, 7), (2, 8)]
    assert found["loss/loss_by_episode"] == [(2, 1)]
    assert found["loss/loss_by_second"] == [(int(run.history.metrics.time[0]), 1)]
    assert "loss/loss" not in found


def test_tags_metrics_and_groups_can_be_renamed_and_never_collide(tmp_path):
    tags = {"loss": "Losses", "policy/epsilon": "ε – <b>", "wins": "Losses/loss"}
    with nbviz.Run([log.TensorBoard(tmp_path, tags=tags)], show=False) as run:
        run.log(loss=1, epsilon=2, wins=3)
    assert read(tmp_path) == {
        "Losses/loss": [(1, 1)],
        "ε – <b>": [(1, 2)],
        "Losses/loss_2": [(1, 3)],
    }


def test_points_arrive_while_the_loop_is_busy(tmp_path):
    with nbviz.Run([log.TensorBoard(tmp_path)], show=False) as run:
        run.log(loss=1)
        deadline = time.monotonic() + 30
        while not read(tmp_path) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert read(tmp_path) == {"loss/loss": [(1, 1)]}


@pytest.mark.parametrize(("resume", "kept"), [(True, [2, 4, 6]), (4, [2, 4])])
def test_a_resumed_run_is_one_curve_to_every_reader(tmp_path, resume, kept):
    def session(steps, action, **options):
        board = log.TensorBoard(x=["steps", "episodes"])
        with nbviz.Run([board], directory=tmp_path, show=False, **options) as run:
            env = run.watch(Countdown((2,)))
            for _ in range(steps // 2):
                env.reset(), env.step(action), env.step(action), run.log(loss=action)

    session(6, 0)
    running = plugin_event_accumulator.EventAccumulator(str(tmp_path / "tensorboard"))
    assert len(served(running)["loss/loss"]) == 3
    session(4, 1, resume=resume)
    expected = [*((step, 0) for step in kept), (kept[-1] + 2, 1), (kept[-1] + 4, 1)]
    fresh = plugin_event_accumulator.EventAccumulator(str(tmp_path / "tensorboard"))
    for found in (read(tmp_path / "tensorboard"), served(running), served(fresh)):
        assert found["loss/loss"] == found["policy/action_share/1"] == expected
        assert found["policy/action_share/1_by_episode"] == [(s // 2, v) for s, v in expected]
    ours = nbviz.load(tmp_path / "tensorboard").metrics.query("name == 'loss/loss'")
    assert list(zip(ours.step, ours.value, strict=True)) == expected


def test_a_second_run_in_one_folder_is_kept_with_a_warning_unless_it_overwrites(tmp_path):
    def session(name, **options):
        with nbviz.Run([log.TensorBoard(tmp_path)], show=False, **options) as run:
            run.log({name: 1})

    session("a")
    with pytest.warns(UserWarning, match="another run's event files"):
        session("b")
    assert set(read(tmp_path)) == {"metrics/a", "metrics/b"}
    (foreign := tmp_path / "events.out.tfevents.1.laptop").touch()
    session("c", overwrite=True)
    assert set(read(tmp_path)) == {"metrics/c"}
    assert foreign.exists()


@given(
    st.dictionaries(
        st.text(min_size=1, max_size=200),
        st.lists(st.tuples(st.integers(0, 2**53), st.floats(width=32)), min_size=1, max_size=4),
        min_size=1,
        max_size=3,
    )
)
def test_tensorboard_reads_back_any_points(tmp_path_factory, series):
    points = {tag: np.array([(x, 1.5, y) for x, y in rows]).T for tag, rows in series.items()}
    data = event_records.header(1e9, restart=False) + event_records.encode(points, 1e9)
    folder = tmp_path_factory.mktemp("events")
    (folder / "events.out.tfevents.1").write_bytes(data)
    np.testing.assert_equal(read(folder), series)
    np.testing.assert_equal(event_records.decode(data + b"\x30\0\0"), points)


def test_a_value_past_32_bits_is_written_as_infinite(tmp_path):
    with nbviz.Run([log.TensorBoard(tmp_path)], show=False) as run:
        run.log(loss=-1e300)
    assert read(tmp_path) == {"loss/loss": [(1, -math.inf)]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": "epochs"}, "x must be one of"),
        ({"x": []}, "x must be one of"),
        ({"tags": ["loss"]}, "tags must map"),
        ({"every_steps": 0}, "every_steps must be"),
        ({}, "no folder to write to"),
    ],
)
def test_wrong_arguments_say_what_to_do(options, words):
    with (
        pytest.raises((TypeError, ValueError), match=words),
        nbviz.Run([log.TensorBoard(**options)], show=False),
    ):
        pass
