"""Saved pages in Chromium, with no kernel and no network."""

import itertools

import numpy as np
import pytest
from support.lab import PATIENCE
from support.stamp import MARKUP, Seen, Stamp, cycling, trained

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
    assert (player.lane("double"), player.lane("obs[1]")) == ("8", "3")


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
    for step, action in [(200, 2), (300, 0), (800, 1)]:
        player.click_across(".nbviz-area", step / 800 - 0.01)
        player.reach(evaluation=step // 100, step=21)
        assert player.node.locator(".nbviz-label").inner_text() == f"After {step} steps"
        assert player.stamp() == (21, 17 * action)


def test_a_click_on_an_evaluation_that_is_not_embedded_says_how_to_get_it(show, training):
    player = show(training)
    player.node.get_by_role("button", name="step 400:").click()
    player.reach(evaluation=3)
    assert "at=[400]" in player.node.locator(".nbviz-note").inner_text()


def test_two_evaluations_share_a_cursor_and_mark_their_first_difference(show, training):
    player = show(training)
    player.control("Pin to compare").click()
    player.node.get_by_role("button", name="step 200:").click()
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
    player.node.get_by_role("button", name="step 200:").click()
    assert player.page.evaluate("document.documentElement.scrollWidth") == 340
    unnamed = "all => all.filter(c => !(c.ariaLabel || c.tagName == 'BUTTON' && c.innerText))"
    assert player.node.locator("button, select, input").evaluate_all(unnamed) == []
    look = "(node, name) => getComputedStyle(node)[name]"
    assert player.node.locator("video").first.evaluate(look, "imageRendering") == "pixelated"
    assert player.control("Loop").evaluate(look, "color") == "rgb(0, 0, 0)"
    player.page.emulate_media(color_scheme="dark")
    assert player.control("Loop").evaluate(look, "color") == "rgb(255, 255, 255)"
