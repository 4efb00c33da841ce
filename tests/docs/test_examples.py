"""The manual's examples, run from the top of their page in a real kernel."""

import re
from pathlib import Path

import pytest
from support.kernel import execute, pictures, printed

ROOT = Path(__file__).parents[2]
SHORT_EPISODES = "import gymnasium as _; _.registry['CartPole-v1'].max_episode_steps = 25"


def run_page(page, folder, check):
    """Each count that is written in thousands, such as 50_000, is cut to a twentieth."""
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    short = [re.sub(r"\b\d+_000\b", lambda n: str(int(n[0]) // 20), code) for code in examples]
    checked = [part for code in short for part in (code, check)]
    cells = execute(SHORT_EPISODES, *checked, folder=folder).cells[1:]
    assert [printed(cell, "stderr") for cell in cells] == [""] * len(cells)
    return cells[::2], [printed(cell).strip() for cell in cells[1::2]]


def test_the_stable_baselines3_and_single_file_examples_run(tmp_path):
    check = "print(len(run.history.evaluations), *sorted(set(run.history.metrics.name)))"
    cells, found = run_page("docs/stable-baselines3.md", tmp_path, check)
    assert all(pictures(cell) for cell in cells)
    assert "train/value_loss" in found[0].split()
    assert "train/value_loss" in found[1].split()
    assert found[2:] == ["11 epsilon loss", "11 actor_loss critic_loss", "0 loss val_loss"]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/training.md", "docs/evaluation.md", "docs/plots.md"]
)
def test_the_examples_of_a_page_run_and_show_a_dashboard(page, tmp_path):
    cells, steps = run_page(page, tmp_path, "print(run.step)")
    assert pictures(cells[0])
    assert min(map(int, steps)) > 0
