"""``draw=``: the user's own picture of each episode."""

import base64
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from support.stamp import Blind, Stamp, cycling, page_data, trained

import nbviz


def red_line_at(step):
    def draw(axes, episode):
        axes.plot(episode.infos["double"])
        axes.axvline(step, color="#ff0000")

    return draw


def red_share(drawing):
    """How far along the picture its red pixels lie."""
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(drawing["png"]))).convert("RGB"))
    columns = np.nonzero((pixels == (255, 0, 0)).all(axis=2))[1]
    return (columns.mean() + 0.5) / pixels.shape[1]


@pytest.mark.parametrize("limits", [None, (3, 9), (25, -5)])
def test_a_step_lies_in_the_picture_where_the_player_is_told(limits):
    def draw(axes, episode):
        red_line_at(7)(axes, episode)
        axes.twinx().plot(episode.rewards * 1e4)
        if limits:
            axes.set_xlim(limits)

    replay = nbviz.play(cycling, Blind(), seed=0, episodes=2, draw=draw)
    drawing = page_data(replay)["episodes"]["0/1"]["drawing"]
    start, end = drawing["steps"]
    assert red_share(drawing) == pytest.approx(start + (end - start) * 7 / 21, abs=0.001)
    assert plt.get_fignums() == []


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize("make", [Stamp, Blind])
def test_each_evaluations_episode_is_drawn_once_with_its_infos(make, record, tmp_path):
    seen = []

    def draw(axes, episode):
        seen.append((episode.actions[-1], episode.infos["double"].tolist()))
        episode.rewards[:] = 0

    run = trained([0, 1, 2], make(), directory=tmp_path, record=record)
    for source, env in [(run, None), (tmp_path, make)]:
        seen.clear()
        replay = nbviz.replay(source, env, draw=draw)
        replay.save(tmp_path / "page.html")
        doubles = list(range(2, 2 * len(replay.episodes[0]) + 1, 2))
        assert sorted(seen) == [(action, doubles) for action in (0, 1, 2)]
        assert all(episode.rewards.sum() == episode.episode_return for episode in replay.episodes)


def test_an_untrusted_notebook_shows_the_picture_which_is_stored_once():
    markup = nbviz.play(cycling, Blind(), draw=red_line_at(1))._repr_html_()
    assert markup.count("iVBORw0KGgo") == markup.count('src="data:image/png;base64,iVBOR') == 1


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda axes, episode: episode.infos["price"], "KeyError..price"),
        (lambda axes, episode: axes.plot(np.arange(3).astype("M8[D]"), [1, 2, 3]), "must count"),
        (lambda axes, episode: axes.plot([500, 520], [1, 2]), "must count"),
    ],
)
def test_a_failing_picture_costs_only_itself_and_warns_once(draw, message):
    with pytest.warns(UserWarning, match="draw failed") as warned:
        replay = nbviz.play(cycling, Blind(), seed=0, episodes=2, draw=draw)
    assert len(warned) == 1
    episode = page_data(replay)["episodes"]["0/1"]
    assert (episode["length"], episode["drawing"]) == (21, None)
    assert re.search(message, episode["notes"][0])


def test_a_folder_whose_env_is_unknown_says_how_to_get_the_infos(tmp_path):
    trained([0], Blind(), directory=tmp_path)
    with pytest.warns(UserWarning, match="(?s)episode.infos is None.*Pass env="):
        nbviz.replay(tmp_path, draw=red_line_at(1))


def test_recorded_infos_serve_where_the_env_does_not_repeat_itself(tmp_path):
    class Noisy(Blind):
        def step(self, action):
            observation, _, *ends, _ = super().step(action)
            price = float(np.random.default_rng().random())
            return observation, price, *ends, {"price": price}

    run = trained([0, 1], Noisy(), directory=tmp_path, record=True)
    for source in (run, tmp_path):
        drawn = []
        nbviz.replay(source, draw=lambda axes, episode, drawn=drawn: drawn.append(episode))
        assert len(drawn) >= 2
        assert all(np.array_equal(one.infos["price"], one.rewards) for one in drawn)


def test_draw_must_be_a_function():
    with pytest.raises(TypeError, match=r"function of \(axes, episode\)"):
        nbviz.play(cycling, Blind(), draw="price")
