import itertools
import math
import os

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.text import Text
from support.envs import Countdown, drive
from support.figures import bar_heights, curves, titles, words

import nbviz
from nbviz import plot
from nbviz.display import ansi
from nbviz.envs.frames import to_rgb

pytestmark = pytest.mark.filterwarnings("error:The subplot")


def played(subplot, env, policy=lambda _: 0, **options):
    """The figure as a play left it."""

    class Keep(nbviz.dashboard.settings.Observer):
        def _listener_for(self, view):
            kept.append(view)

    kept = []
    nbviz.play(policy, env, callbacks=[subplot, Keep()], **options)
    return kept[0].figure()


def logging(subplots, *rows):
    with nbviz.Run(subplots, show=False) as run:
        for row in rows:
            run.log(row)
    return run.figure


def test_returns_are_faint_under_their_running_mean_with_evaluations_in_a_band():
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown([1, 3]), episodes=2)
    with nbviz.Run([plot.Returns(window=2)], evaluator=evaluator, show=False) as run:
        drive(run.watch(Countdown([1, 2, 3])), 6)
    [axes] = run.figure.axes
    assert sorted(curves(axes)) == [
        [[0, 3.5], [6, 3.5]],
        [[1, 1], [3, 2], [6, 4.5]],
        [[1, 1], [3, 3], [6, 6]],
    ]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 6}
    assert "min to max" in words(run.figure)


@pytest.mark.parametrize(("band", "edges"), [("std", {2 - 2**0.5, 2 + 2**0.5}), ("minmax", {1, 4})])
def test_lengths_have_either_band(band, edges):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown([1, 1, 4]), episodes=3)
    with nbviz.Run([plot.Lengths(band=band)], evaluator=evaluator, show=False) as run:
        run.advance()
    assert set(run.figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]) == edges


def test_the_first_episode_is_a_visible_dot():
    with nbviz.Run([plot.Returns()], show=False) as run:
        drive(run.watch(Countdown()), 3)
    [axes] = run.figure.axes
    assert {line.get_marker() for line in axes.lines} == {"o"}
    assert axes.viewLim.fully_contains(3, 6)


def test_the_axes_follow_the_options():
    subplots = [plot.Returns(x="episodes", yscale="log", ylim=(0.5, None)), plot.Returns(x="time")]
    with nbviz.Run(subplots, show=False) as run:
        drive(run.watch(Countdown([2, 3])), 5)
    by_episode, by_time = run.figure.axes
    assert [[1, 3], [2, 6]] in curves(by_episode)
    assert (by_episode.get_yscale(), by_episode.get_ylim()[0]) == ("log", 0.5)
    assert by_time.lines[0].get_xdata().tolist() == run.history.episodes["time"].tolist()


def test_a_play_has_a_return_for_each_episode_and_sums_rewards_within_it():
    [returns] = played(plot.Returns(), Countdown([2, 3]), episodes=2).axes
    assert curves(returns) == [[[1, 3], [2, 6]]]
    [sums] = played(plot.StepRewards(), Countdown([2, 3]), episodes=2).axes
    assert sorted(curves(sums)) == [[[0, 0], [1, 1], [2, 3]], [[0, 0], [1, 1], [2, 3], [3, 6]]]


@pytest.mark.filterwarnings("ignore:The loss")
def test_nan_and_infinity_are_marked_gaps_that_leave_the_scale_alone():
    losses = [1, 3, math.nan, math.inf, 2, -math.inf]
    [axes] = logging([plot.Loss(window=9)], *({"loss": loss} for loss in losses)).axes
    _, mean, marks = axes.lines
    np.testing.assert_array_equal(mean.get_ydata(), [1, 2, np.nan, np.nan, 2, np.nan])
    assert marks.get_xdata().tolist() == [3, 4, 6]
    assert 0.5 < axes.get_ylim()[0] < 1 < 3 < axes.get_ylim()[1] < 3.5


@pytest.mark.parametrize("scale", ["auto", "log", "symlog", "linear"])
@pytest.mark.parametrize("values", [[math.nan], [0, 0], [-1, -2], [1e308, -1e308, 1e-320]])
@pytest.mark.filterwarnings("ignore:The loss")
@pytest.mark.filterwarnings("error")
def test_any_values_can_be_drawn_on_any_scale(values, scale):
    figure = logging([plot.Loss(yscale=scale)], *({"loss": value} for value in values))
    figure.draw_without_rendering()
    assert np.isfinite(figure.axes[0].get_ylim()).all()


def test_each_loss_has_its_own_scale_and_other_metrics_are_paired():
    row = {"actor_loss": -0.01, "critic_loss": 900, "val_acc": 0.5, "acc": 0.6, "lr": 1e-3}
    figure = logging([plot.Loss(), plot.Metrics("acc")], row, row)
    keys = [[label.get_text() for label in axes.get_legend().get_texts()] for axes in figure.axes]
    assert keys == [["actor_loss"], ["critic_loss"], ["acc", "val_acc"]]
    assert figure.axes[0].get_ylim()[1] < 0 < 800 < figure.axes[1].get_ylim()[0]


def test_a_loss_that_falls_by_orders_of_magnitude_gets_a_log_scale_of_a_readable_range():
    [axes] = logging([plot.Loss()], *({"loss": 10.0**-power} for power in range(30))).axes
    assert axes.get_yscale() == "log"
    assert axes.get_ylim()[0] > 1e-9


def test_the_y_axis_fits_what_is_in_view_and_marks_early_outliers():
    rows = [{"loss": loss} for loss in [-3000, -900, *np.linspace(-17, -13, 98)]]
    [axes] = logging([plot.Loss()], *rows).axes
    assert axes.get_ylim() == pytest.approx((-17.24, -12.76))
    assert (axes.lines[-1].get_marker(), axes.lines[-1].get_xdata()[0]) == ("v", 1)
    [late] = logging([plot.Loss()], *rows[::-1]).axes
    assert late.get_ylim()[0] < -3000
    [cut] = logging([plot.Loss(xlim=(None, 98))], *rows[::-1]).axes
    assert cut.get_ylim() == pytest.approx((-17.24, -12.76))
    assert "off the scale" not in words(cut.figure)


def test_what_one_end_of_ylim_cuts_off_adds_no_margin_at_the_other():
    [axes] = logging([plot.Loss(ylim=(-200, None))], {"loss": -30_000}, {"loss": 0}).axes
    assert axes.get_ylim() == pytest.approx((-200, 12))


def test_many_metrics_spill_into_more_panels_and_the_rest_are_counted():
    figure = logging([plot.Metrics()], {f"m{number}": 1 for number in range(14)})
    assert titles(figure) == [
        "Metrics",
        "Metrics, part 2",
        "Metrics, part 3",
        "Metrics, part 4 (2 more not shown)",
    ]


def test_a_family_of_metrics_does_not_crowd_out_the_others():
    layers = {f"grad/layer{number}": 1 for number in range(20)}
    weights = {f"weights/{letter}": 1 for letter in "abcdefghijklmnop"}
    said = words(logging([plot.Metrics()], layers | weights | {"entropy": 1, "grad/total": 1}))
    assert "entropy" in said
    assert "grad/total" in said


def need_a_font_for(letters):
    """Its absence skips a test on a user's machine, and fails it in CI."""
    # Last Resort, which comes with matplotlib, has a placeholder for every letter.
    files = {f.fname for f in font_manager.fontManager.ttflist if "Last Resort" not in f.name}
    for letter in letters:
        if not any(font_manager.get_font(file).get_char_index(ord(letter)) for file in files):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no font has {letter!r}")


@pytest.mark.parametrize(
    "name", ["$x_1$ and $", "<b>a</b>", "_own", "损失 потеря", "a[0]", "a\\b%"]
)
@pytest.mark.filterwarnings("error:Glyph")
def test_a_metrics_name_appears_as_typed(name):
    need_a_font_for(letter for letter in name if not letter.isascii())
    figure = logging([plot.Metrics(name, title=name)], {name: 1})
    figure.draw_without_rendering()
    shown = [text for text in figure.findobj(Text) if text.get_text() == name]
    assert len(shown) == 2
    assert not any(text.get_parse_math() for text in shown)


def test_no_text_is_clipped_or_overlaps():
    evaluator = nbviz.Evaluator(lambda _: 0, "Acrobot-v1", episodes=1, max_steps=3)
    with nbviz.Run(evaluator=evaluator) as run:
        for step in range(1, 9):
            run.advance(123_456)
            run.log_episode(-12_345.6 * step, 10**step)
            long = "a_very/long/name_of_a_metric_that_goes_on_and_on_and_on"
            run.log({long: -0.00123 * step, f"val_{long}": -0.001, "narrow": -100 - step / 1e4})
            run.log(loss=step, actor_loss=-step * 1e-7, critic_loss=1e20 * step)
            run.log(
                {f"model/{kind}/a": 2.0**-step for kind in ("grad_norm", "update_ratio", "dormant")}
            )
    figure = run.figure
    figure.draw_without_rendering()
    shown = []
    for axes in figure.axes:
        shown += [axes.title, *(axes.get_legend().get_texts() if axes.get_legend() else [])]
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            shown += [axis.label, *(tick.label1 for tick in axis._update_ticks())]
    boxes = [(t, t.get_window_extent()) for t in shown if t.get_visible() and t.get_text()]
    assert len(boxes) > 50
    assert [t for t, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    pairs = itertools.combinations(boxes, 2)
    assert [(a, b) for (a, one), (b, two) in pairs if one.padded(-1).overlaps(two)] == []


@settings(max_examples=25)
@given(st.floats(-12, 12), st.floats(-4, 1))
@example(-2.4, 0)
def test_tick_labels_of_any_size_fit_beside_their_axis(size, spread):
    with nbviz.Run([plot.Loss()], show=False) as run:
        run.log(loss=-(10**size))
        run.log(loss=-(10**size) * (1 + 10**spread))
    run.figure.draw_without_rendering()
    ticks = run.figure.axes[0].yaxis._update_ticks()
    assert min(tick.label1.get_window_extent().x0 for tick in ticks) >= 0


def test_discrete_actions_are_bars_of_shares_under_their_names():
    actions = iter([0, 3, 3, 3])
    figure = played(plot.Actions(), "CliffWalking-v1", lambda _: next(actions), max_steps=4)
    [axes] = figure.axes
    assert bar_heights(axes.collections[0]) == [0.25, 0, 0, 0.75]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["up", "right", "down", "left"]


def test_continuous_actions_get_a_histogram_for_each_dimension():
    env = Countdown([4])
    env.action_space = gym.spaces.Box(-1, 1, (2,))
    [axes] = played(plot.Actions(bins=2), env, lambda _: [-0.5, 0.5]).axes
    assert bar_heights(axes.collections[0]) == pytest.approx([0.9, 0, 0, 0.9])
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["a[0]", "a[1]"]


def test_training_actions_are_copied_from_a_reused_buffer():
    env, action = Countdown([2]), np.zeros(1)
    env.action_space = gym.spaces.Box(-1, 1, (1,))
    with nbviz.Run([plot.Actions(bins=2)], show=False) as run:
        watched = run.watch(env)
        watched.reset()
        for action[0] in (-0.5, 0.5):
            watched.step(action)
    assert bar_heights(run.figure.axes[0].collections[0]) == [0.9, 0.9]


@pytest.mark.parametrize(
    ("frame", "color"),
    [
        (np.full((2, 5, 3), (1, 2, 3), np.uint8), [1, 2, 3]),
        (np.full((2, 5, 4), (255, 0, 0, 51), np.uint8), [255, 204, 204]),
        (np.full((2, 5), 7, np.uint8), [7, 7, 7]),
        (np.full((2, 5, 1), 0.2), [51, 51, 51]),
        (np.full((2, 5, 3), 200.0), [200, 200, 200]),
        (np.full((2, 5, 3), 1), [1, 1, 1]),
        (np.full((3, 2, 5), True), [255, 255, 255]),
    ],
)
def test_any_rendering_becomes_rgb(frame, color):
    assert to_rgb(frame).tolist() == [[color] * 5] * 2


def test_a_frame_is_drawn_upright():
    picture = np.zeros((2, 2, 3), np.uint8)
    picture[0, 0] = 255, 0, 0
    figure = played(plot.Frame(), Countdown(render_mode="rgb_array", picture=picture))
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[..., :3]
    red, black = (np.argwhere((pixels == color).all(axis=2)) for color in ((255, 0, 0), 0))
    assert len(black) == pytest.approx(3 * len(red), rel=0.05)
    assert (red.mean(axis=0) < black.mean(axis=0)).all()


def test_in_training_the_frame_is_the_end_of_the_last_evaluation():
    evaluator = nbviz.Evaluator(lambda _: 0, env := Countdown([2], "rgb_array"), episodes=1)
    with nbviz.Run([plot.Frame()], evaluator=evaluator, show=False) as run:
        env.lengths = [7]
        run.advance()
    assert (run.figure.axes[0].images[0].get_array() == 7).all()


def test_a_text_rendering_is_drawn_with_its_colours_and_without_its_escapes():
    assert [tuple(span) for span in ansi.spans("a\x1b[41mb\x1b[0mc")] == [
        ("a", None, None),
        ("b", "#000000", "#E75C58"),
        ("c", None, None),
    ]
    figure = played(plot.Frame(), gym.make("FrozenLake-v1", render_mode="ansi"), max_steps=1)
    assert (figure.axes[0].images[0].get_array() == (0xE7, 0x5C, 0x58)).all(axis=2).any()


def test_a_list_rendering_shows_its_newest_frame():
    env = gym.wrappers.RenderCollection(Countdown([5], "rgb_array"))
    assert (played(plot.Frame(), env).axes[0].images[0].get_array() == 5).all()


def test_each_empty_panel_says_why():
    assert 'render_mode="rgb_array"' in words(played(plot.Frame(), Countdown()))
    subplots = [plot.Frame(), plot.Returns(), plot.Loss(), plot.Metrics("kl"), plot.Actions()]
    said = words(logging(subplots, {"lr": 1}))
    for cure in ("evaluator=", "run.watch(env)", "run.log(loss=value)", "so far: lr", "No actions"):
        assert cure in said
