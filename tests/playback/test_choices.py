"""Which episode each side of the player shows, in Chromium: in a saved page and in the widget."""

from pathlib import Path

import numpy as np
import pytest
from support.lab import PATIENCE
from support.stamp import Seen
from support.wins import WINS, wins

import nbviz

pytestmark = pytest.mark.browser

SIDES = """player => [...player.querySelectorAll(".nbviz-caption")].map(caption => {
    const words = /After (\\d+) .*return (\\d) · seed (\\d)/;
    const [, step, total, seed] = words.exec(caption.textContent);
    return [step / 100, Number(seed), Number(total)];
})"""


def sides(player):
    """The evaluation and the seed of each side, the pinned one first."""
    shown = player.node.evaluate(SIDES)
    assert all(WINS[row][seed] == total for row, seed, total in shown)
    return [(row, seed) for row, seed, _ in shown]


def verdict(player):
    return " ".join(player.node.locator(".nbviz-verdict").inner_text().split())


def click(player, label):
    player.control(label).click()


@pytest.fixture(scope="module")
def run():
    return wins()


@pytest.fixture(scope="module")
def show(browser, run, tmp_path_factory):
    """Opens the saved page of ``replay(run, **options)``."""
    context = browser.new_context(offline=True, viewport={"width": 1000, "height": 1100})
    context.set_default_timeout(PATIENCE)
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    folder = tmp_path_factory.mktemp("choices")

    def visit(source=run, **options):
        tab.goto(nbviz.replay(source, max_seconds=600, **options).save(folder / "x.html").as_uri())
        return Seen(tab)

    yield visit
    context.close()
    assert faults == []


def test_a_pinned_failure_stays_and_the_best_shows_a_win_until_the_same_start_is_asked_for(show):
    player = show()
    click(player, "largest drop")
    click(player, "Pin to compare")
    click(player, "best, last")
    assert sides(player) == [(3, 4), (5, 1)]
    assert verdict(player).startswith(
        "Their seeds differ: 4 and 1. After 500 steps, seed 4 returned 0"
    )
    click(player, "Open seed 4")
    assert sides(player) == [(3, 4), (5, 4)]
    assert verdict(player).startswith("Both start from seed 4.")


def test_a_side_that_lacks_the_pinned_seed_says_so_and_offers_a_seed_that_both_have(show):
    player = show()
    click(player, "largest drop")
    click(player, "Pin to compare")
    player.click_curve(400)
    assert sides(player) == [(3, 4), (4, 1)]
    assert "seed 4 returned 1, but this page lacks that episode" in verdict(player)
    click(player, "Pin seed 1 instead")
    assert sides(player) == [(3, 1), (4, 1)]


def test_the_largest_drop_opens_the_episode_that_fell_whatever_is_pinned(show):
    player = show()
    player.click_curve(200)
    click(player, "Pin to compare")
    click(player, "largest drop")
    assert sides(player) == [(2, 4), (3, 4)]
    assert verdict(player) == "Both start from seed 4. First differing action: step 0"
    click(player, "Pin to compare")
    click(player, "first")
    click(player, "Pin to compare")
    click(player, "largest drop")
    assert sides(player) == [(0, 1), (3, 4)]


def test_a_pair_that_ranks_otherwise_than_the_curve_says_so(show, run):
    player = show(episodes=run.history.evaluation_episodes)
    player.click_curve(400)
    player.control("Episode").select_option("4")
    click(player, "Pin to compare")
    click(player, "best, last")
    assert sides(player) == [(4, 4), (5, 4)]
    assert "goes against the curve, whose means are 0.6 and 0.8" in verdict(player)


def opened_in_turn(player):
    """What the keys open, from the first evaluation on."""
    click(player, "first")
    seen = [sides(player)[-1]]
    for _ in WINS[1:]:
        player.page.keyboard.press("ArrowDown")
        seen.append(sides(player)[-1])
    return dict(seen)


@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ({}, {0: 1, 1: 1, 2: 4, 3: 4, 4: 1, 5: 1}),
        ({"episodes": "worst"}, {0: 0, 1: 1, 2: 2, 3: 2, 4: 0, 5: 4}),
        ({"episodes": "best"}, {0: 0, 1: 0, 2: 0, 3: 0, 4: 1, 5: 0}),
        ({"episodes": "worst", "at": [100, 500]}, {1: 1, 5: 4}),
        ({"episodes": range(30)}, dict.fromkeys(range(6), 0)),
        ({"episodes": [9, 7, 28]}, {1: 4, 5: 3}),
        ({"episodes": 13}, {2: 3}),
    ],
    ids=["default", "worst", "best", "worst at", "all", "rows", "a number"],
)
def test_each_selection_opens_its_episodes_and_no_move_changes_the_pinned_one(show, options, seeds):
    player = show(**options)
    assert opened_in_turn(player) == seeds
    click(player, "first")
    click(player, "Pin to compare")
    [pinned] = sides(player)
    # Any landmark, any episode of the menu, or an arrow key.
    move = """(player, [kind, place]) => {
        const any = (all) => all[place % all.length];
        const menu = player.querySelector("select");
        const key = any(["ArrowUp", "ArrowDown"]);
        if (kind == 0) any(player.querySelectorAll(".nbviz-landmarks button")).click();
        else if (kind == 1) player.dispatchEvent(new KeyboardEvent("keydown", {key}));
        else {
            menu.value = any([...menu.options].filter((option) => !option.disabled)).value;
            menu.dispatchEvent(new Event("change"));
        }
        return player.querySelector(".nbviz-verdict").textContent;
    }"""
    for choice in np.random.default_rng(0).integers(0, [3, 60], (15, 2)).tolist():
        words = player.node.evaluate(move, choice)
        first, *other = sides(player)
        assert first == pinned
        assert ("seeds differ" in words) == any(seed != pinned[1] for _, seed in other)
        if options.get("episodes") in ("worst", "best"):
            assert all(seeds[row] == seed for row, seed in other)


def test_an_evaluation_set_has_landmarks_of_its_own(show):
    run = wins(sets={"main": WINS[::-1], "other": WINS})
    player = show(run.history.evaluation_sets["other"])
    click(player, "largest drop")
    assert sides(player) == [(3, 4)]


def test_a_pinned_baseline_stays_until_another_scenario_is_picked(show):
    player = show(wins(baseline={"idle": lambda _: 0}))
    theirs = player.node.locator(".nbviz-pinned .nbviz-seed")
    player.node.locator(".nbviz-match").nth(3).click()
    player.click_curve(100)
    player.reach(evaluation=1, episode=1)
    assert theirs.text_content() == " · seed 3"
    assert "seed 3 returned 0, but this page lacks that episode" in verdict(player)
    click(player, "best, last")
    player.reach(evaluation=5, episode=3)
    player.control("Episode").select_option("4")
    assert theirs.text_content() == " · seed 4"


def test_setting_a_widgets_evaluation_sets_its_episode_with_no_view(run):
    def opened(widget):
        for row in range(len(WINS)):
            widget.evaluation = row
            yield widget.episode

    assert list(opened(nbviz.replay(run, episodes="worst", at=500).widget())) == [0, 1, 2, 2, 0, 4]
    widget = nbviz.replay(run).widget()
    assert list(opened(widget)) == [1, 1, 4, 4, 1, 1]
    widget.episode = 3
    assert list(opened(widget)) == [3, 3, 3, 4, 3, 3]
    with widget.hold_trait_notifications():
        widget.evaluation, widget.episode = 3, 0
    assert (widget.evaluation, widget.episode) == (3, 0)


def test_the_widget_chooses_as_the_page_does_and_plays_what_it_holds_with_no_kernel(lab):
    lab.open(
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "import ipywidgets as w, nbviz\n"
        "from support.wins import wins\n"
        "run = wins()\n"
        "player = nbviz.replay(run, episodes='worst', at=500).widget()\n"
        "boxes = w.IntText(description='kernel'), w.IntText(description='browser')\n"
        "w.link((player, 'evaluation'), (boxes[0], 'value'))\n"
        "w.jslink((player, 'evaluation'), (boxes[1], 'value'))\n"
        "w.VBox([*boxes, player])",
        "nbviz.replay(run).widget()",
    )
    cell = lab.run(0)
    worst = Seen(cell)

    def enter(name, evaluation):
        cell.get_by_label(name, exact=True).fill(str(evaluation))
        cell.get_by_label(name, exact=True).press("Enter")

    enter("kernel", 2)
    worst.reach(evaluation=2, episode=2)
    enter("browser", 1)
    worst.reach(evaluation=1, episode=1)

    player = Seen(lab.run(1))
    click(player, "largest drop")
    click(player, "Pin to compare")
    player.click_curve(400)
    player.reach(evaluation=4, episode=4)  # The kernel renders what a page would lack.
    click(player, "best, last")
    player.reach(evaluation=5)
    assert sides(player) == [(3, 4), (5, 1)]

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    player.click_curve(100)
    player.reach(evaluation=1)
    assert sides(player) == [(3, 4), (1, 1)]
    assert "shut down or restarted" in verdict(player)
    worst.click_curve(200)
    worst.reach(evaluation=2, episode=2)
    worst.click_curve(400)
    worst.reach(evaluation=5, episode=4)
    assert "shut down or restarted" in worst.node.locator(".nbviz-note").inner_text()
