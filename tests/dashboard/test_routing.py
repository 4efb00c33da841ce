import gc
import io
import sys
import time
import tracemalloc

import gymnasium as gym
import ipywidgets
import matplotlib.style
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from support.envs import Countdown, drive
from support.figures import Spy, titles, words

import nbviz
from nbviz import PlotType, plot
from nbviz.core.internal import internal
from nbviz.playback import frame_rate


def evaluator(**options):
    return nbviz.Evaluator(lambda _: 0, Countdown(**options), episodes=1)


def test_a_subplot_is_drawn_only_for_its_flags_and_has_axes_only_in_its_phase():
    spies = {flag.name: Spy(flag) for flag in PlotType} | {"NONE": Spy(PlotType.NONE)}
    with nbviz.Run(spies.values(), evaluator=evaluator(), show=False) as run:
        run.refresh()
        for report in (lambda: run.log(a=1), lambda: run.log_episode(1, 1), lambda: None):
            run.advance()
            report()
            run.refresh()
        run.advance()
        list(run.iterations(1))
    assert {name: spy.draws for name, spy in spies.items() if spy.draws} == {
        "TRAIN_EVAL": [0, 4],
        "TRAIN_METRICS": [1],
        "TRAIN_EPISODE": [2],
        "TRAIN_ITERATION": [4],
    }
    assert len(run.figure.axes) == 4


class Position(Spy):
    """Notes at each draw how many episodes are over, and how many steps the newest has."""

    def draw(self, axes, context):
        self.draws.append((len(context.play.episodes), len(context.play.episode)))


def draws_in_a_play(lengths, *callbacks):
    flags = [PlotType.PLAY_STEP, PlotType.PLAY_EPISODE, PlotType.TRAIN_EPISODE]
    spies, env = [Position(flag) for flag in flags], Countdown(lengths)
    nbviz.play(lambda _: 0, env, callbacks=[*spies, *callbacks], episodes=len(lengths), fps=50)
    return [spy.draws for spy in spies]


def test_a_play_draws_each_step_and_each_episode_and_no_training_plot(tmp_path):
    # A live play skips steps when it is late. A movie has them all drawn, at any speed.
    steps, episodes, training = draws_in_a_play([3, 2], plot.Movie(tmp_path / "play.gif"))
    assert steps == [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]
    assert episodes == [(1, 3), (2, 2)]
    assert training == []


def test_a_live_play_draws_steps_inside_an_episode_and_never_skips_an_episodes_end(monkeypatch):
    monkeypatch.setattr(frame_rate, "perf_counter", lambda: 0.0)  # So that it is never late.
    steps, episodes, training = draws_in_a_play([3, 2, 1])
    assert steps[0] == (0, 1)
    assert {(0, 3), (1, 3)} & set(steps)
    assert len(steps) >= 3
    assert episodes == [(1, 3), (2, 2), (3, 1)]
    assert training == []


def test_a_live_play_never_runs_ahead_of_its_frame_rate():
    start = time.perf_counter()
    nbviz.play(lambda _: 0, Countdown([11]), callbacks=[plot.Frame()], fps=20)
    assert time.perf_counter() - start >= 0.5


def test_many_events_share_one_draw_and_the_last_is_never_lost():
    spy = Spy()
    with nbviz.Run([spy], output=ipywidgets.Output()) as run:
        for _ in range(3000):
            run.log(loss=1.0)
    assert spy.draws[-1] == 3000
    assert len(spy.draws) < 100


def test_a_users_subplot_gets_cleared_axes_in_the_same_place():
    class Busy(Spy):
        def draw(self, axes, context):
            found.append((len(axes.figure.axes), len(axes.images), *axes.get_position().bounds))
            axes.figure.colorbar(axes.imshow(np.eye(2)), ax=axes)
            axes.inset_axes((0, 0, 0.2, 0.2))
            axes.set_ylabel("three\nlong\nlines")

    class Twin(Spy):
        def draw(self, axes, context):
            axes.twinx().plot([1, 2])

    found = []
    with nbviz.Run([Busy(), Twin()], show=False) as run:
        for _ in range(3):
            run.log(a=1)
            run.refresh()
    assert found[1] == found[2] == (3, 0, *found[0][2:])
    assert len(run.figure.axes) == 4
    run.figure.draw_without_rendering()
    assert run.figure.axes[0].get_tightbbox().x0 >= 0


class InDraw(Spy):
    def draw(self, axes, context):
        raise ValueError("my $mistake$")


class InHook(Spy):
    def on_train_metrics(self, context, metrics):
        raise ValueError("my $mistake$")


class InRendering(Spy):
    def draw(self, axes, context):
        axes.plot([1])[0].draw = lambda renderer: int("my $mistake$")


@pytest.mark.parametrize("broken", [InDraw, InHook, InRendering])
def test_a_subplot_that_raises_is_shown_as_failed_and_warns_once(broken):
    good = Spy()
    callbacks = [broken(), good, plot.Loss()]
    with (
        pytest.warns(UserWarning, match="(?s)Traceback.*test_routing.*my .mistake") as caught,
        nbviz.Run(callbacks, output=ipywidgets.Output()) as run,
    ):
        for _ in range(3):
            run.log(loss=1)
            run.refresh()
    assert len(caught) == 1
    assert good.draws == [1, 2, 3]
    assert sorted(titles(run.figure)) == [f"{broken.__name__} failed", "Loss", "drawn 3 times"]
    assert "my $mistake$" in words(run.figure)


def test_an_env_that_cannot_render_fails_only_its_panel():
    broken = evaluator(render_mode="rgb_array", picture=np.zeros(5))
    with (
        pytest.warns(UserWarning, match="A frame must be") as caught,
        nbviz.Run([plot.Frame(), plot.Returns()], evaluator=broken, show=False) as run,
    ):
        run.advance()
    assert (len(caught), len(run.history.evaluations)) == (1, 2)
    assert sorted(titles(run.figure)) == ["Frame failed", "Return"]


def test_a_viewer_that_raises_does_not_end_the_run(monkeypatch):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr("sys.stderr", closed)
    with (
        pytest.warns(UserWarning, match="Showing the dashboard failed") as caught,
        nbviz.Run() as run,
    ):
        run.log(loss=1)
    assert (len(caught), titles(run.figure)) == (1, ["Loss"])


def test_a_subplot_with_no_plot_type_is_warned_of():
    with pytest.warns(UserWarning, match="Mine sets no plot_type"):
        nbviz.Run([type("Mine", (plot.Plot,), {})()])


def test_a_subclass_of_a_built_in_subplot_can_add_to_it():
    class Goal(plot.Returns):
        def draw(self, axes, context):
            super().draw(axes, context)
            axes.axhline(475)

    with nbviz.Run([Goal(window=1)], show=False) as run:
        run.log_episode(7, 1)
    [axes] = run.figure.axes
    assert [line.get_ydata()[0] for line in axes.lines] == [7, 475]


def test_the_default_dashboard_adds_panels_as_data_appears():
    with nbviz.Run() as run:
        assert titles(run.figure) == []
        run.log(loss=1)
        assert titles(run.figure) == ["Loss"]
        run.log(accuracy=1)
        drive(run.watch(Countdown()), 3)
    assert sorted(titles(run.figure)) == ["Actions", "Length", "Loss", "Metrics", "Return"]


@pytest.mark.parametrize("mode", [None, "rgb_array"])
def test_the_default_dashboard_has_a_frame_only_where_something_renders(mode):
    env = gym.make("CartPole-v1", render_mode=mode)
    with nbviz.Run(evaluator=nbviz.Evaluator(lambda _: 0, env, episodes=1)) as run:
        pass
    assert ("CartPole-v1, evaluation" in titles(run.figure)) == (mode is not None)


def test_a_figure_that_the_user_holds_follows_the_run():
    with nbviz.Run(show=False) as run:
        figure = run.figure
        run.log(loss=1)
        run.refresh()
        assert titles(figure) == ["Loss"]
        run.log(accuracy=1)
    assert sorted(titles(figure)) == ["Loss", "Metrics"]


def test_a_layout_sets_the_grid():
    panels = [plot.Returns(), plot.Lengths(), plot.Loss()]
    with nbviz.Run([*panels, plot.Layout(columns=2, panel_size=(300, 200))], show=False) as run:
        pass
    assert run.figure.canvas.get_width_height() == (600, 400)
    corners = [axes.get_position().p0 for axes in run.figure.axes]
    assert [(x > 0.5, y > 0.5) for x, y in corners] == [(0, 1), (1, 1), (0, 0)]


def test_the_quick_picture_equals_a_full_redraw_to_within_a_pixel():
    with nbviz.Run(evaluator=evaluator(render_mode="rgb_array")) as run:
        rng = np.random.default_rng(0)
        for turn in range(12):
            for _ in range(turn * 10):
                run.advance(3)
                run.log_episode(rng.normal(turn), 3)
                run.log(loss=rng.random() + 1, **({"epsilon": 0.5} if turn > 5 else {}))
            quick = internal(run).dashboard.pixels().copy()
        canvas = internal(run).dashboard._figure.figure.canvas
        canvas.draw()
        both = [picture[..., :3].astype(int) for picture in (quick, np.array(canvas.buffer_rgba()))]
    for one, other in (both, both[::-1]):
        strays = (one < ndimage.minimum_filter(other, (3, 3, 1)) - 80).any(axis=2)
        assert strays.sum() < 20  # One tick label has more.


def test_refreshing_leaks_no_memory():
    def refresh(times):
        for _ in range(times):
            run.log(loss=1.0, step=5)
            run.refresh()
        gc.collect()
        sys._clear_type_cache()  # It holds on to a few thousand attribute names.
        return tracemalloc.get_traced_memory()[0]

    with nbviz.Run([plot.Loss(xlim=(0, 9))], output=ipywidgets.Output()) as run:
        refresh(5)
        tracemalloc.start()
        growth = np.diff([refresh(20) for _ in range(6)]) / 20
        tracemalloc.stop()
    # The messages that are kept vary in size with the clock. A leak shows in every stretch.
    assert growth.min() < 150


def test_a_dark_matplotlib_style_neither_changes_the_picture_nor_is_changed():
    def picture():
        with nbviz.Run([plot.Loss(), Spy()], show=False) as run:
            run.log(loss=1)
        return np.asarray(Image.open(io.BytesIO(run.figure._repr_png_()[0])))

    plain = picture()
    with matplotlib.style.context("dark_background"):
        before = dict(matplotlib.rcParams.copy())
        np.testing.assert_array_equal(picture(), plain)
        assert dict(matplotlib.rcParams.copy()) == before
