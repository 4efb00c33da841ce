"""What a play records, and what its replay saves."""

import base64
import io
import re
import signal
import warnings

import gymnasium as gym
import ipywidgets
import numpy as np
import pytest
import traitlets
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.envs import Countdown
from support.stamp import Stamp, cycling, page_data, read_stamp

import nbviz
from nbviz import plot
from nbviz.display import clips, video
from nbviz.playback import columns, page


class Noise(Stamp):
    def render(self):
        return self.np_random.integers(0, 255, (300, 300, 3), dtype=np.uint8)


def test_frame_i_is_the_state_in_which_action_i_was_chosen(tmp_path):
    path = nbviz.play(cycling, Stamp(6), seed=0).save(tmp_path / "new" / "x.MP4")
    stamps = [read_stamp(frame) for frame in video.read(path)]
    assert stamps == list(enumerate([0, 0, 1, 3, 3, 4, 6]))


@pytest.mark.parametrize("kind", ["mp4", "gif"])
def test_a_saved_movie_has_every_frame_of_every_episode(tmp_path, kind):
    path = nbviz.play(cycling, Stamp(3), seed=0, episodes=2).save(tmp_path / f"x.{kind}")
    assert [read_stamp(f)[0] for f in video.read(path, kind)] == [0, 1, 2, 3, 0, 1, 2, 3, 4]
    assert list(tmp_path.iterdir()) == [path]


def test_text_is_saved_as_pictures(tmp_path):
    path = nbviz.play(cycling, Stamp(12, "ansi"), seed=0).save(tmp_path / "x.gif")
    assert Image.open(path).n_frames == 13


def test_a_failed_save_names_the_cause_and_changes_nothing(tmp_path):
    blind, filmed = (nbviz.play(cycling, Stamp(3, mode)) for mode in (None, "rgb_array"))
    (tmp_path / "old.mp4").write_text("old")
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(ValueError, match=r"no frames to save.*render_mode"):
        blind.save(tmp_path / "old.mp4")
    with pytest.raises(ValueError, match=r"\.html, \.mp4 or \.gif"):
        filmed.save(tmp_path / "x.avi")
    with pytest.raises(OSError, match=r"folder\.html cannot be written"):
        filmed.save(tmp_path / "folder.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder.html", "old.mp4"]
    assert (tmp_path / "old.mp4").read_text() == "old"


def test_an_interrupted_play_returns_what_was_played():
    calls = iter(range(100))

    def policy(_):
        if next(calls) == 7:
            raise KeyboardInterrupt
        return 1

    replay = nbviz.play(policy, Stamp(5), seed=0, episodes=3)
    assert [(len(e), e.terminated) for e in replay.episodes] == [(5, True), (2, False)]
    assert [read_stamp(f) for f in clips.pictures(replay.episodes[1].clip)][-1] == (2, 2)
    assert page_data(replay)["notes"] == ["The play was interrupted."]


def test_a_play_that_is_interrupted_at_once_still_shows_itself():
    def policy(_):
        raise KeyboardInterrupt

    assert "Nothing was played" in nbviz.play(policy, Stamp())._repr_html_()


def test_a_render_that_fails_keeps_the_episode_and_the_frames_before_it():
    class Fragile(Stamp):
        def render(self):
            return 1 / 0 if self.t == 3 else super().render()

    with pytest.warns(UserWarning, match="Rendering the env failed"):
        episode = page_data(nbviz.play(cycling, Fragile(6), seed=0))["episodes"]["0/0"]
    assert (episode["length"], episode["clip"]["frames"]) == (6, 3)
    assert "step 3 (ZeroDivisionError" in episode["why"]


@pytest.mark.parametrize("shape", [(1, 1, 3), (301, 403, 3), (7, 5), (2, 999, 4)])
def test_any_size_of_frame_is_filmed(shape):
    env = Countdown(render_mode="rgb_array", picture=np.full(shape, 255, np.uint8))
    frames = list(clips.pictures(nbviz.play(lambda _: 0, env).episodes[0].clip))
    assert len(frames) == 4
    assert min(frame.min() for frame in frames) > 250


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_names": ["a"]}, "1 name, and the env has 3 actions"),
        ({"action_names": "abc"}, "must be a list"),
        ({"action_names": {3: "a"}}, "run from 0 to 2"),
        ({"info": [1]}, "must list keys"),
        ({"gamma": 1.5}, "from 0 to 1"),
        ({"deterministic": False}, "Stable-Baselines3"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_played(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nbviz.play(lambda _: pytest.fail("played"), Stamp(), **options)


def test_names_and_info_are_the_users_choice():
    with pytest.warns(UserWarning, match=r"\['lives'\].*'double'"):
        replay = nbviz.play(cycling, Stamp(), action_names={1: "hop"}, info=["double", "lives"])
    data = page_data(replay)
    assert data["actionNames"] == ["0", "hop", "2"]
    assert [name for name, *_ in data["episodes"]["0/0"]["infos"]] == ["double"]


def test_actions_of_a_dict_space_are_put_in_words():
    class Keyed(Stamp):
        def step(self, action):
            return super().step(action["move"])

    env = Keyed(1)
    env.action_space = gym.spaces.Dict(move=gym.spaces.Discrete(3), aim=gym.spaces.Box(0, 1, (2,)))
    replay = nbviz.play(lambda _: {"move": 2, "aim": [0.5, 1 / 3]}, env, seed=0)
    assert page_data(replay)["episodes"]["0/0"]["actions"]["texts"] == [
        "move: 2, aim: (0.5, 0.3333)"
    ]


@pytest.mark.parametrize(
    ("env", "episodes", "said"),
    [
        (Noise(40), 2, "2 clips are shrunk"),
        (Noise(1), 40, r"clips are left out"),
        (Stamp(12_000, None), 1, "this shows the first"),
        (Stamp(500, None), 30, "episodes are left out"),
        (Stamp(4_000, "ansi"), 1, "1 clip is shrunk"),
    ],
    ids=["large", "many", "long", "many traces", "text"],
)
def test_a_page_stays_within_its_budget_and_says_what_that_cost(env, episodes, said):
    replay = nbviz.play(cycling, env, episodes=episodes, max_steps=20_000, seed=0)
    markup = page.fragment(replay.data, 800_000)
    assert len(markup.encode()) <= 800_000
    assert said in str(page_data(markup))


def test_a_cell_has_a_budget_of_8_mb_and_a_saved_movie_has_none(tmp_path):
    replay = nbviz.play(cycling, Noise(240), seed=0)
    assert replay.save(tmp_path / "x.mp4").stat().st_size > 6_000_000
    assert len(markup := replay._repr_html_()) <= 8_000_000
    assert "within 8 MB" in markup


def test_numbers_survive_packing():
    for values in ([0, 1], [300, -2], [0.1, np.nan, -np.inf], [123_456_789, 0.5], [1e300]):
        with warnings.catch_warnings(action="error"):
            column = columns.column(values)
        back = np.frombuffer(base64.b64decode(column["data"]), f"<{column['type']}")
        np.testing.assert_allclose(back, values, rtol=1e-7 if back.itemsize < 8 else 0)


def test_an_output_ends_with_the_player_in_place_of_the_picture():
    output = ipywidgets.Output()
    for callbacks in ([plot.Frame()], []):
        nbviz.play(cycling, Stamp(2), callbacks=callbacks, fps=200, output=output)
    views = [next(iter(each["data"].values()))["model_id"] for each in output.outputs]
    holders = [ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{v}", None) for v in views]
    parts = [part for holder in holders for box in holder.children for part in box.children]
    assert [type(part).__name__ for part in parts] == ["HTML", "ReplayWidget"]


def test_the_widget_refuses_an_episode_that_is_not_there():
    widget = nbviz.play(cycling, Stamp(2), episodes=2).widget()
    widget.episode = 1
    with pytest.raises(traitlets.TraitError, match="from 0 to 1"):
        widget.episode = 2


def test_a_video_is_never_read_as_a_playlist(tmp_path):
    nbviz.play(cycling, Stamp(2)).save(tmp_path / "private.mp4")
    assert (
        video.first_frame(f"ffconcat version 1.0\nfile {tmp_path}/private.mp4\n".encode()) is None
    )
    gif = io.BytesIO()
    Image.new("RGB", (4, 4)).save(gif, "GIF")
    assert video.first_frame(gif.getvalue()) is None


def test_a_writer_that_is_dropped_unclosed_closes_its_video():
    file = io.BytesIO()
    writer = video.Mp4Writer(file, (64, 64), 30)
    for _ in range(60):
        writer.add(np.zeros((64, 64, 3), np.uint8))
    del writer
    assert video.first_frame(file.getvalue()).shape == (64, 64, 3)


def test_an_interrupt_inside_the_encoder_waits_until_the_frame_is_written():
    class Interrupted(io.BytesIO):
        def write(self, data):
            signal.raise_signal(signal.SIGINT)
            return super().write(data)

    file, env = Interrupted(), Stamp()
    env.reset()
    writer, interrupts = video.Mp4Writer(file, (100, 20), 30, durable=True), 0
    for step in range(6):
        try:
            writer.add(env.render().repeat(10, 0).repeat(10, 1)) if step < 5 else writer.close()
        except KeyboardInterrupt:
            interrupts += 1
        env.step(0)
    assert interrupts == 6
    assert [read_stamp(frame)[0] for frame in video.read(file.getvalue())] == [0, 1, 2, 3, 4]


def test_an_episode_gives_what_was_recorded_as_arrays():
    [episode] = nbviz.play(cycling, Stamp(3), seed=0).episodes
    assert episode.observations.tolist() == [[0, 0], [1, 0], [2, 1], [3, 3]]
    assert episode.infos["double"].tolist() == [2, 4, 6]
    assert episode.q_values.tolist() == [[step, -1.5, 0.25] for step in range(3)]
    assert (episode.values.tolist(), episode.probabilities) == ([0, 0.5, 1], None)
    [unfilmed] = nbviz.Evaluator(lambda _: 0, Stamp(3), episodes=1).evaluate().episodes
    assert unfilmed.infos is unfilmed.q_values is unfilmed.values is None


def test_a_movie_begins_with_the_start_state_which_a_users_plot_is_spared(tmp_path):
    class Latest(plot.Plot):
        plot_type = nbviz.PlotType.PLAY_STEP

        def draw(self, axes, context):
            lengths.append(len(context.play.episode))

    lengths, path = [], tmp_path / "x.mp4"
    nbviz.play(cycling, Stamp(3), seed=0, callbacks=[plot.Frame(), Latest(), plot.Movie(path)])
    assert (len(list(video.read(path))), min(lengths)) == (4, 1)


def test_a_clip_that_is_too_large_for_a_page_skips_frames_and_keeps_its_end():
    markup = page.fragment(nbviz.play(cycling, Noise(100), seed=0).data, 800_000)
    clip = page_data(markup)["episodes"]["0/0"]["clip"]
    assert clip["stride"] > 1
    assert clip["frames"] == -(-100 // clip["stride"]) + 1


def test_a_movie_wraps_prose_and_warns_of_letters_that_its_font_lacks(tmp_path):
    class Wordy(Stamp):
        def render(self):
            return "You are in a maze. " * 20 + "迷"

    with pytest.warns(UserWarning, match="no glyph for '迷'"):
        path = nbviz.play(cycling, Wordy(1, "ansi"), seed=0).save(tmp_path / "x.mp4")
    height, width, _ = next(video.read(path)).shape
    assert (width <= 80 * 15, height >= 5 * 29) == (True, True)


def test_a_page_and_a_cell_each_name_their_own_trust_button(tmp_path):
    replay = nbviz.play(cycling, Stamp(1))
    assert "Trust this notebook" in replay._repr_html_()
    assert "Trust HTML" in replay.save(tmp_path / "x.html").read_text(encoding="utf-8")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    steps=st.integers(1, 60),
    frame_skip=st.integers(1, 4),
    share=st.floats(0.05, 1.1),
    mode=st.sampled_from(["rgb_array", "ansi"]),
)
def test_a_fitted_clip_is_within_its_limit_and_each_frame_shows_its_step(
    steps, frame_skip, share, mode
):
    def cost(clip):
        return len(clip.video) + sum(map(len, clip.texts))

    [episode] = nbviz.play(cycling, Stamp(steps, mode), seed=0, frame_skip=frame_skip).episodes
    limit = int(share * cost(episode.clip))
    clip = clips.fitted(episode.clip, limit, steps=steps, cost=cost)
    if clip is None:
        # Two frames of text, or two of video with the container's header, are well under this.
        assert limit < (2_500 if mode == "rgb_array" else 200)
        return
    assert cost(clip) <= limit
    if mode == "ansi":
        shown = [int(re.search(r"step (\d+)", text)[1]) for text in clip.texts]
    else:
        shown = [read_stamp(frame)[0] for frame in clips.pictures(clip)]
    assert shown == [*range(0, steps, clip.stride), steps]
