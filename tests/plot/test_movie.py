"""Filming the dashboard."""

import signal
import subprocess
import sys

import av
import ipywidgets
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.envs import Countdown

import nbviz
from nbviz import PlotType, plot
from nbviz.core.internal import internal
from nbviz.display import clips, video
from nbviz.display.movie_file import MovieFile

KINDS = pytest.mark.parametrize("kind", ["mp4", "gif"])
SMALL = plot.Layout(panel_size=(161, 163))


class Shade(plot.Plot):
    """Fills its axes with a grey that is 20 levels lighter at each draw."""

    def __init__(self, plot_type=PlotType.TRAIN_ITERATION):
        self.plot_type, self.draws = plot_type, 0

    def draw(self, axes, context):
        self.draws += 1
        axes.set(facecolor=str(20 * self.draws % 240 / 255), xticks=[], yticks=[])


def frames(path):
    return list(video.read(path, path.suffix[1:]))


def shades(path):
    return [round(frame[80, 100, 1] / 20) for frame in frames(path)]


def loop(iterations, *callbacks, **options):
    with nbviz.Run([SMALL, *callbacks], **{"show": False, **options}) as run:
        for iteration in run.iterations(iterations):
            run.advance(10)
            run.log(loss=iteration)
    return run


@KINDS
def test_each_iteration_gets_its_own_frame(tmp_path, kind):
    path = tmp_path / "new" / f"m.{kind}"
    loop(7, Shade(), plot.Movie(path))
    assert shades(path) == [1, 2, 3, 4, 5, 6, 7]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("subplot", "options", "count"),
    [
        (plot.Returns(), {}, 6 + 3),
        (plot.Loss(), {}, 6),
        (Shade(PlotType.TRAIN_EVAL), {}, 3),
        (plot.Returns(), {"plot_type": PlotType.TRAIN_EVAL}, 3),
        (plot.Loss(), {"every": 4}, 3),
    ],
)
def test_it_films_the_events_that_a_subplot_uses(tmp_path, subplot, options, count):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown(), every_steps=30, episodes=1)
    loop(6, subplot, plot.Movie(tmp_path / "m.mp4", **options), evaluator=evaluator)
    assert len(frames(tmp_path / "m.mp4")) == count


def test_a_play_gets_a_frame_for_each_start_step_and_episode_at_its_own_rate(tmp_path):
    callbacks = [SMALL, plot.StepRewards(), plot.Movie(tmp_path / "m.mp4")]
    nbviz.play(lambda _: 0, Countdown([4]), callbacks=callbacks, episodes=2, fps=200)
    with av.open(str(tmp_path / "m.mp4")) as movie:
        assert (movie.streams.video[0].frames, movie.streams.video[0].base_rate) == (12, 200)


@pytest.mark.parametrize("total_steps", [300, None])
def test_a_loop_with_no_iterations_gets_a_hundred_frames_or_so(tmp_path, total_steps):
    callbacks = [SMALL, plot.Loss(), plot.Movie(tmp_path / "m.mp4")]
    with nbviz.Run(callbacks, total_steps=total_steps, show=False) as run:
        for _ in range(300):
            run.log(loss=1)
    assert 80 <= len(frames(tmp_path / "m.mp4")) <= 120


def test_a_movie_with_no_frames_warns_and_spares_the_old_file(tmp_path):
    (tmp_path / "m.mp4").write_text("old")
    with pytest.warns(UserWarning, match="no frames"):
        loop(3, Shade(PlotType.TRAIN_EVAL), plot.Movie(tmp_path / "m.mp4"))
    assert (tmp_path / "m.mp4").read_text() == "old"


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"\.mp4 or \.gif"):
        plot.Movie("m.avi")
    with pytest.warns(UserWarning, match="Give it a path"):
        loop(1, Shade(), plot.Movie())


@KINDS
def test_a_resumed_run_adds_to_its_movie_and_a_new_one_replaces_it(tmp_path, kind):
    movie, path = plot.Movie(tmp_path / f"m.{kind}"), tmp_path / f"m.{kind}"
    loop(2, Shade(), movie, directory=tmp_path / "run")
    loop(3, Shade(), movie, directory=tmp_path / "run", resume=True)
    assert shades(path) == [1, 2, 1, 2, 3]
    loop(1, Shade(), movie)
    assert shades(path) == [1]


def test_a_movie_past_the_budget_is_shrunk_and_says_so(monkeypatch):
    monkeypatch.setattr(clips, "CELL_BUDGET", 504_000)
    output = ipywidgets.Output()
    run = loop(30, plot.Loss(), plot.Movie(), show=True, output=output)
    markup = internal(run).dashboard.place._box.children[-1].value
    assert "this movie is shrunk" in markup
    assert 0 < len(markup.split("video/mp4;base64,")[1].split('"')[0]) <= 4_000


def test_a_path_that_cannot_be_written_warns_and_the_run_goes_on(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="No file was made") as caught:
        assert loop(3, Shade(), plot.Movie(tmp_path / "file" / "m.mp4")).step == 30
    assert len(caught) == 1


@KINDS
def test_an_interrupt_leaves_every_frame(tmp_path, kind):
    class Interrupt(nbviz.Callback):
        def on_train_iteration_begin(self, context):
            if context.train.iteration == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop(9, Shade(), Interrupt(), plot.Movie(tmp_path / f"m.{kind}"))
    assert shades(tmp_path / f"m.{kind}") == [1, 2, 3]


def in_process(folder, before="", during="pass"):
    script = f"""
import os, resource, signal, nbviz, matplotlib.font_manager, av
from nbviz import plot
movies = [plot.Movie("m.mp4"), plot.Movie("m.gif")]
{before}
with nbviz.Run([plot.Loss(), *movies], show=False) as run:
    for i in run.iterations(30):
        {during}
        run.log(loss=i % 5)
"""
    return subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )


def test_a_killed_training_leaves_movies_that_play(tmp_path):
    done = in_process(tmp_path, during="i == 12 and os.kill(os.getpid(), signal.SIGKILL)")
    assert done.returncode == -signal.SIGKILL
    assert len(frames(tmp_path / "m.mp4")) >= 11
    assert Image.open(tmp_path / "m.gif").n_frames == 12


@pytest.mark.parametrize(("room", "kept"), [(100, []), (20_000, ["m.gif", "m.mp4"])])
def test_a_full_disk_is_reported_and_leaves_only_what_plays(tmp_path, room, kept):
    done = in_process(tmp_path, f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    assert done.returncode == 0
    assert done.stderr.count("UserWarning: Writing the movie") == 2
    assert "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == kept
    for name in kept:
        assert next(video.read(tmp_path / name, name[2:])).shape == (320, 600, 3)


@KINDS
@settings(max_examples=12)
@given(sizes=st.lists(st.tuples(st.integers(9, 70), st.integers(9, 70)), min_size=1, max_size=5))
def test_frames_of_any_sizes_from_one_buffer_all_arrive(tmp_path_factory, kind, sizes):
    path = tmp_path_factory.mktemp("sizes") / f"m.{kind}"
    movie, buffer = MovieFile(path, 10), np.empty((70, 70, 4), np.uint8)
    for index, (height, width) in enumerate(sizes):
        buffer[:] = 40 * index
        movie.add(buffer[:height, :width])
    movie.finish()
    decoded = frames(path)
    middles = [round(frame[len(frame) // 2, frame.shape[1] // 2, 1] / 40) for frame in decoded]
    assert middles == list(range(len(sizes)))
    assert set(np.subtract(decoded[0].shape[:2], np.max(sizes, axis=0))) <= {0, 1}


def test_a_gif_keeps_equal_frames_and_its_length(tmp_path):
    movie = MovieFile(tmp_path / "m.gif", 30)
    for _ in range(30):
        movie.add(np.zeros((8, 8, 3), np.uint8))
    movie.finish()
    gif = Image.open(tmp_path / "m.gif")
    assert sum(gif.seek(index) or gif.info["duration"] for index in range(30)) == 1000
