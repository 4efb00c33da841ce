"""``nbviz.show``, in a real kernel."""

import json
import re

import pytest
from support.kernel import execute, pictures, printed

import nbviz

CELLS = {
    "train": """
import pathlib, nbviz, numpy as np
from nbviz import plot
agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
run = nbviz.train(agent, total_steps=300, eval_episodes=1, directory="run", show=False)
""",
    "run": "nbviz.show(run)",
    "folder": "nbviz.show('run')",
    "chosen": "nbviz.show(run.history, callbacks=[plot.Lengths()])",
    "log": """
rows = "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward,train/loss\\n"
pathlib.Path("progress.csv").write_text(rows + "10,1,2,3\\n20,4,5,6\\n")
nbviz.show("progress.csv")
""",
    "epochs": """
pathlib.Path("keras.csv").write_text("epoch,loss,val_loss\\n0,3,4\\n1,2,3\\n2,1,3\\n")
nbviz.show("keras.csv")
""",
    "monitor": """
rows = '#{"t_start": 0}\\nr,l,t,is_success\\n-5,5,1,False\\n-2,2,2,True\\n'
pathlib.Path("0.monitor.csv").write_text(rows)
nbviz.show("0.monitor.csv")
""",
    "large": """
with nbviz.Run() as large:
    rng, steps = np.random.default_rng(0), np.arange(20_000) * 10**4
    large.log({f"{k}{n}": rng.random(20_000) for k in ("loss", "m") for n in range(6)}, step=steps)
    for step in range(16):
        for name in "abc":
            large.log_image(name, rng.integers(256, size=(200, 200, 3), dtype=np.uint8), step=step)
""",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    executed = execute(*CELLS.values(), folder=tmp_path_factory.mktemp("cells"))
    return dict(zip(CELLS, executed.cells, strict=True))


def charts_in(cell):
    [markup] = [out.data["text/html"] for out in cell.outputs if "image/png" in out.get("data", {})]
    news = json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', markup)[1])
    assert (len(pictures(cell)), printed(cell, "stderr")) == (1, "")
    return {panel["charts"][0]["title"]: panel["charts"][0] for panel in news["state"]["panels"]}


def test_a_run_and_its_folder_show_the_same_curves(cells):
    of_run, of_folder = (charts_in(cells[name])["Return"] for name in ("run", "folder"))
    assert [mark.get("y") for mark in of_run["marks"]] == [m.get("y") for m in of_folder["marks"]]
    assert [mark["kind"] for mark in of_run["marks"]].count("series") == 2
    assert "kept episode" in [mark["label"] for mark in of_run["marks"]]
    assert re.search(
        r"300 steps · return .* · finished", cells["folder"].outputs[0].data["text/plain"]
    )


def test_plots_can_be_chosen(cells):
    assert list(charts_in(cells["chosen"])) == ["Length"]


def test_another_tools_returns_fill_the_return_panel_and_no_other(cells):
    found = charts_in(cells["log"])
    assert list(found) == ["Return", "Loss"]
    assert [key[0] for key in found["Return"]["legend"]] == [
        "rollout/ep_rew_mean",
        "eval/mean_reward",
    ]
    assert list(charts_in(cells["monitor"])) == ["Return", "Success rate"]


def test_an_axis_is_labelled_as_what_the_log_counts(cells):
    assert charts_in(cells["epochs"])["Loss"]["x_label"] == "epochs"


def test_a_saved_dashboard_stays_under_5_mb(cells):
    assert len(charts_in(cells["large"])) == 7
    assert 4e6 < len(json.dumps(cells["large"].outputs)) < 5e6


def test_it_says_what_it_takes():
    with pytest.raises(TypeError, match=r"nbviz\.compare"):
        nbviz.show(["a", "b"])
    with pytest.raises(TypeError, match="DryRun needs a run"):
        nbviz.show(nbviz.History(), callbacks=[nbviz.limit.DryRun()])
