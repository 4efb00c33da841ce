"""Evaluations that were played elsewhere."""

import math
import pickle

import numpy as np
import pytest
import torch
from support.envs import Countdown

import nbviz
from nbviz import limit, log, plot, save
from nbviz.core.internal import internal
from nbviz.display import video
from nbviz.playback.stored_clips import StoredClips

NAN = math.nan
SCORES = ["return_mean", "return_std", "return_min", "return_max", "length_mean", "length_std"]


def frames(shade, count=5):
    return np.full((count, 32, 48, 3), shade, np.uint8)


def shades(clips):
    return {
        row: round(video.first_frame(one.video).mean(), -1) for row, one in clips.ready().items()
    }


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged")
    with nbviz.Run(directory=folder, show=False) as run:
        run.log_evaluation(torch.tensor([[1.0], [3.0]]), step=0, frames=frames(50))
        run.log_evaluation(mean=np.float32(7), std=0.5, step=np.int64(100), frames=frames(100))
        run.log_evaluation(mean=4, step=200)
    return run, folder


def test_the_tables_hold_what_was_given_and_nothing_else(logged):
    run, folder = logged
    expected = [[2, 1, 1, 3, NAN, NAN], [7, 0.5, *[NAN] * 4], [4, *[NAN] * 5]]
    for history in (run.history, nbviz.load(folder), pickle.loads(pickle.dumps(run.history))):
        assert history.evaluations.step.tolist() == [0, 100, 200]
        np.testing.assert_array_equal(history.evaluations[SCORES], expected)
        episodes = history.evaluation_episodes
        assert episodes[["step", "episode", "episode_return"]].values.tolist() == [
            [0, 0, 1],
            [0, 1, 3],
        ]
        assert episodes[["seed", "length", "terminated"]].isna().all(axis=None)
    assert run.step == 200


def test_each_clip_belongs_to_its_evaluation_in_the_run_and_in_its_folder(logged):
    run, folder = logged
    stored = StoredClips(internal(nbviz.load(folder)))
    assert shades(stored) == shades(internal(run).context.clips) == {0: 50, 1: 100}
    assert stored.caption(1) == "mean return 7"


def test_a_replay_has_each_clip_with_its_mean_return(logged, tmp_path):
    for source in logged:
        episodes = nbviz.replay(source).episodes
        assert [(one.episode_return, one.clip.frames) for one in episodes] == [(2, 5), (7, 5)]
    nbviz.replay(source, at=100).save(tmp_path / "one.mp4")
    pictures = list(video.read((tmp_path / "one.mp4").read_bytes()))
    assert [round(one[:32].mean(), -1) for one in pictures] == [100] * 5
    with pytest.raises(ValueError, match="or were logged without frames"):
        nbviz.replay(source, at=200)
    with pytest.raises(ValueError, match="one clip for all its rows"):
        nbviz.replay(logged[0].history.evaluation_episodes)
    with pytest.raises(ValueError, match="logged clip"):
        nbviz.replay(source).what_if(0)


def test_a_replay_of_scores_alone_asks_for_frames():
    with nbviz.Run(show=False) as run:
        run.log_evaluation([1, 2])
    with pytest.raises(ValueError, match="Pass frames="):
        nbviz.replay(run)


@pytest.mark.browser
def test_the_player_shows_no_number_that_was_not_logged(logged, page):
    page.set_content(nbviz.replay(logged[0])._repr_html_())
    assert page.locator(".nbviz-summary").inner_text() == "5 frames · mean return 7"
    page.get_by_label("Step forward").click()
    page.locator(".nbviz-screen[data-frame='1']").wait_for()
    assert not page.locator(".nbviz-tile:visible, .nbviz-lane:visible").count()


def test_the_dashboard_has_the_clip_and_the_return_and_no_lengths(logged):
    titles = [axes.get_title("left") or axes.get_title() for axes in logged[0].figure.axes]
    assert list(filter(None, titles)) == ["Evaluation", "Return"]


def test_compare_and_diagnose_take_it(logged):
    assert nbviz.runs(logged[1]).shape[0] == 1
    assert nbviz.compare(logged[1], smooth=None).table["final"].tolist() == [4]
    assert "Traceback" not in str(nbviz.diagnose(logged[1]))


def test_savers_limits_and_logs_go_by_it(tmp_path, capsys):
    best = save.Best(torch.nn.Linear(1, 1))
    callbacks = [best, limit.TargetReturn(8), log.Evaluations(), log.TensorBoard()]
    callbacks += [plot.Lengths(), plot.Actions(), plot.StepRewards()]
    with nbviz.Run(callbacks, directory=tmp_path, show=False) as run:
        for step, mean in enumerate([3, 2, 5, 9, 10]):
            run.log_evaluation(mean=mean, step=10 * step)
            if run.stopped:
                break
    assert [(one.step, one.return_mean) for one in best.saved] == [(0, 3), (20, 5), (30, 9)]
    assert capsys.readouterr().out.splitlines()[-1].split()[2:] == ["9.00", *"----"]
    assert not nbviz.load(tmp_path / "tensorboard").metrics.value.isna().any()
    assert run.figure.axes


def test_a_step_has_one_through_a_replacement_and_a_rewind(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        for step, shade in [(10, 10), (20, 20), (20, 30), (30, 40)]:
            run.log_evaluation([shade], step=step, frames=frames(shade))
    with (
        pytest.warns(UserWarning, match="goes back"),
        nbviz.Run(directory=tmp_path, resume=20, show=False) as run,
    ):
        run.log_evaluation([50], step=25, frames=frames(50))
    for history in (run.history, nbviz.load(tmp_path)):
        assert history.evaluation_episodes.episode_return.tolist() == [10, 30, 50]
        assert shades(StoredClips(internal(history))) == {0: 10, 1: 30, 2: 50}


def test_none_is_lost_where_nothing_reports_steps():
    with nbviz.Run(show=False) as run:
        for mean in range(3):
            run.log_evaluation(mean=mean)
    assert run.history.evaluations[["step", "return_mean"]].values.tolist() == [
        [0, 0],
        [1, 1],
        [2, 2],
    ]


def test_it_neither_replaces_an_evaluators_result_nor_is_replaced():
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown((3,)), episodes=1)
    with nbviz.Run(evaluator=evaluator, show=False) as run:
        run.advance(0)
        run.log_evaluation([50])
    own = run.history.evaluations.return_mean[0]
    assert run.history.evaluations.return_mean.tolist() == [own, 50, own]
    assert run.figure.axes


@pytest.mark.parametrize(
    "pictures",
    [
        torch.full((4, 3, 32, 48), 100 / 255),
        (np.full((32, 48), 100, np.uint8) for _ in range(4)),
        [np.full((32, 48, 4), 100, np.uint8)] * 4,
    ],
)
def test_frames_come_in_the_forms_of_log_image(pictures):
    with nbviz.Run(show=False) as run:
        run.log_evaluation([1], frames=pictures, fps=torch.tensor(10.0))
    (clip,) = internal(run).context.clips.ready().values()
    assert (clip.frames, clip.fps, clip.width / clip.height) == (4, 10, 1.5)
    assert shades(internal(run).context.clips) == {0: 100}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either returns"),
        ({"returns": [1], "mean": 1}, "either returns"),
        ({"returns": [1], "std": 1}, "either returns"),
        ({"returns": []}, "is empty"),
        ({"returns": ["a"]}, "returns must be"),
        ({"mean": 1, "std": -1}, "cannot be -1"),
        ({"mean": 1, "step": -1}, "step must be"),
        ({"mean": 1, "step": 10**30}, "step must be under"),
        ({"mean": 1, "frames": "clip.mp4"}, "frames must be"),
        ({"mean": 1, "frames": frames(0)[0]}, "frames must be"),
        ({"mean": 1, "frames": [frames(0)[0], None]}, r"frames\[1\]"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_row(arguments, message):
    with nbviz.Run(show=False) as run, pytest.raises((TypeError, ValueError), match=message):
        run.log_evaluation(**arguments)
    assert run.history.evaluations.empty
