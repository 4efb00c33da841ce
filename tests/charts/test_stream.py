"""Updates hold what has changed, and the browser makes the whole scene of them."""

import json
import re

import ipywidgets
import numpy as np
import pytest

import nbviz
from nbviz.charts import page, stream
from nbviz.charts.live import LiveView
from nbviz.charts.scene import Chart, Detail, Panel, Scene, note
from nbviz.core.internal import internal
from nbviz.display import style
from nbviz.display.viewer import CHANNELS, Status

# Takes messages as they come, and gives the state that it has after each.
RECEIVE = """(messages) => {
    MODULE
    const view = {state: null, receive({state}) { this.state = state; }, fallBehind() {}};
    const stream = new Stream(view);
    return messages.map((text) => (stream.receive(JSON.parse(text)), JSON.stringify(view.state)));
}""".replace("MODULE", page.joined("stream"))
NAMES = ["loss", 'a "quoted" name', "back\\slash", "</script>", "損失", "emoji 🙂"]


class Growing:
    """Series that grow by any amount, with gaps and replaced ends, in panels that come and go."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.values = {name: self.rng.normal(size=self.rng.integers(1, 900)) for name in NAMES}
        self.memories = {name: {} for name in NAMES}
        self.panels = {}

    def scene(self):
        rng = self.rng
        for name, y in self.values.items():
            if rng.random() < 0.7:
                new = rng.normal(
                    size=rng.choice([0, 1, 2, 7, 40, 700], p=[0.1] + [0.26] * 3 + [0.1, 0.02])
                )
                new = np.round(new) if name == "loss" else new  # Repeated values fool a search.
                self.values[name] = y = np.append(y, new)
                y[-1] = rng.choice([y[-1], np.nan, 1e9], p=[0.96, 0.03, 0.01])
                self.panels[name] = self._panel(name, y)
        panels = list(self.panels.values())
        if rng.random() < 0.1:
            panels.insert(rng.integers(len(panels) + 1), note("A note", "words"))
        return Scene(panels[: -1 if rng.random() < 0.1 else None])

    def _panel(self, name, y):
        chart = Chart(
            title=name, x_label="step", detail=Detail(500, 60), memory=self.memories[name]
        )
        chart.key(name, style.BLUE)
        x = np.arange(len(y)) * 10.0
        chart.series(name, x, y, style.BLUE, 5, locate=lambda rows: {"seconds": rows / 7})
        return Panel([chart])


def sent(seed, count):
    """Each state with its level and message."""
    growing, view = Growing(seed), LiveView()
    for number in range(count):
        view.set(growing.scene(), Status(f"{number} steps", number / count))
        [(level, markup)] = view.update().items()
        yield json.loads(view.state), level, re.search(r"<script[^>]*>(.*?)</script>", markup)[1]


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    """How long a test takes must not decide when a whole scene is sent."""
    monkeypatch.setattr(stream, "monotonic", lambda: 0.0)


@pytest.mark.browser
@pytest.mark.parametrize("loss", [0, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(2))
def test_the_browser_has_the_newest_scene_whose_bases_arrived(charts, seed, loss):
    rng, arrived, expected, complete, chain = np.random.default_rng(seed), [], [], None, []
    for state, level, message in sent(seed, 60):
        comes = rng.random() >= loss
        chain = [*chain[:level], comes]
        if comes:
            complete = state if all(chain) else complete
            arrived.append(message)
            expected.append(complete)
    assert {json.loads(message)["level"] for message in arrived} == {0, 1, 2}
    assert len({state["count"] for state in expected if state}) > 5
    assert [json.loads(text) for text in charts.page.evaluate(RECEIVE, arrived)] == expected


@pytest.mark.browser
@pytest.mark.parametrize("count", [1, 2, 9, 30])
def test_the_last_message_of_each_level_gives_the_last_scene_in_any_order(charts, count):
    *_, (state, _, _) = everything = list(sent(count, count))
    saved = list({level: message for _, level, message in everything}.values())
    for order in (saved, saved[::-1]):
        assert json.loads(charts.page.evaluate(RECEIVE, order)[-1]) == state


@pytest.mark.browser
def test_a_page_that_lost_updates_says_so_and_then_draws_what_a_new_page_does(charts, monkeypatch):
    def drawing():
        charts.settle()
        return charts.page.locator(".nbc-panels").inner_html()

    growing, view = Growing(0), LiveView()
    charts.show(view.set(growing.scene()))
    view.set(growing.scene()).update()  # The first whole scene, which is lost.
    charts.update(view.set(growing.scene(), Status("2 steps")))
    said = charts.page.locator(".nbc-status span").all_inner_texts()
    assert said == ["2 steps", "The charts are catching up with the run…"]

    monkeypatch.setattr(stream, "monotonic", lambda: 60.0)
    for _ in range(12):
        charts.deliver(view.set(growing.scene()).update())
    followed = drawing()
    assert not charts.page.locator(".nbc-status").is_visible()
    charts.show(view)
    assert followed == drawing()


@pytest.mark.parametrize("points", [1, 8, 9, 1_000])
def test_twelve_long_curves_take_under_12_kb_an_update_however_quickly_they_grow(points):
    rng, names, output = np.random.default_rng(0), [f"m{n}" for n in range(12)], ipywidgets.Output()
    sizes = []
    with nbviz.Run([nbviz.plot.Clear(after_train=True)], output=output) as run:
        for update in range(60):
            steps = run.step + 1 + np.arange(points if update else 100_000)
            run.log({name: rng.normal(size=len(steps)) for name in names}, step=steps)
            run.refresh()
            if update == 5:
                widget = internal(run).dashboard.place._widget
                channels = [f"channel{n}" for n in range(CHANNELS)]
                widget.observe(lambda change: sizes.append(len(change.new)), channels)
        assert len(sizes) >= 54
        assert np.mean(sizes) < 12_000
