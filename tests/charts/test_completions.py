"""Reading a language model's completions in the browser, and what that costs a view."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.charts import ChartPage

import nbviz
from nbviz.charts import pace
from nbviz.charts.live import LiveView
from nbviz.core.internal import internal

MARKUP = "</script><img src=x onerror='window.ran=1'><!-- $a^2$ \\(b\\) &amp;"
LONG = "start " + "filler " * 200 + "needle " + "filler " * 200 + "end"


def scene_of(run):
    return internal(run).dashboard._live_scene()


@pytest.fixture(scope="module")
def view():
    """Ten steps. The prompt "again" is in every second."""
    with nbviz.Run(show=False) as run:
        for step in range(1, 11):
            chat = [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "again"},
            ]
            first = chat if step % 2 else f"once {step}"
            texts = [f"{word} {step}" for word in ("middle", "bad", "good", "same", "also")]
            if step == 4:
                call = {"role": "assistant", "tool_calls": [{"name": "add"}]}
                texts = [MARKUP, "a\u202eb\0\ud800\x1b\U000e0041", LONG, [call], ""]
            rewards = {"right": [1, 0, 2, 5, 5], "<i>tidy</i>": [None, 0, 0.5, 0, 0]}
            prompts = [first] * 3 + [f"tied {step}"] * 2
            run.log_completions(prompts, texts, rewards, advantages=[0, -1, 1, 0, 0])
    return LiveView().set(scene_of(run), final=True)


@pytest.fixture
def reader(charts, view):
    charts.show(view)
    return charts.page


def expect_completions(page, *texts):
    expect(page.locator(".nbc-completion .nbc-words")).to_have_text(list(texts))


@pytest.mark.browser
def test_a_reader_clicks_steps_chooses_and_follows(reader, charts):
    title = reader.locator(".nbc-completions .nbc-title")
    expect(title).to_have_text("Completions at step 10")
    charts.click("Reward$", 3)
    expect_completions(reader, "good 3", "middle 3", "bad 3", "same 3", "also 3")
    facts = reader.locator(".nbc-facts")
    expect(facts.nth(0).locator("div")).to_have_text(
        ["reward 2.5", "advantage +1", "right 2", "<i>tidy</i> 0.5"]
    )
    expect(facts.nth(1)).to_contain_text("<i>tidy</i> none")
    expect(reader.locator(".nbc-role")).to_have_text(["system", "user"])
    expect(reader.locator(".nbc-group:has(.nbc-alarm)")).to_contain_text("tied 3")

    reader.get_by_label("Previous step").click()
    expect(title).to_have_text("Completions at step 2")
    reader.keyboard.press("ArrowLeft")
    reader.get_by_label("Show").select_option("worst")
    expect_completions(reader, "bad 1", "also 1")
    reader.get_by_label("Show").select_option("best")
    expect_completions(reader, "same 1", "good 1")
    reader.get_by_role("button", name="Follow this prompt (5 steps)").click()
    expect_completions(reader, "good 1", "good 3", "good 5", "good 7", "good 9")
    reader.get_by_role("button", name="Step 7").click()
    expect(title).to_have_text("Completions at step 7")
    reader.get_by_label("x axis").select_option("seconds")
    charts.click("Reward$", charts.limits("Reward$", "x")[1] * 0.99)
    expect(title).to_have_text("Completions at step 10")
    expect(reader.locator(".nbc-sample")).to_be_hidden()


@pytest.mark.browser
def test_a_model_s_text_stays_text_and_folds_around_a_match(reader, charts):
    charts.click("Reward$", 4)
    words = reader.locator(".nbc-completion .nbc-words")
    expect(words.nth(1)).to_have_text(MARKUP)
    expect(words.nth(2).locator(".nbc-unseen")).to_have_text(
        ["U+202E", "U+0000", "U+D800", "U+001B", "U+E0041"]
    )
    expect(words.nth(3)).to_have_text('tool_calls: [{"name": "add"}]')
    expect(reader.locator(".nbc-aside")).to_have_text("empty")
    assert reader.evaluate("[window.ran, document.images.length]") == [None, 0]

    assert "needle" not in words.nth(0).inner_text()
    reader.get_by_role("button", name=f"{len(LONG) - 480:,} more characters").press("Enter")
    expect(words.nth(0)).to_have_text(f"{LONG}Fold")
    reader.get_by_label("Search the text").fill("NEEDLE")
    expect(reader.locator("mark")).to_have_text("needle")
    expect(reader.locator(".nbc-fold")).to_have_count(2)
    reader.get_by_label("Search the text").fill("\\(b")
    expect_completions(reader, MARKUP)


@pytest.fixture(scope="module")
def large_scene():
    with nbviz.Run(show=False) as run:
        for step in range(300):
            run.log_completions(["a"] * 2, [f'{step} "é<\n' * 800] * 2, [0, step])
    return scene_of(run)


@pytest.mark.browser
def test_a_saved_view_stays_under_5_mb_and_says_what_it_lacks(charts, large_scene):
    view = LiveView().set(large_scene, final=True)
    assert 4e6 < len(json.dumps(view.bundle()[0])) < 5e6
    charts.show(view)
    expect(charts.page.locator(".nbc-sample")).to_contain_text("of the 600 completions")
    charts.click("Reward$", 152)
    expect(charts.page.locator(".nbc-completions")).to_contain_text("has none of step 152")


def test_a_live_view_gets_completions_at_a_pace_and_then_again(large_scene, monkeypatch):
    view, sent = LiveView(), []
    for second in range(0, 1_400, 10):
        monkeypatch.setattr(pace, "monotonic", lambda second=second: second)
        sent.append("".join(view.set(large_scene).update().values()))
    assert len(sent[0]) < 700_000
    assert sum(map(len, sent[1:31])) < 300 * 20_000
    assert sum(map(len, sent[-30:])) < 300 * 5_000
    assert len(set(re.findall(r'"group \d+"', "".join(sent)))) == 300
    assert "".join(sent).count('"completions viewer"') > 1


def test_of_a_very_large_group_a_view_has_the_best_the_worst_and_some_between():
    with nbviz.Run(show=False) as run:
        run.log_completions(["a"] * 1_000, ["b"] * 1_000, range(1_000))
    group = json.loads(LiveView().set(scene_of(run)).catch_up()[0])["assets"]["group 0"]
    assert (group["size"], len(group["completions"])) == (1_000, 256)
    assert group["rewards"][:2] + group["rewards"][-1:] == [999, 995, 0]


def test_a_view_without_completions_lacks_their_script(view):
    with nbviz.Run(show=False) as run:
        run.log(reward=1)
    assert "Follow this prompt" in view.bundle()[0]["text/html"]
    assert "Follow this prompt" not in LiveView().set(scene_of(run)).bundle()[0]["text/html"]


LOOP = """
import time, nbviz.charts.pace
nbviz.charts.pace._REPEAT_AGE, nbviz.charts.pace._REPEAT_RATE = 2, 100_000
with nbviz.Run() as run:
    for step in range(1, 21):
        run.log_completions(["ask"] * 2, [f"$x^{step}$", "no"], [1, 0])
        run.refresh()
    while True:
        run.refresh()
        time.sleep(0.5)
"""


@pytest.mark.browser
def test_a_click_opens_a_step_in_a_busy_cell_and_after_a_reload(lab):
    def read(step):
        expect(slider).to_have_attribute("max", "19")
        charts.click("Reward$", step)
        expect_completions(lab.page, f"$x^{step}$", "no")

    charts, slider = ChartPage(lab.page), lab.page.get_by_label("Step of the completions")
    lab.open(LOOP)
    lab.start(0)
    read(5)
    lab.page.keyboard.press("ArrowRight")
    expect_completions(lab.page, "$x^6$", "no")
    lab.page.get_by_label("Next step").press("Enter")
    expect_completions(lab.page, "$x^7$", "no")
    lab.reload()
    read(9)
