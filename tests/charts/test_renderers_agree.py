"""The browser and matplotlib, given the same scene."""

import numpy as np
import pytest
from support.envs import Countdown, drive

import nbviz
from nbviz.charts.drawing.panel_axes import to_figure
from nbviz.charts.live import LiveView
from nbviz.charts.scene import Chart, Panel, Scene
from nbviz.core.internal import internal
from nbviz.display import style

pytestmark = pytest.mark.browser

READ = """plots => plots.map((plot) => {
    const [, height, width] = plot.querySelector(".nbc-axis").getAttribute("d").match(/v(.*)h(.*)/);
    const lines = [...plot.querySelectorAll(".nbc-mark path[stroke-dasharray]")].map((path) =>
        (path.getAttribute("d").match(/[-\\d.]+ [-\\d.]+/g) ?? []).map((pair) => {
            const [x, y] = pair.split(" ");
            return [x / width, 1 - y / height];
        }));
    const texts = (node, parts) => [...node.querySelectorAll(parts)].map((one) => one.textContent);
    const edges = [...plot.querySelectorAll(".nbc-marks > path")].map((p) => p.getAttribute("d"));
    return {
        ...plot.dataset,
        lines: lines.filter((line) => line.length),
        off: edges.join("").split("M").length - 1,
        legend: texts(plot.previousElementSibling, ".nbc-key"),
        words: texts(plot, "text"),
    };
})"""
SHAPES = {
    "noise": lambda rng, n: rng.normal(size=n) * 10 ** rng.uniform(-6, 6),
    "decay": lambda rng, n: np.exp(-np.linspace(0, rng.uniform(1, 40), n)),
    "outliers": lambda rng, n: np.r_[-3000.0, -13 - rng.random(n - 1) * 5],
    "flat": lambda rng, n: np.full(n, rng.choice([0.0, 3e-4, -200.0])),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
    "narrow": lambda rng, n: 1e6 + rng.random(n),
}


def random_panel(rng):
    chart = Chart(title="Curve", x_label="step", y_scale=str(rng.choice(["linear", "auto"])))
    size, shape = int(rng.choice([2, 9, 120, 900, 7_000])), rng.choice(list(SHAPES))
    x = np.cumsum(rng.integers(1, 50, size)).astype(float)
    if rng.random() < 0.3:
        chart.x_limits = (float(x[size // 3]), None)
    for number, color in enumerate(style.PALETTE[: rng.integers(1, 3)]):
        y, window = SHAPES[shape](rng, size), int(rng.choice([1, 20]))
        chart.key(f"{shape} {number}", color)
        chart.series(number, x, y, color, window, mean_only=bool(rng.random() < 0.3))
    if rng.random() < 0.2:
        chart.y_limits = (None, float(np.nanmedian(y)) if np.nanmedian(y) > 0 else None)
    return Panel([chart])


def drawn_by(axes):
    """Each line's points, as shares of the axes."""
    to_axes = axes.transData + axes.transAxes.inverted()
    lines = [line for line in axes.lines if line.get_linestyle() != "None"]
    return [to_axes.transform(line.get_xydata()[~np.isnan(line.get_ydata())]) for line in lines]


def inside(lines):
    """The points in view, without those on the edge, where rounding decides."""
    kept = [line[((line > 0.004) & (line < 0.996)).all(axis=1)] for line in map(np.array, lines)]
    return [line for line in kept if len(line)]


def assert_alike(charts, scene, figure):
    charts.show(LiveView().set(scene, final=True))
    plots = charts.page.locator(".nbc-plot").evaluate_all(READ)
    all_axes = [axes for axes in figure.axes if axes.axison]
    titles = charts.page.locator(".nbc-title:not(:empty)").all_text_contents()
    assert titles == [axes.get_title() for axes in figure.axes if axes.get_title()]
    for plot, axes in zip(plots, all_axes, strict=True):
        assert plot["scale"] == axes.get_yscale()
        for name, limits in (("x", axes.get_xlim()), ("y", axes.get_ylim())):
            found = [float(end) for end in plot[name].split(",")]
            assert found == pytest.approx(limits, rel=1e-5, abs=abs(limits[1] - limits[0]) * 1e-5)
        legend = axes.get_legend().get_texts() if axes.get_legend() else []
        keys = [key for key in plot["legend"] if key != "kept episode"]  # These are for clicks.
        assert keys == [" ".join(label.get_text().split()) for label in legend]
        assert not axes.get_xlabel() or axes.get_xlabel() in plot["words"]
        edges = [line for line in axes.lines if line.get_color() == style.MUTED]
        assert plot["off"] == sum(len(line.get_xdata()) for line in edges)
        assert len(plot["lines"]) == len(drawn_by(axes))
        for ours, theirs in ((drawn_by(axes), plot["lines"]), (plot["lines"], drawn_by(axes))):
            for line in inside(ours):
                misses = [np.abs(line[:, None] - np.array(other)).max(axis=2) for other in theirs]
                assert min(miss.min(axis=1).max() for miss in misses) < 0.002


@pytest.mark.parametrize("seed", range(3))
def test_they_agree_on_the_ranges_series_and_labels_of_any_curves(charts, seed):
    rng = np.random.default_rng(seed)
    scene = Scene([random_panel(rng) for _ in range(15)])
    assert_alike(charts, scene, to_figure(scene))


def test_they_agree_on_a_default_dashboard(charts):
    evaluator = nbviz.Evaluator(lambda _: 0, Countdown([2, 5]), episodes=2, every_steps=20)
    with nbviz.Run(show=False) as earlier:
        drive(earlier.watch(Countdown([3, 4])), 90)
    with nbviz.Run(evaluator=evaluator, baseline=earlier, show=False) as run:
        env = run.watch(Countdown([2, 3, 7]))
        for turn in range(1, 6):
            drive(env, 12)
            run.log({"loss": 1 / turn, "val_loss": 2 / turn, "episode/success": turn % 2})
            run.log_histogram("weights", np.arange(10) * turn)
    figure = run.figure
    panels = [slot.panel for slot in internal(run).dashboard._slots.all]
    assert len(panels) == 6
    assert_alike(charts, Scene(panels), figure)
