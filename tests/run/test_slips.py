"""Ordinary slips, and cells that are run twice."""

import itertools
import pickle

import gymnasium as gym
import ipywidgets
import pytest
from stable_baselines3.common.callbacks import CheckpointCallback
from support.envs import Countdown
from support.figures import curves

import nbviz
from nbviz import agents, limit, log, plot


def cliff(callbacks=(), env="CliffWalking-v1", **options):
    options = {"eval_episodes": 1, "eval_max_steps": 20, "total_steps": 400, **options}
    return nbviz.train(agents.QLearning(env, seed=0), callbacks=callbacks, show=False, **options)


def test_a_history_survives_a_process_pool_and_still_replays():
    history = cliff().history
    copied = pickle.loads(pickle.dumps(history))
    assert copied.evaluations.equals(history.evaluations)
    assert "<video" in nbviz.replay(copied, at=[0])._repr_html_()


@pytest.mark.parametrize("order", [1, -1])
def test_joining_a_dry_run_and_a_real_one_is_warned_of(tmp_path, order):
    first, second = [[limit.DryRun()], []][::order]
    cliff(first, directory=tmp_path)
    with pytest.warns(UserWarning, match="dry run.*overwrite=True"):
        cliff(second, directory=tmp_path, resume=True)


def test_resuming_on_another_env_is_warned_of(tmp_path):
    cliff(env="FrozenLake-v1", directory=tmp_path)
    with pytest.warns(UserWarning, match="is_slippery.*do not compare"):
        cliff(env=gym.make("FrozenLake-v1", is_slippery=False), directory=tmp_path, resume=True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_run_that_reached_its_target_trains_no_further_when_resumed(tmp_path):
    callbacks = [limit.TargetReturn(-1e6), plot.Returns(), plot.Movie(tmp_path / "a.mp4")]
    runs = [cliff(callbacks, directory=tmp_path / "run", resume=True) for _ in range(2)]
    assert [(run.step, len(run.history.evaluations)) for run in runs] == [(0, 1), (0, 1)]


def test_an_interrupt_while_resuming_is_raised_and_returns_no_empty_run(tmp_path):
    class Interrupted(agents.QLearning):
        def load(self, path):
            raise KeyboardInterrupt

    cliff(directory=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        nbviz.train(Interrupted("CliffWalking-v1"), total_steps=9, directory=tmp_path, resume=True)
    assert cliff(directory=tmp_path, resume=True).step == 400


def test_a_start_that_fails_leaves_no_run_conflicting_files_of_the_corrected_cell(tmp_path):
    evaluator = nbviz.Evaluator(lambda _: 1 / 0, Countdown())
    with pytest.raises(ZeroDivisionError), nbviz.Run(evaluator=evaluator, directory=tmp_path / "a"):
        pass
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_evaluation_env_is_refused_before_a_run_is_overwritten(tmp_path):
    cliff(directory=tmp_path)
    with pytest.raises(ValueError, match=r"made for Discrete\(48\), and the env has Discrete\(16"):
        cliff(directory=tmp_path, overwrite=True, eval_env="FrozenLake-v1")
    assert len(nbviz.load(tmp_path).evaluations) == 11


def test_episodes_with_no_steps_are_drawn_by_their_number():
    with nbviz.Run([plot.Returns(window=1)], show=False) as run:
        run.log_episode(5, 1)
        run.log_episode(7, 1)
    assert curves(run.figure.axes[0]) == [[[1, 5], [2, 7]]]


def test_a_loop_over_steps_that_reports_none_is_warned():
    with nbviz.Run(show=False) as run, pytest.warns(UserWarning, match="env = run.watch"):
        list(itertools.islice(run.steps(), 2_000))


def test_text_logs_go_to_the_runs_output(capsys):
    output = ipywidgets.Output()
    with nbviz.Run([log.Episodes()], output=output) as run:
        run.log_episode(1234, 1)
    assert "1,234.00" in output.outputs[-1]["text"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "old",
    [
        {"reset": lambda self: 0},
        {"reset": lambda self, seed: 0},
        {"step": lambda self, action: (0, 1.0, True, {})},
    ],
)
def test_playing_an_env_of_the_old_api_says_so(old):
    with pytest.raises(TypeError, match="old gym API"):
        nbviz.play(lambda _: 0, type("Old", (Countdown,), old)())


def test_what_is_no_callback_is_sent_to_its_place():
    with pytest.raises(TypeError, match="SB3Callback"):
        nbviz.Run([CheckpointCallback(1, "unused")])
    with pytest.raises(TypeError, match="evaluator="):
        nbviz.Run([nbviz.Evaluator(lambda _: 0, Countdown())])


def test_a_dict_observations_values_go_by_their_keys():
    spaces = {"speed": gym.spaces.Box(0, 9, (2,)), "gear": gym.spaces.Discrete(9)}
    env = gym.wrappers.TransformObservation(
        Countdown(), lambda _: {"speed": [1, 2], "gear": 3}, gym.spaces.Dict(list(spaces.items()))
    )
    replay = nbviz.play(lambda _: 0, env)
    assert replay.episodes[0].observation_rows[0].tolist() == [3, 1, 2]
    assert '["gear","speed[0]","speed[1]"]' in replay._repr_html_()
