import gc
import math
import warnings
import weakref
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from support.envs import Countdown, drive
from support.figures import Spy

import nbviz
from nbviz import limit, plot
from nbviz.core.internal import internal


class Diary(nbviz.Callback):
    def __init__(self):
        self.hooks = []
        for name in filter(lambda name: name.startswith("on_"), dir(nbviz.Callback)):
            setattr(self, name, lambda context, *_, name=name: self.hooks.append(name[3:]))


def logged(run):
    return run.history.metrics[["name", "step", "value"]].to_numpy().tolist()


def test_hooks_come_in_order_with_an_evaluations_play_hooks_among_them():
    diary, evaluator = Diary(), nbviz.Evaluator(lambda _: 0, Countdown([1]), episodes=1)
    with nbviz.Run([diary], evaluator=evaluator, show=False) as run:
        env = run.watch(Countdown([2]))
        for _ in run.iterations(1):
            drive(env, 2)
            run.log(loss=1)
    played = ["play_begin", "play_episode_begin", "play_step_end", "play_episode_end"]
    played += ["evaluation_end", "play_end"]
    iteration = ["iteration_begin", "episode_end", "metrics", "iteration_end"]
    trained = [f"train_{hook}" for hook in iteration]
    assert diary.hooks == ["train_begin", *played, *trained, *played, "train_end"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, 3),
        (True, 1),
        (np.float32(0.5), 0.5),
        (np.array(2), 2),
        ([1, 2, 6], 3),
        (np.array([[1.0, 2.0], [3.0, 6.0]]), 3),
        (torch.tensor([1, 2]), 1.5),
        (torch.tensor(0.5, dtype=torch.bfloat16), 0.5),
        ([torch.tensor(1.0, requires_grad=True), torch.tensor(2.0)], 1.5),
        (deque([1.0, torch.tensor(2.0, requires_grad=True)]), 1.5),
        ({"a": torch.tensor(1.0, requires_grad=True), "b": 2}.values(), 1.5),
        (math.inf, math.inf),
    ],
)
def test_any_kind_of_number_is_logged_as_its_mean(value, expected):
    with nbviz.Run(show=False) as run:
        run.log(x=value)
    assert logged(run) == [["x", 1, expected]]


def test_containers_of_tensors_are_read_as_lists_of_numbers_are():
    values = deque([1.0, torch.tensor(2.0, requires_grad=True)])
    with nbviz.Run(show=False) as run:
        run.log(loss=values, step=deque([3, torch.tensor(4)]))
        run.log_episodes(values, deque([1, 1]))
        run.log_histogram("weights", [values, values])
    assert run.history.metrics[["step", "value"]].to_numpy().tolist() == [[3, 1], [4, 2]]
    assert run.history.episodes.episode_return.tolist() == [1, 2]
    assert nbviz.compare({"a": values}, smooth=None).table.final.tolist() == [2]


@pytest.mark.parametrize("url", ["memory://bucket/run", Path("memory://bucket/run")])
def test_a_url_is_refused_as_a_folder(url):
    with pytest.raises(ValueError, match="directory is a URL"):
        nbviz.Run(directory=url)


@pytest.mark.parametrize("logs", [0, 1, 20], ids=["alone", "a log each", "a log each step"])
def test_episodes_follow_each_other_where_nothing_reports_steps(logs, tmp_path):
    for _ in range(2):
        with nbviz.Run(directory=tmp_path, resume=True, show=False) as run:
            for _ in range(2):
                for _ in range(logs):
                    run.log(loss=1)
                run.log_episode(1, 20)
    assert run.history.episodes.step.tolist() == [20, 40, 60, 80]
    assert run.step == 80


def test_a_logged_tensor_keeps_no_graph_alive():
    with nbviz.Run(show=False) as run:
        loss = torch.ones(3, requires_grad=True).sum()
        run.log(loss=loss)
        alive = weakref.ref(loss)
        del loss
        gc.collect()
        assert alive() is None


@pytest.mark.parametrize("value", ["0.5", None, {"a": 1}, ["a"], 1j, np.array(["1"])])
def test_a_value_that_is_no_number_is_refused_by_name_and_logs_nothing(value):
    with nbviz.Run(show=False) as run, pytest.raises(TypeError, match="'note' must be a number"):
        run.log(loss=1.0, note=value)
    assert (logged(run), run.step) == ([], 0)


def test_the_step_is_the_count_of_calls_until_something_reports_steps():
    with nbviz.Run(show=False) as run:
        run.log({"loss": [1, 3], "step": 7}, val_loss=4)
        run.log(loss=1)
        run.advance(10)
        run.log(loss=0)
        run.log(loss=-1, step=3)
        run.log_episode(np.float32(2), torch.tensor(10))
    assert logged(run) == [
        *(["loss", 1, 2], ["step", 1, 7], ["val_loss", 1, 4]),
        *(["loss", 2, 1], ["loss", 10, 0], ["loss", 3, -1]),
    ]
    assert run.history.episodes.iloc[0].tolist()[:3] == [10, 2, 10]
    assert run.step == 10


def test_loops_end_at_total_steps_or_a_stop():
    with nbviz.Run(total_steps=3, show=False) as run:
        assert [(step, run.log(loss=0))[0] for step in run.steps()] == [0, 1, 2]
    with nbviz.Run(total_steps=1e1, show=False) as run:
        assert [(number, run.advance(4))[0] for number in run.iterations()] == [0, 1, 2]
    with nbviz.Run(show=False) as run:
        assert [(number, run.stop())[0] for number in run.iterations(5)] == [0]
        assert run.stopped


@pytest.mark.parametrize("step", ["advance", "env", "log"])
def test_a_loop_that_steps_on_after_a_stop_is_warned_once(step):
    with pytest.warns(UserWarning, match="run.stopped") as caught, nbviz.Run(show=False) as run:
        env = run.watch(Countdown([1])) if step == "env" else None
        steps = {"advance": run.advance, "env": lambda: drive(env, 1), "log": lambda: run.log(a=1)}
        run.stop()
        for _ in range(5):
            steps[step]()
    assert len(caught) == 1


def test_a_loop_that_finishes_its_iteration_after_a_stop_is_not_warned():
    with warnings.catch_warnings(action="error"), nbviz.Run(show=False) as run:
        for _ in run.iterations():
            run.stop()
            run.advance(5)
    assert run.step == 5


def test_an_interrupt_finishes_cleanly_and_is_raised_again():
    diary, spy = Diary(), Spy()
    run = nbviz.Run([diary, spy], show=False)

    def interrupted():
        with run:
            run.log(loss=1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (diary.hooks[-1], spy.draws, logged(run)) == ("train_end", [1], [["loss", 1, 1]])


def test_train_returns_the_run_when_it_is_interrupted_in_an_evaluation():
    class Interrupt(nbviz.Callback):
        def on_play_step_end(self, context, action, step_result):
            if context.train.step:
                raise KeyboardInterrupt

    diary, agent = Diary(), nbviz.agents.QLearning("FrozenLake-v1", seed=0)
    run = nbviz.train(agent, total_steps=1000, callbacks=[diary, Interrupt()], show=False)
    assert (run.step, diary.hooks[-1]) == (100, "train_end")
    assert run.history.evaluations["step"].tolist() == [0]


def test_an_error_in_a_plain_callback_propagates_and_the_others_still_end():
    class Broken(nbviz.Callback):
        def on_train_end(self, context):
            raise ZeroDivisionError

    diary = Diary()
    with pytest.raises(ZeroDivisionError), nbviz.Run([Broken(), diary], show=False):
        pass
    assert diary.hooks == ["train_begin", "train_end"]


def test_a_run_outside_its_block_says_what_to_do():
    run = nbviz.Run(show=False)
    with pytest.raises(RuntimeError, match="has not begun"):
        run.log(loss=1)
    with run:
        env = run.watch(Countdown())
    for use in (lambda: run.log(a=1), run.advance, run.iterations, lambda: drive(env, 1)):
        with pytest.raises(RuntimeError, match="has ended"):
            use()
    with pytest.raises(RuntimeError, match="Make a new"), run:
        pass
    assert len(nbviz.play(lambda _: 0, env).episodes[0]) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nbviz.Run([plot.Returns]), r"Write Returns\(...\)"),
        (lambda: nbviz.Run([print]), "subclass nbviz.Callback"),
        (lambda: nbviz.Run("runs/a"), "'runs/a' is not a callback"),
        (lambda: nbviz.Run(evaluator=print), "nbviz.Evaluator"),
        (lambda: nbviz.Run(total_steps=0), "1 or more"),
        (lambda: nbviz.Run(total_steps="9"), "whole number"),
        (lambda: nbviz.Run(output="cell"), "ipywidgets.Output"),
        (lambda: nbviz.train(nbviz.agents.QLearning, total_steps=9), r"QLearning\(...\)"),
        (lambda: nbviz.train(print, total_steps=9), "not an agent"),
        (lambda: nbviz.play("CartPole-v1", print), "policy comes first"),
        (lambda: nbviz.play(print), "no env of its own"),
        (lambda: nbviz.play(lambda _: 2, Countdown()), "no action of Discrete"),
        (lambda: nbviz.play(lambda _: (0, None), Countdown()), "first item"),
        (lambda: plot.Returns(x="step"), "'steps', 'episodes', 'time'"),
        (lambda: plot.Returns(ylim=(5, 1)), "rise from low to high"),
        (lambda: plot.Metrics(["a", "b"]), "each name by itself"),
        (lambda: plot.Layout(panel_size=(4, 3)), "in pixels"),
    ],
)
def test_wrong_arguments_say_what_to_do(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_dry_run_has_a_few_short_episodes_even_where_they_never_end():
    evaluator = nbviz.Evaluator(lambda _: 0, "CliffWalking-v1")
    with nbviz.Run([limit.DryRun()], evaluator=evaluator, show=False) as run:
        env = run.watch(Countdown([10**9]))
        env.reset()
        for _ in run.steps():
            if any(env.step(0)[2:4]):
                env.reset()
    assert run.history.episodes["length"].tolist() == [50] * 3
    assert internal(run.history).played[0].lengths.tolist() == [50] * 3
    played = nbviz.play(lambda _: 0, Countdown([999]), episodes=9, callbacks=[limit.DryRun()])
    assert [len(episode) for episode in played.episodes] == [50] * 3


def test_one_dry_run_serves_several_loops_of_iterations():
    dry = limit.DryRun()
    for _ in range(2):
        with nbviz.Run([dry], show=False) as run:
            assert list(run.iterations(1000)) == [0, 1, 2]


def test_a_target_return_waits_for_an_evaluation_where_there_are_any():
    evaluator = nbviz.Evaluator(lambda _: 0, env := Countdown([1]), every_steps=10, episodes=1)
    with nbviz.Run([limit.TargetReturn(6, window=1)], evaluator=evaluator, show=False) as run:
        for _ in run.steps():
            env.lengths = [2 + run.step // 10]
            run.advance()
            run.log_episode(99, 1)
    assert run.history.evaluations["return_mean"].tolist() == [1, 3, 6]


def test_a_target_return_needs_a_full_window_of_episodes():
    with nbviz.Run([limit.TargetReturn(-5, window=2)], show=False) as run:
        stopped = [(run.log_episode(score, 1), run.stopped)[1] for score in (0, -20, -9, -1)]
    assert stopped == [False, False, False, True]
