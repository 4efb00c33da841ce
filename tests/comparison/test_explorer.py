import pytest
from support.logs import monitor, scored

import nbviz

LABEL = "$a$ <b>q</b> $b$"


def test_the_controls_start_from_the_comparison_and_redo_it():
    runs = {"a": scored([1, 2, 6]), "b": scored([5], length=30)}
    explorer = nbviz.compare(runs, window=2, band=None, target=3).widget()
    assert explorer.comparison.table.final.tolist() == [4, 5]
    explorer._controls["smooth"].value = "none"
    assert explorer.comparison.table.final.tolist() == [6, 5]
    explorer._controls["metric"].value = "length"
    assert explorer.comparison.table.final.tolist() == [10, 30]
    assert "reached" not in explorer.comparison.table  # The target was a return.

    color = explorer.comparison.figure.axes[0].lines[1].get_color()
    explorer._groups.value = [1]
    assert [line.get_color() for line in explorer.comparison.figure.axes[0].lines] == [color]
    explorer._groups.value = []
    assert explorer._table.value == ""
    assert explorer.comparison.curves.empty


def test_a_window_goes_with_the_metric_that_it_was_meant_for():
    with nbviz.Run(show=False) as run:
        for episode in range(300):
            run.advance(1)
            run.log_episode(episode, 1)
            run.log({"rare": episode} if episode % 25 == 0 else {})
    explorer = nbviz.compare(run, window=10).widget()
    columns = ["best", "final_window"]
    explorer._controls["metric"].value = "rare"
    assert explorer.comparison.table[columns].values.tolist() == [[275, 1]]
    explorer._controls["window"].value = 100
    assert explorer.comparison.table[columns].values.tolist() == [[275, 1]]
    explorer._controls["metric"].value = "return"
    assert explorer.comparison.table[columns].values.tolist() == [[294.5, 10]]


def test_a_group_that_lacks_the_chosen_metric_is_named(tmp_path):
    with nbviz.Run(show=False) as run:
        run.log_episode(1, 1)
        run.log(loss=2)
    explorer = nbviz.compare({"a": run, "b": monitor(tmp_path / "<i>", [1])}).widget()
    explorer._controls["metric"].value = "loss"
    assert explorer.comparison.table.runs.tolist() == [1, 0]
    assert "&lt;i&gt;&#x27; has no series" in explorer._notes.value


def test_a_replay_that_fails_says_why_in_the_widget():
    agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
    run = nbviz.train(agent, total_steps=50, eval_episodes=1, show=False)
    explorer = nbviz.compare(run).widget(env=42)
    explorer._open.click()
    assert "cannot be replayed" in explorer._message.value
    assert not explorer._open.disabled


@pytest.mark.browser
def test_real_clicks_redraw_it_and_open_a_replay(lab, tmp_path):
    for seed in (0, 1):
        agent = nbviz.agents.QLearning("FrozenLake-v1", seed=seed)
        folder = tmp_path / f"q-{seed}"
        nbviz.train(agent, total_steps=3000, eval_episodes=2, directory=folder, show=False)
    monitor(tmp_path / "other", [0.25] * 4, length=700)
    groups = {LABEL: f"{tmp_path}/q-*", "other": f"{tmp_path}/other"}
    lab.open(f"import nbviz\nnbviz.compare({groups!r}).widget()")
    cell = lab.run(0)
    table, heading = cell.locator(".widget-html table"), cell.locator(".nbc-heading").first
    heading.get_by_text(f"{LABEL} (2 runs)").wait_for()
    assert LABEL in table.inner_text()

    def choose(name, label):
        cell.locator(".widget-dropdown", has_text=name).locator("select").select_option(label=label)

    choose("Metric", "length")
    table.get_by_role("cell", name="700", exact=True).first.wait_for()
    heading.get_by_text("Length").wait_for()
    choose("Smoothing", "moving median")
    heading.get_by_text("moving median").wait_for()
    choose("X axis", "time")
    cell.locator(".nbc-plot").get_by_text("time (seconds)").first.wait_for()
    cell.get_by_label("Groups").get_by_role("option").first.click()
    heading.get_by_text("other").wait_for(state="detached")
    table.get_by_text("other").wait_for(state="detached")

    runs = cell.get_by_label("Run", exact=True)
    assert runs.get_by_role("option").count() == 2  # Another tool's log has no replay.
    runs.select_option(index=1)
    cell.get_by_role("button", name="Open replay").click()
    cell.get_by_text(f"{LABEL}: q-1 · FrozenLake-v1").wait_for()
    runs.select_option(index=0)
    cell.get_by_text(f"{LABEL}: q-0 · FrozenLake-v1").wait_for()
    lab.page.wait_for_function("document.querySelector('.jp-Cell video')?.readyState >= 2")
