"""Saved pages in Chromium, with no kernel and no network."""

import io
import itertools
import json
import re

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from support.lab import PATIENCE
from support.stamp import MARKUP, Blind, Seen, Stamp, cycling, trained
from support.weeks import weekly

import nbviz

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def tab(browser):
    context = browser.new_context(offline=True)
    context.set_default_timeout(PATIENCE)
    yield context.new_page()
    context.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a replay's saved page. Any request or script error fails the test."""
    faults, numbers = [], itertools.count()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda r: r.is_navigation_request() or r.url[:5] == "data:" or faults.append(r),
    }

    def visit(replay, width=1000):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(replay) if isinstance(replay, str) else replay.save(path)
        tab.set_viewport_size({"width": width, "height": 1100})
        tab.emulate_media(color_scheme="light")
        tab.goto(path.as_uri())
        return Seen(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="module")
def long_play():
    return nbviz.play(cycling, Stamp(300), seed=0, episodes=2, action_names="a b c".split())  # noqa: SIM905


@pytest.fixture(scope="module")
def training():
    return nbviz.replay(trained(), at=[0, 200, 300, 800])


def test_fifty_random_seeks_show_the_right_frame_action_and_reward(show, long_play):
    player = show(long_play)
    rewards = [10 * (t % 3) + t % 7 for t in range(300)]
    for step in np.random.default_rng(0).integers(0, 300, 50).tolist():
        player.seek(step)
        assert player.stamp() == (step, sum(t % 3 for t in range(step)))
        assert player.facts() == ["abc"[step % 3], str(rewards[step]), f"{sum(rewards[:step]):,}"]
    player.seek(300)
    assert (player.stamp(), player.facts()) == ((300, 300), ["–", "–", f"{sum(rewards):,}"])


@pytest.mark.parametrize("fps", [0.5, 29.97, 1000])
def test_seeks_are_exact_at_any_frame_rate(show, fps):
    player = show(nbviz.play(cycling, Stamp(120), seed=0, fps=fps))
    for step in (119, 1, 25, 24, 120, 0):
        player.seek(step)
        assert player.stamp()[0] == step


def test_playing_pauses_on_the_frame_of_its_cursor_ends_and_loops(show, long_play):
    player = show(long_play)
    player.control("Play").click()
    player.page.wait_for_function("document.querySelector('.nbviz-player').dataset.step > 5")
    player.control("Pause").click()
    assert player.stamp()[0] == player.step > 5
    player.control("Speed").select_option("8")
    player.control("Play").click()
    player.reach(step=300)
    player.control("Play").wait_for()
    assert player.stamp()[0] == 300
    player.control("Loop").click()
    player.seek(290)
    player.control("Play").click()
    player.page.wait_for_function("document.querySelector('.nbviz-player').dataset.step < 290")


def test_buttons_keys_traces_and_the_menu_move_one_cursor(show, long_play):
    player = show(long_play)
    player.click_across(".nbviz-overlay", 0.5)
    assert player.stamp()[0] == 150
    for key, step in [("ArrowRight", 151), ("Shift+ArrowLeft", 141), ("End", 300), ("Home", 0)]:
        player.page.keyboard.press(key)
        assert player.stamp()[0] == player.step == step
    for label in ("Step back", "Step forward", "Step forward", "Step back"):
        player.control(label).click()
    assert player.step == 1
    player.control("Episode").select_option("1")
    player.seek(301)
    assert player.stamp()[0] == 301
    player.page.keyboard.press("ArrowUp")
    player.reach(episode=0, step=0)


def test_a_decision_is_shown_as_what_it_is(show):
    player = show(nbviz.play(cycling, Stamp(3), seed=0, gamma=0.5))
    player.seek(1)
    bars = player.node.locator('[data-bars="q_values"]')
    assert " ".join(bars.inner_text().split()) == "Q-values 0 1 1 -1.5 2 0.25"
    assert bars.locator('[aria-current="true"] .nbviz-value').inner_text() == "-1.5"
    assert player.lane("value") == "0.5 / 22"  # The rewards from here are 11 and 22.
    assert "terminated" in player.node.inner_text()

    def unsure(_):
        return nbviz.Decision(2, probabilities=[0.25, np.nan, 0.75], value=np.inf)

    player = show(nbviz.play(unsure, Stamp(), max_steps=2))
    words = " ".join(player.node.inner_text().split())
    assert "Probabilities 0 25.0% 1 – 2 75.0%" in words
    assert "cut off" in words
    assert "γ = 0.99, assumed" in words


def test_of_many_actions_the_top_ones_and_the_chosen_one_get_bars(show):
    env = Stamp(2)
    env.action_space = type(env.action_space)(30)
    player = show(nbviz.play(lambda _: nbviz.Decision(3, scores=np.arange(30)), env))
    names = player.node.locator(".nbviz-option .nbviz-name").all_inner_texts()
    assert names == [str(action) for action in (3, *range(21, 30))]


def test_info_and_observations_are_traced_on_request(show):
    player = show(nbviz.play(cycling, Stamp(), seed=0, info="double"))
    player.seek(4)
    player.node.get_by_role("button", name="obs[1]").click()
    assert (player.lane("double"), player.lane("obs[1]")) == ("10", "3")  # Step 4 leads to t = 5.


def test_markup_in_names_info_and_text_frames_stays_text(show):
    names = [MARKUP] * 3
    played = nbviz.play(cycling, Stamp(5, "ansi"), seed=0, episodes=2).episodes
    paired = nbviz.Replay(played, labels=names[:2], action_names=names, info=MARKUP)
    player = show(paired)
    player.seek(2)
    assert player.node.locator(".nbviz-text").inner_text() == f"step 2\n{MARKUP}"
    assert player.facts()[0] == player.node.locator(".nbviz-label").inner_text() == MARKUP
    assert player.node.locator(".nbviz-lane > .nbviz-name").last.inner_text() == MARKUP
    assert player.page.locator("img").count() == 0
    player = show(nbviz.replay(trained([0], name=MARKUP)))
    assert player.node.locator(".nbviz-title").inner_text() == player.page.title() == MARKUP
    assert player.page.locator("img").count() == 0


def test_an_env_with_no_frames_plays_its_traces(show):
    player = show(nbviz.play(cycling, Stamp(6, None), seed=0))
    assert "gave no frames" in player.node.inner_text()
    player.control("Play").click()
    player.reach(step=6)
    assert player.lane("return so far") == "75"


def test_a_click_on_the_curve_plays_that_evaluation(show, training):
    player = show(training)
    for step, action, length in [(200, 2, 21), (300, 0, 22), (800, 1, 21)]:
        player.click_curve(step - 30)
        player.reach(evaluation=step // 100, step=length)
        assert player.node.locator(".nbviz-label").inner_text() == f"After {step} steps"
        assert player.stamp() == (length, (length - 4) * action)


def test_the_curve_reads_values_and_zooms_as_the_dashboard_does(show, training):
    player = show(training)
    mouse, plot = player.page.mouse, player.node.locator(".nbc-plot")
    mouse.move(*player.on_curve(200))
    # Action 2 from step 4 on, for 20, 21 and 22 steps, pays 377, 403 and 423.
    assert re.match(r"401 .*step 200 · 377 to 423", plot.locator(".nbc-tip").inner_text(), re.S)
    mouse.down()
    mouse.move(*player.on_curve(350))
    mouse.up()
    player.click_curve(300)
    player.reach(evaluation=3)
    assert json.loads(f"[{plot.get_attribute('data-x')}]") == pytest.approx([200, 350], abs=3)
    mouse.dblclick(*player.on_curve(230))
    player.on_curve(0)
    assert plot.get_attribute("data-x").startswith("0,")
    assert player.node.get_attribute("data-evaluation") == "3"
    player.control("Last").press_sequentially("250")
    player.on_curve(0)
    assert plot.get_attribute("data-x").startswith("550,")


def test_the_largest_drop_opens_the_episode_that_fell_most_beside_the_same_start(show, training):
    player = show(training)
    player.control("largest drop").click()
    player.reach(evaluation=3, episode=2)
    assert player.control("Episode").locator("option:disabled").count() == 0
    player.control("Pin to compare").click()
    player.click_curve(200)
    player.reach(evaluation=2, episode=2)
    assert "Both start from seed 2" in player.node.inner_text()
    player.click_curve(800)
    player.reach(evaluation=8, episode=2)
    assert "Both start from seed 2" in player.node.inner_text()


def test_a_click_on_an_evaluation_that_is_not_embedded_says_how_to_get_it(show, training):
    player = show(training)
    assert "holds 4 of 9 evaluations" in player.node.locator(".nbviz-curve").inner_text()
    player.click_curve(400)
    player.reach(evaluation=3)
    assert "at=[400]" in player.node.locator(".nbviz-note").inner_text()


def test_two_evaluations_share_a_cursor_and_mark_their_first_difference(show, training):
    player = show(training)
    player.control("Pin to compare").click()
    player.click_curve(200)
    player.reach(evaluation=2, step=21)
    assert (player.stamp("pinned"), player.stamp()) == ((21, 17), (21, 34))
    player.control("First differing action: step 4").click()
    assert player.stamp("pinned") == player.stamp() == (4, 0)
    assert (player.facts("pinned")[0], player.facts()[0]) == ("1", "2")


def test_the_shorter_of_two_episodes_waits_on_its_last_frame(show):
    played = [nbviz.play(cycling, Stamp(length), seed=0).episodes[0] for length in (12, 4)]
    player = show(nbviz.Replay(played, labels=["You", "Agent"], side_by_side=True))
    assert "never differ" in player.node.inner_text()
    player.control("Play").click()
    player.reach(step=12)
    assert (player.stamp("pinned")[0], player.stamp()[0]) == (12, 4)


def test_players_on_one_page_leave_each_other_alone(show, long_play):
    page = show('<meta charset="utf-8">' + long_play._repr_html_() * 2).page
    first, second = (Seen(host) for host in page.locator(".nbviz-replay").all())
    first.seek(40)
    second.seek(7)
    page.keyboard.press("ArrowRight")
    assert (first.stamp()[0], second.stamp()[0]) == (40, 8)


def test_it_fits_a_narrow_cell_follows_the_theme_and_labels_its_controls(show, training):
    player = show(training, width=340)
    player.control("Pin to compare").click()
    player.click_curve(200)
    assert player.page.evaluate("document.documentElement.scrollWidth") == 340
    unnamed = "all => all.filter(c => !(c.ariaLabel || c.type == 'button' && c.textContent))"
    assert player.node.locator("button, select, input").evaluate_all(unnamed) == []
    look = "(node, name) => getComputedStyle(node)[name]"
    assert player.node.locator("video").first.evaluate(look, "imageRendering") == "pixelated"
    assert player.control("Loop").evaluate(look, "color") == "rgb(0, 0, 0)"
    player.page.emulate_media(color_scheme="dark")
    assert player.control("Loop").evaluate(look, "color") == "rgb(255, 255, 255)"


def test_skipped_frames_say_which_step_they_show_and_the_traces_keep_every_step(show):
    player = show(nbviz.play(cycling, Stamp(50), seed=0, frame_skip=8))
    for step, shown in [(15, 8), (16, 16), (49, 48), (50, 50), (0, 0)]:
        player.seek(step)
        assert player.stamp()[0] == shown
        assert player.node.locator(".nbviz-badge").inner_text().startswith(f"step {shown} ")
    player.seek(13)
    assert player.facts()[:2] == ["1", "16"]
    player.control("Play").click()
    player.reach(step=50)
    assert player.stamp()[0] == 50


def test_the_observation_and_its_text_follow_the_cursor(show):
    class Seeing(Stamp):
        def observe(self):
            return {"eye": self.render().repeat(5, 0).repeat(5, 1), "mission": f"{self.t} {MARKUP}"}

    env = Seeing(9)
    env.observation_space = gym.spaces.Dict(
        eye=gym.spaces.Box(0, 255, (10, 50, 3), np.uint8), mission=gym.spaces.Text(99)
    )
    player = show(nbviz.play(lambda _: 2, env, seed=0, views=["observation"]))
    for step in (7, 0, 9):
        player.seek(step)
        assert player.stamp() == player.stamp(view="eye · 10×50×3") == (step, 2 * step)
        assert player.node.locator(".nbviz-words").inner_text() == f"{step} {MARKUP}"


@pytest.mark.parametrize(
    ("action", "lanes"),
    [
        (lambda t: np.array([t % 3, 40 + t]), {"action[0]": "1", "action[1]": "44"}),
        (lambda t: (t % 3, [t / 8, -1]), {"action[0]": "1", "action[1][0]": "0.5"}),
        (lambda t: {"ab"[t % 2]: t}, {"a": "4", "b": "–"}),
    ],
    ids=["multi-discrete", "tuple", "dict"],
)
def test_each_part_of_an_action_gets_a_trace(show, action, lanes):
    env = gym.wrappers.TransformAction(Stamp(6), lambda _: 0, gym.spaces.Space())
    player = show(nbviz.play(lambda observation: action(int(observation[0])), env, seed=0))
    player.seek(4)
    assert {name: player.lane(name) for name in lanes} == lanes


def test_saliency_names_the_part_of_a_dict_that_is_read_whatever_its_order(show):
    import torch

    class ReadsTime(torch.nn.Module):
        def forward(self, observation):
            return observation["time"] * torch.arange(3.0)

    one = gym.spaces.Box(0, np.inf, (1,))
    space = gym.spaces.Dict(time=one, effort=one)
    env = gym.wrappers.TransformObservation(
        Stamp(), lambda both: {"time": both[:1], "effort": both[1:]}, space
    )
    player = show(nbviz.play(ReadsTime(), env, seed=0, views="saliency"))
    rows = player.node.locator('[data-bars="saliency"] .nbviz-option').all_inner_texts()
    assert dict(row.split() for row in rows) == {"time": "100.0%", "effort": "0.0%"}


def test_each_agent_has_its_actions_and_rewards_and_the_turn_is_named(show):
    from pettingzoo.classic.tictactoe import tictactoe

    moves = iter([0, 3, 1, 8, 2])  # The first player fills a line.
    player = show(nbviz.play(lambda _: next(moves), tictactoe.env(), seed=0))

    def rows(step):
        player.seek(step)
        return [" ".join(row.split()) for row in player.node.get_by_role("row").all_inner_texts()]

    assert rows(3)[1:] == ["player_1 – 0 0", "player_2 8 0 0"]
    assert (player.facts()[0], player.lane("player_2")) == ("player_2", "8")
    assert rows(4)[1:] == ["player_1 2 1 0", "player_2 – -1 0"]
    assert (player.facts()[0], player.lane("reward/player_2")) == ("player_1", "-1")
    assert rows(5)[1:] == ["player_1 – – 1", "player_2 – – -1"]


def test_long_text_wraps_and_black_text_follows_the_theme(show):
    class Wordy(Stamp):
        def render(self):
            return "\x1b[30m" + "You are in a maze. " * 20 + "\x1b[0m\x1b[43m@"

    player = show(nbviz.play(cycling, Wordy(2, "ansi"), seed=0), width=400)
    player.page.emulate_media(color_scheme="dark")
    screen = player.node.locator(".nbviz-screen")
    assert screen.evaluate("node => node.scrollWidth == node.clientWidth")
    colors = screen.locator("span").evaluate_all("all => all.map(s => getComputedStyle(s).color)")
    assert colors == ["rgb(255, 255, 255)", "rgb(0, 0, 0)"]


@pytest.mark.parametrize(("cell", "width"), [("o  ", 340), ("🟦", 500), ("迷", 1000)])
def test_a_text_map_shrinks_to_fit_while_the_prose_under_it_wraps(show, cell, width):
    class Mapped(Stamp):
        def render(self):
            return f"\x1b[31m{cell * 24}\x1b[0m\n" * 3 + "You are in a maze. " * 20

    screen = show(nbviz.play(cycling, Mapped(2, "ansi")), width).node.locator(".nbviz-screen")
    assert screen.evaluate("node => node.scrollWidth == node.clientWidth")
    lines = "all => all.slice(0, 1).map(row => row.getClientRects().length)"
    assert screen.locator("span").evaluate_all(lines) == [1]


def test_the_names_of_agents_actions_are_in_their_table_their_traces_and_the_legend(show):
    import pettingzoo

    env = pettingzoo.make("parallel", "classic/rps", max_cycles=2)
    policy = {"player_0": lambda _: 0, "player_1": lambda _: 2}
    player = show(nbviz.play(policy, env, action_names=["rock", "paper", MARKUP]))
    assert (player.lane("player_0"), player.lane("player_1")) == ("rock", MARKUP)
    assert player.node.get_by_role("row").nth(1).inner_text().split()[:2] == ["player_0", "rock"]
    assert player.node.locator(".nbviz-traces .nbviz-key").all_inner_texts() == ["rock", MARKUP]


def test_the_cursor_runs_over_the_users_picture_and_a_click_there_moves_it(show):
    def draw(axes, episode):
        axes.plot(episode.infos["double"])
        axes.axvline(15, color="#ff0000", linewidth=8)

    player = show(nbviz.play(cycling, Blind(), seed=0, draw=draw))
    sheet = player.node.locator(".nbviz-sheet")
    pixels = np.array(Image.open(io.BytesIO(sheet.screenshot())).convert("RGB"))
    red = np.nonzero((pixels == (255, 0, 0)).all(axis=2))[1].mean() + 0.5
    player.click_across(".nbviz-sheet", red / pixels.shape[1])
    assert player.step == 15
    over_picture, over_traces = (
        cursor.bounding_box()["x"] + 1 for cursor in player.node.locator(".nbviz-cursor").all()
    )
    assert over_picture == pytest.approx(sheet.bounding_box()["x"] + red, abs=1.5)
    assert over_traces == pytest.approx(over_picture, abs=1.5)


def test_with_no_picture_the_traces_take_the_room(show):
    def height_of_a_trace(env):
        player = show(nbviz.play(cycling, env, seed=0))
        assert player.node.locator(".nbviz-screen").is_visible() == (env.render_mode is not None)
        assert "renders nothing" not in player.node.inner_text()
        return player.node.locator('[data-lane="reward"]').bounding_box()["height"]

    assert height_of_a_trace(Blind()) > 2 * height_of_a_trace(Stamp())


def words_of(node):
    return " ".join(node.inner_text().split())


def test_a_click_on_a_scenario_plays_the_agent_beside_the_baseline(show):
    player = show(nbviz.replay(weekly([0, 2])))
    view = player.control("Returns by scenario")
    assert "wins 2 loses 1 ties 1 mean return 12.5 against 6.25" in words_of(view)
    heights = [bar.bounding_box()["height"] for bar in view.locator(".nbviz-lead").all()]
    assert heights == pytest.approx([24, 12, 2, 48], abs=0.5)  # Leads of 10, -5, 0 and 20.
    player.control("week=b: agent -10, one -5 (-5)").click()
    player.reach(evaluation=1, episode=1, step=5)
    assert (player.facts("pinned")[2], player.facts()[2]) == ("-5", "-10")
    assert words_of(player.node.locator(".nbviz-pinned .nbviz-caption")).startswith(
        "one baseline week=b"
    )
    player.control("Baseline").select_option(label="idle")
    assert (player.facts("pinned")[2], player.facts()[2]) == ("0", "-10")
    assert "mean return 12.5 against 0" in words_of(view)
    player.control("Pin to compare").click()
    assert player.node.locator(".nbviz-pane").count() == 1


def test_another_evaluation_has_its_own_bars_and_says_how_to_get_a_missing_pair(show):
    player = show(nbviz.replay(weekly([0, 2, 2], baseline={MARKUP: lambda _: 1})))
    player.control(f"week=a: agent 20, {MARKUP} 10 (+10)").click()
    player.click_curve(0)
    player.reach(evaluation=0)
    assert "wins 1 loses 2 ties 1" in words_of(player.control("Returns by scenario"))
    assert player.node.locator(".nbviz-pinned .nbviz-scenario").inner_text() == "week=a"
    player.node.locator(".nbviz-absent").first.click()
    assert "at=[0]" in player.node.locator(".nbviz-note").inner_text()
    assert player.page.locator("img").count() == 0
