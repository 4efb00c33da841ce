import pytest

pytestmark = pytest.mark.browser

TRAINING = """
import pathlib, gymnasium as gym, nbviz
with nbviz.Run(name="$a$ <b>run</b> $b$") as run:
    env = run.watch(gym.make("CartPole-v1"))
    env.reset(seed=0)
    print("printed in training")
    while not pathlib.Path("{signal}").exists():
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
"""


def wait_for_changes(page, selector, changes=3):
    page.evaluate("window.seen = new Set()")
    page.wait_for_function(
        "([s, n]) => seen.add(document.querySelector(s)?.src).size > n + 1", arg=[selector, changes]
    )


def test_the_picture_moves_keeps_prints_and_survives_reopening(lab, tmp_path):
    signal = tmp_path / "enough"
    lab.open(TRAINING.format(signal=signal))
    lab.start(0)
    wait_for_changes(lab.page, ".jp-OutputArea img")
    signal.touch()
    lab.wait()
    final = lab.cell(0).locator("img").get_attribute("src")
    assert final.startswith("data:image/png")

    lab.reopen_without_kernel()
    outputs = lab.cell(0).locator(".jp-OutputArea")
    assert outputs.locator("img").get_attribute("src") == final
    assert outputs.locator("img").evaluate("image => image.naturalWidth") > 1000
    assert "printed in training" in outputs.inner_text()
    assert "$a$ <b>run</b> $b$" in outputs.inner_text()
    assert lab.server.api("kernels") == []


def test_the_stop_button_leaves_the_last_picture_and_returns_the_run(lab):
    lab.open(
        "import nbviz\n"
        "agent = nbviz.agents.QLearning('FrozenLake-v1', seed=0)\n"
        "nbviz.train(agent, total_steps=10**9)"
    )
    lab.start(0)
    wait_for_changes(lab.page, ".jp-OutputArea img", changes=1)
    lab.command("notebook:interrupt-kernel")
    lab.wait()
    outputs = lab.cell(0).locator(".jp-OutputArea")
    assert outputs.locator("img").get_attribute("src").startswith("data:image/png")
    assert "interrupted" in outputs.inner_text()
    assert "<Run:" in outputs.inner_text()


@pytest.mark.parametrize("clearing", ["pass", "out.clear_output()"])
def test_a_button_trains_into_an_output_widget_again_and_again(lab, tmp_path, clearing):
    signal = tmp_path / "enough"
    loop = TRAINING.format(signal=signal).replace('name="$a$ <b>run</b> $b$"', "output=out")
    lab.open(
        "import ipywidgets as w\n"
        "out, button = w.Output(), w.Button(description='Go')\n"
        f"def go(_):\n    {clearing}\n    exec({loop!r})\n"
        "button.on_click(go)\n"
        "w.VBox([button, out])"
    )
    cell = lab.run(0)
    for _ in range(2):
        signal.unlink(missing_ok=True)
        cell.get_by_role("button", name="Go").click()
        wait_for_changes(lab.page, "img.widget-image")
        signal.touch()
        cell.get_by_text("· done").wait_for()
        lab.page.wait_for_timeout(500)
        assert cell.locator("img.widget-image").count() == 1
