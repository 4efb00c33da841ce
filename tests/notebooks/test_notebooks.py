"""Runs each lesson top to bottom in a real kernel, and holds its prose to its results."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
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
TRAINING = "run.history.episodes.episode_return"
LAST_PATH = "{}.history._internal.played[-1].episodes[0]"
Q_PATH, SARSA_PATH = LAST_PATH.format("q_learning"), LAST_PATH.format("sarsa")
LATE_TRAINING = "{}.history.episodes.episode_return.tail(200).mean()"
KNOWN = "[grid.values > 0 for grid in values._trained.evaluations]"
FIRST_KNOWN = f"next(known for known in {KNOWN} if known.any())"
MAP = "values._trained.latest"
TABLE = "comparison.table"
KINDS = "nbviz.diagnose({}).findings.kind.tolist()"
MEANS = "{}.history.evaluations.return_mean"
OF_LAYER_1 = "third.history.metrics.set_index('name').value['model/{}/1']"
ON_SET = "run.history.evaluation_sets['{}']"
SEEN, UNSEEN = (
    f"{ON_SET.format(name)}.evaluations.return_mean" for name in ("train", "validation")
)
RULE = "validation.baselines['rule']"
# Lesson 9's scores again, with no env and no evaluator. The agent is then the best checkpoint.
PLAIN_LOOP = """
def plain_loop(policy, days):
    total = 0
    for day in days:
        rows = table[table.day == day].to_dict("records")
        for now, then in zip(rows, rows[1:]):
            seen = [now["hour"] / 12 - 1, (now["price"] - 10) / 2, *map(now.get, WEATHER)]
            total += policy(np.float32(seen)) * (then["price"] - now["price"])
    return total / len(days)

def greedy(seen):
    return agent.act(seen).action

chosen = run.history.evaluation_sets["validation"].evaluations.return_mean.idxmax()
for name, row, score in [("latest", -1, "last agent"), ("best", chosen, "best agent")]:
    save.restore(agent, "runs/battery", name=name)
    for which, listed in [("train", range(4)), ("validation", range(20, 40))]:
        history = run.history.evaluation_sets[which]
        assert np.isclose(history.evaluations.return_mean.iloc[row], plain_loop(greedy, listed))
        assert np.isclose(history.baselines["rule"], plain_loop(rule, listed))
    assert np.isclose(scores[score], plain_loop(greedy, range(40, 60)))
assert np.isclose(scores["rule"], plain_loop(rule, range(40, 60)))
"""

CLAIMS = {
    "01-tour": {
        "drops the pole within 20 steps": "run.history.evaluations.return_max.iloc[0] <= 20",
        "keeps it up for more than 400": f"{EVALUATIONS}.iloc[-1] > 400",
    },
    "02-cliff": {
        "walks along the very edge, and takes 13 steps": (
            f"{Q_PATH}.observations.ravel().tolist() == [36, *range(24, 36), 47]"
        ),
        "SARSA keeps away from the edge": (
            f"not set({SARSA_PATH}.observations.flat) & set(range(26, 34))"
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
            "[agent.act(state).action for state in [*states.values()][1:]] == [0, 1, 1]"
        ),
        "none is worth more than −1": (
            "max(grid.values.max() for grid in values._trained.evaluations) <= -1"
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
        "Untrained, the model drops the pole at once": f"{EVALUATIONS}.iloc[0] < 15",
        "Both curves then rise": (
            f"{EVALUATIONS}.iloc[-1] > 200"
            f" and {TRAINING}.tail(20).mean() > 3 * {TRAINING}[:20].mean()"
        ),
        "The orange curve ends well above the blue one": (
            f"{EVALUATIONS}.iloc[-1] > 1.2 * {TRAINING}.tail(20).mean()"
        ),
        "Sampling scores less": "sampled < likeliest",
        "the policy is rarely sure": (
            f"({LAST_PATH.format('run')}.probabilities > 0.9).mean() < 0.05"
        ),
        'now says "stochastic"': (
            "more.history.evaluations.step.is_unique"
            " and 'stochastic' in more.figure.axes[0].get_legend().get_texts()[1].get_text()"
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
        "With either learning rate, the far-sighted agent ends higher": (
            "(settings.table.final[0.99] > settings.table.final[0.5]).tolist() == [True] * 2"
        ),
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
    "08-why-doesnt-it-learn": {
        "The return never leaves 0": f"not {MEANS.format('first')}.any()",
        "One fault often gives several findings": f"len({KINDS.format('first')}) > 1",
        "The most basic comes first": f"{KINDS.format('first')}[0] == 'no_reward'",
        "It learns a little, and stays under 100": f"20 < {MEANS.format('second')}.max() < 100",
        "the observations of its episodes do": f"{KINDS.format('second')} == ['observation_scale']",
        "The return stays under 100 again": f"{MEANS.format('third')}.max() < 100",
        "the first updates are larger than the weights": (
            f"{OF_LAYER_1.format('update_ratio')}.iloc[0] > 1"
        ),
        "more than 8 in 10 end up dormant": f"{OF_LAYER_1.format('dormant')}.iloc[-1] > 0.8",
    },
    "09-does-it-generalise": {
        "about twice as much as the rule": (
            f"1.8 < {SEEN}.iloc[-1] / run.history.baselines['rule'] < 2.4"
        ),
        "it peaks early": f"{UNSEEN}.idxmax() <= 4 and {UNSEEN}.max() > {RULE} + 1.5",
        "falls back to the rule's level": f"abs({UNSEEN}.iloc[-1] - {RULE}) < 0.7",
        "looks for this pattern too": "'overfitting' in set(nbviz.diagnose(run).findings.kind)",
        "wins some days and loses others": (
            "5 < (validation.evaluation_episodes.episode_return.tail(20)"
            " > [plain_loop(rule, [day]) for day in range(20, 40)]).sum() < 15"
        ),
        "kept the weights that did best on the validation days": (
            f"np.isclose(plain_loop(greedy, range(20, 40)), {UNSEEN}.max())"
        ),
        "with the best training score of all": f"{SEEN}.iloc[-1] > 0.99 * {SEEN}.max()",
        "loses to the rule": "scores['last agent'] < scores['rule']",
        "beats the rule, but by less": (
            f"0 < scores['best agent'] - scores['rule'] < {UNSEEN}.max() - {RULE}"
        ),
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


def peak_bytes(status):
    """Of a process's status file. One that has ended has no such line."""
    return sum(int(size) * 1024 for size in re.findall(r"VmHWM:\s*(\d+) kB", status))


def workers_peak(kernel, folder):
    """The peaks so far of the processes that work for a kernel now. A job is not its child."""
    total = 0
    for child in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            # Until its exec, a child reports the kernel's memory.
            if child.cwd() == str(folder) and child.cmdline() != kernel.cmdline():
                total += peak_bytes(Path(f"/proc/{child.pid}/status").read_text())
    return total


def execute(notebook, claims, folder):
    """Run it, and return the kernel's report. A worker ends with its env, so it is polled."""
    notebook.cells.append(nbformat.v4.new_code_cell(REPORT.format(claims=claims)))
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}})
    peaks, done = [0], threading.Event()

    def poll():
        kernel = psutil.Process(client.km.provisioner.pid)
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.1):
                peaks.append(workers_peak(kernel, folder))

    client.on_notebook_start = lambda **_: threading.Thread(target=poll).start()
    try:
        client.execute()
    finally:
        done.set()
    return json.loads(printed(notebook.cells.pop())) | {"workers": max(peaks)}


@each_notebook
def test_a_lesson_runs_in_under_1_gb_and_shows_what_it_claims(path, tmp_path):
    notebook, claims = nbformat.read(path, as_version=4), CLAIMS[path.stem]
    assert [claim for claim in claims if claim not in prose(notebook)] == []
    if path.stem == "09-does-it-generalise":
        notebook.cells.append(nbformat.v4.new_code_cell(PLAIN_LOOP))
    report = execute(notebook, claims, tmp_path)

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert report["false"] == []
    assert "".join(printed(cell, "stderr") for cell in cells) == ""  # A failed subplot only warns.
    assert any(map(pictures, cells))
    assert not (report["torch"] and path.stem == "02-cliff")
    if report["status"] is None:
        pytest.skip("Peak memory is read on Linux only.")
    kernel, workers = peak_bytes(report["status"]), report["workers"]
    print(f"{path.name}: {kernel / 1e6:.0f} + {workers / 1e6:.0f} MB, {report['seconds']:.0f} s")
    assert kernel + workers < 1e9
    assert workers or path.stem not in ("01-tour", "06-seeds")  # So the poll sees their workers.


def test_the_answers_of_lesson_8_mend_its_trainings(tmp_path):
    notebook = nbformat.read(FOLDER / "08-why-doesnt-it-learn.ipynb", as_version=4)
    answers = re.findall(r"Change `(.+?)` to `(.+?)`", prose(notebook))
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for wrong, right in answers:
        [cell] = [cell for cell in notebook.cells if wrong in cell.source]
        cell.source = cell.source.replace(wrong, right)
    claims = {
        "the goal": f"{MEANS.format('first')}.iloc[-1] == 0.5",
        **{name: f"{MEANS.format(name)}.iloc[-1] > 300" for name in ("second", "third")},
        **{f"no finding in {name}": f"not {KINDS.format(name)}" for name in ("first", "second")},
        "a healthy update": f"{OF_LAYER_1.format('update_ratio')}.median() < 0.02",
    }
    assert execute(notebook, claims, tmp_path)["false"] == []
