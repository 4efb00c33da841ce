import re
from pathlib import Path

import pytest

import nbviz

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Each count that is written in thousands, such as 20_000, is cut to a twentieth."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        text, names = (DOCS / page).read_text(encoding="utf-8"), {}
        for code in re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
            exec(re.sub(r"\b\d+_000\b", lambda n: str(int(n[0]) // 20), code), names)
        return names

    return run


def test_the_run_folders_examples_run(run_page):
    names = run_page("run-folder.md")
    assert names["history"].evaluations.step.max() == 1000
    assert names["run"].history.evaluations.step.tolist() == [0, 100, 200, 300, 400]
    assert names["rows"].step.tolist() == names["run"].history.episodes.step.tolist()


def test_the_checkpoint_examples_run(run_page):
    names = run_page("checkpoints.md")
    assert names["step"] == names["best"].saved[-1].step
    assert {0, 200, 1000} <= set(names["history"].evaluations.step)
    assert Path("curve.png").exists()


def test_the_vector_evaluation_example_plays_the_episodes_asked_for(run_page):
    assert len(run_page("evaluation.md")["evaluation"].episodes) == 20


def test_the_log_examples_run(run_page):
    run_page("text-and-tensorboard.md")
    assert "loss/actor_loss" in set(nbviz.load("runs/ppo-2/tensorboard").metrics.name)
    losses = nbviz.load("boards/mine").metrics.query("name == 'Losses/loss'")
    assert losses.step.tolist() == [50, 100, 150, 200]
