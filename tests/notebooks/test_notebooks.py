"""Runs each lesson top to bottom in a real kernel, and holds its prose to its results."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.kernel import pictures, printed

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# On Linux, getrusage would report the peak of the test process that the kernel was forked from.
REPORT = """
import json as _json, pathlib as _pathlib, sys as _sys, time as _time
_status = _pathlib.Path("/proc/self/status")
print(_json.dumps({{
    "false": [claim for claim, check in {claims!r}.items() if not eval(check)],
    "status": _status.read_text() if _status.exists() else None,
    "torch": "torch" in _sys.modules,
    "seconds": _time.process_time(),
}}))
"""

# What each notebook's prose says, and an expression that is true in its kernel if that is so.
EVALUATIONS = "run.history.evaluations.return_mean"
LAST_PATH = "{}.history._internal.played[-1].episodes[0]"
Q_PATH, SARSA_PATH = LAST_PATH.format("q_learning"), LAST_PATH.format("sarsa")
LATE_TRAINING = "{}.history.episodes.episode_return.tail(200).mean()"
KNOWN = "[grid.values > 0 for grid in values._trained.evaluations]"
FIRST_KNOWN = f"next(known for known in {KNOWN} if known.any())"
MAP = "values._trained.latest"
TABLE = "comparison.table"

CLAIMS = {
    "01-tour": {
        "drops the pole within 20 steps": "run.history.evaluations.return_max.iloc[0] <= 20",
        "keeps it up for more than 400": f"{EVALUATIONS}.iloc[-1] > 400",
    },
    "02-cliff": {
        "walks along the very edge, and takes 13 steps": (
            f"{Q_PATH}._internal.observations.ravel().tolist() == [36, *range(24, 36), 47]"
        ),
        "SARSA keeps away from the edge": (
            f"not set({SARSA_PATH}._internal.observations.flat) & set(range(26, 34))"
        ),
        "its path is longer": f"{SARSA_PATH}.terminated and len({SARSA_PATH}) > 13",
        "In training, SARSA earns more": (
            f"{LATE_TRAINING.format('sarsa')} > {LATE_TRAINING.format('q_learning')} + 10"
        ),
        "At first every action ties at 0": f"not {KNOWN}[1].any()",
        "Value appears next to the goal": f"{FIRST_KNOWN}[3, 2]",
        "spreads back to the start": f"not {FIRST_KNOWN}[0, 0] and {KNOWN}[-1][0, 0]",
    },
    "03-dqn": {
        "The pole stays up for 500 steps": "run.history.evaluations.return_max.max() == 500",
        "worth most of that 100, though not all": "60 < agent.act(states['upright']).value < 100",
        "all but fallen is worth far less": "agent.act(states['all but fallen']).value < 40",
        "the better push is toward the side that it is falling to": (
            "[agent.act(states[f'tipping {side}']).action for side in ('left', 'right')] == [0, 1]"
        ),
        "The agent reaches the flag": "drive.history.evaluations.return_max.iloc[-1] > -200",
        "Standing still in the valley is worth less than rolling fast toward the flag": (
            "driver.act([-0.5, 0]).value + 10 < driver.act([0, 0.04]).value"
        ),
        "mostly pushes the way that it is already moving": (
            f"{MAP}.actions[:12, :, 0][~{MAP}.unvisited[:12]].sum()"
            f" + {MAP}.actions[12:, :, 2][~{MAP}.unvisited[12:]].sum()"
            f" > (~{MAP}.unvisited).sum() / 2"
        ),
    },
    "04-your-own-loop": {
        "enough for the full 500": f"{EVALUATIONS}.iloc[-1] == 500",
        "The spread shrinks": "spread.mean() < run.history.metrics.value[0] / 2",
        "are both positive": "mean[2] > 0 and mean[3] > 0",
    },
    "05-stable-baselines3": {
        "The orange curve ends well above the blue one": (
            f"{EVALUATIONS}.iloc[-1] > 1.2 * run.history.episodes.episode_return.tail(20).mean()"
        ),
        "Sampling scores less": "sampled < likeliest",
        "the policy is rarely sure": (
            f"({LAST_PATH.format('run')}._internal.reasons['probabilities'] > 0.9).mean() < 0.05"
        ),
        'now says "stochastic"': (
            "'stochastic' in more.figure.axes[0].get_legend().get_texts()[1].get_text()"
        ),
    },
    "06-seeds": {
        "A ends well above B": "pair.table.final['A'] > 1.5 * pair.table.final['B']",
        "Single runs often lie outside it": (
            f"sum(not {TABLE}.final_low.iloc[0] < final(r) < {TABLE}.final_high.iloc[0]"
            " for r in runs) >= 3"
        ),
        "The intervals of the first two groups overlap": (
            f"{TABLE}.final_low.iloc[:2].max() < {TABLE}.final_high.iloc[:2].min()"
        ),
        "lies below both": f"{TABLE}.final_high.iloc[2] < {TABLE}.final_low.iloc[:2].min()",
    },
    "07-movies-and-sharing": {
        "once an evaluation": (
            "sum(1 for _ in __import__('av').open('runs/shared/learning.mp4').decode(video=0))"
            " - len(run.history.evaluations) in (0, 1)"
        ),
        "crosses the lake in 6 steps": "crossing.episodes[0].rewards.tolist() == [0] * 5 + [1]",
        "Each of the four files is under 2 MB": (
            "[0 < f.stat().st_size < 2e6 for f in Path('runs/shared').iterdir()] == [True] * 4"
        ),
        "this lesson is written under `runs/`": "[*Path().iterdir()] == [Path('runs')]",
    },
}


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@each_notebook
def test_a_lesson_is_stored_bare_with_a_question_and_something_to_try(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "?" in notebook.cells[0].source
    assert "## Try it" in prose(notebook)
    links = re.findall(r"\]\(([^):#]+)[)#]", prose(notebook))
    assert [link for link in links if not (FOLDER / link).exists()] == []


@each_notebook
def test_a_lesson_runs_in_under_1_gb_and_shows_what_it_claims(path, tmp_path):
    notebook, claims = nbformat.read(path, as_version=4), CLAIMS[path.stem]
    assert [claim for claim in claims if claim not in prose(notebook)] == []
    notebook.cells.append(nbformat.v4.new_code_cell(REPORT.format(claims=claims)))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(tmp_path)}}).execute()

    *cells, last = [cell for cell in notebook.cells if cell.cell_type == "code"]
    report = json.loads(printed(last))
    assert report["false"] == []
    assert "".join(printed(cell, "stderr") for cell in cells) == ""  # A failed subplot only warns.
    assert any(map(pictures, cells))
    assert not (report["torch"] and path.stem == "02-cliff")
    if report["status"] is None:
        pytest.skip("Peak memory is read on Linux only.")
    peak = int(re.search(r"VmHWM:\s*(\d+) kB", report["status"])[1]) * 1024
    print(f"{path.name}: {peak / 1e6:.0f} MB, {report['seconds']:.0f} s of CPU")
    assert peak < 1e9
