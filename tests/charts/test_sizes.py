"""What a view sends, and what a notebook keeps of it."""

import json
import re

import numpy as np
import pytest

from nbviz.charts import marks
from nbviz.charts.live import LiveView
from nbviz.charts.scene import Chart, Panel, Playable, Scene, note
from nbviz.core.episode import Clip
from nbviz.display import images


def scene(clips, size):
    clip = Clip(frames=1, fps=10, video=bytes(size))
    return Scene([note("a", "b")], clips={row: Playable(clip, "") for row in range(clips)})


def rows_in(markup):
    news = json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', markup)[1])
    return sorted(asset["row"] for asset in news.get("assets", {}).values())


def test_a_saved_view_stays_under_5_mb_with_clips_from_first_to_last():
    noise = np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype=np.uint8)
    view = LiveView().set_picture(noise, 2).set(scene(33, 500_000), final=True)
    data, _ = view.bundle()
    assert 4e6 < sum(map(len, data.values())) < 5e6
    assert rows_in(data["text/html"]) == [0, 8, 16, 24, 32]
    assert "5 MB at most" in data["text/html"]


def rows_sent(view):
    return [row for markup in view.update().values() for row in rows_in(markup)]


def test_a_clip_goes_once_with_the_updates_and_again_with_the_whole_view():
    view = LiveView()
    assert rows_sent(view.set(scene(2, 100))) == [0, 1]
    assert rows_sent(view.set(scene(3, 100))) == [2]
    assert rows_sent(view.set(scene(3, 100))) == []
    assert rows_in(view.bundle()[0]["text/html"]) == [0, 1, 2]


@pytest.mark.parametrize("clip_size", [200_000, 3_000_000])
def test_a_view_that_is_saved_in_mid_run_stays_under_5_mb(clip_size):
    noise = np.random.default_rng(0).integers(256, size=(900, 900, 3), dtype=np.uint8)
    view = LiveView().set_picture(noise, 1).set(scene(3, clip_size))
    outputs = {"view": view.bundle()[0]}
    for _ in range(40):
        outputs |= view.set(scene(30, clip_size)).update()
    assert 1e6 < len(json.dumps(outputs)) < 5e6


def test_photographs_and_drawings_leave_a_saved_view_under_5_mb():
    rng, panels = np.random.default_rng(0), []
    for number in range(12):
        noise = rng.integers(256, size=(540, 720, 3), dtype=np.uint8)
        chart = Chart()
        if number < 4:
            chart.images("", [number], [images.png(noise)])
        else:
            chart.add("", marks.Image(noise, density=2))
        panels.append(Panel([chart]))
    picture = rng.integers(256, size=(1_500, 1_500, 3), dtype=np.uint8)
    data, _ = LiveView().set_picture(picture, 2).set(Scene(panels), final=True).bundle()
    assert len(json.dumps(data)) < 5e6
    assert data["text/html"].count("data:image/jpeg") == 12
