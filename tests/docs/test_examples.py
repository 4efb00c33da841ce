"""The manual's examples, run from the top of their page."""

import os
import re
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image
from stable_baselines3.common.monitor import Monitor
from support.envs import Countdown, drive
from support.figures import titles
from support.kernel import execute, pictures, printed

import nbviz
from nbviz.envs import registry
from nbviz.readers.registry import READERS

ROOT = Path(__file__).parents[2]
SHORT_EPISODES = "import gymnasium as _; _.registry['CartPole-v1'].max_episode_steps = 25"
TESTED = set()


def runs(*pages):
    """Gives the test each of the pages, as its argument ``manual``."""
    TESTED.update(ROOT / page for page in pages)
    return pytest.mark.parametrize("manual", pages)


def examples(page, *, short=True):
    """If ``short``, each count that is written in thousands, such as 50_000, is divided by 20."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(r"^```(?:python3?|py)\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    if short:
        return [re.sub(r"\b\d+_000\b", lambda n: str(int(n[0]) // 20), code) for code in found]
    return found


def in_a_kernel(page, check):
    """The examples' cells, and what ``check`` printed after each."""
    checked = [part for code in examples(page) for part in (code, check)]
    cells = execute(SHORT_EPISODES, *checked).cells[1:]
    assert [printed(cell, "stderr") for cell in cells] == [""] * len(cells)
    return cells[::2], [printed(cell).strip() for cell in cells[1::2]]


def as_a_script(page, *, short=True):
    """The names that the examples defined. This saves the seconds that a kernel takes to start."""
    names = {}
    for code in examples(page, short=short):
        exec(code, names)
    return names


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_no_page_with_examples_is_left_out():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    assert {page for page in pages if examples(page)} == TESTED


@runs("README.md", "docs/jobs.md")
def test_the_launched_examples_finish_and_each_leaves_its_picture(manual):
    check = "job.wait(), sweep.wait()\nprint(job.status, *sweep.table.status.unique())"
    *cells, last = execute(SHORT_EPISODES, *examples(manual), check, timeout=600).cells[1:]
    assert printed(last) == "finished finished\n"
    assert [printed(cell, "stderr") for cell in cells] == [""] * len(cells)
    shown = [cell for cell in cells if re.search(r"\.(train|launch|attach|sweep)\(", cell.source)]
    assert [len(pictures(cell)) for cell in shown] == [1, 1, 1]


@runs("docs/training.md", "docs/plots.md")
def test_the_examples_of_a_page_run_and_show_a_dashboard(manual):
    cells, steps = in_a_kernel(manual, "print(run.step)")
    assert pictures(cells[0])
    assert min(map(int, steps)) > 0


@runs("docs/own-problem.md")
def test_the_own_problem_example_scores_its_heuristic_on_the_held_out_weeks(manual):
    names = as_a_script(manual)
    sold = names["DEMAND"][4:].clip(max=2)
    assert names["test"].baselines == {"always two": (3 * sold - 2).sum(axis=1).mean()}


@runs("docs/evaluation.md")
def test_the_evaluation_examples_show_a_dashboard_and_play_every_episode(manual):
    check = "print(run.step, len(evaluation.episodes) if 'evaluation' in dir() else None)"
    cells, found = in_a_kernel(manual, check)
    assert pictures(cells[0])
    assert found == ["100 None", "100 20"]


LOGGED = "print(len(run.history.evaluations), *sorted(set(run.history.metrics.name)))"


@runs("docs/stable-baselines3.md")
def test_stable_baselines3_reports_its_losses(manual):
    cells, found = in_a_kernel(manual, LOGGED)
    assert all(pictures(cell) for cell in cells)
    assert ["train/value_loss" in line.split() for line in found] == [True, True]


@runs("docs/single-file-scripts.md")
def test_single_file_scripts_are_evaluated_and_logged(manual):
    cells, found = in_a_kernel(manual, LOGGED)
    assert all(pictures(cell) for cell in cells)
    assert found == ["11 epsilon loss", "11 actor_loss critic_loss", "0 loss val_loss"]


@runs("docs/libraries.md")
def test_each_librarys_example_shows_its_results(manual):
    of_each = ["writer.run", "run", "run", "logger.run", "run"]
    report = "h = {}.history; print(len(h.episodes) > 0, *sorted({{*h.metrics.name, *h.config}}))"
    checks = [*map(report.format, of_each), ""]
    installed = [code for code in examples(manual) if not re.search("brax|LambdaCallback", code)]
    pairs = zip(installed, checks, strict=True)
    cells = execute(SHORT_EPISODES, *(part for pair in pairs for part in pair)).cells[1:]
    script, torchrl, pettingzoo, lightning, compiled, plain = cells[::2]
    assert all(map(pictures, (script, torchrl, pettingzoo, lightning, compiled)))
    for cell in (torchrl, pettingzoo, plain):
        assert "<video" in cell.outputs[-1].data["text/html"]
    assert [printed(cell, "stderr") for cell in (script, pettingzoo, compiled, plain)] == [""] * 4
    assert "UserWarning" not in printed(torchrl, "stderr")  # It has a FutureWarning of its own.
    each_agent = (f"{phase}/return/player_{n}" for phase in ("episode", "eval") for n in (1, 2))
    assert [printed(cell).strip() for cell in cells[1:-1:2]] == [
        "True charts/episodic_length charts/episodic_return env_id seed",
        "True loss",
        " ".join(["True", *each_agent]),
        "False epoch learning_rate train_loss val_loss",
        "True loss",
    ]


@runs("docs/experiments.md")
def test_an_experiment_keeps_its_settings_and_each_episodes_success(manual):
    with pytest.warns(UserWarning, match=r"other settings: gamma was 0.98 and is 0.9\. "):
        names = as_a_script(manual)
    config, episodes = nbviz.load("runs/lake").config, names["episodes"]
    assert (config["study"], config["gamma"]) == ("slippery ice", 0.9)
    assert config["api_key"] == "(left out: may hold a secret)"
    assert episodes.is_success.tolist() == episodes.episode_return.tolist()
    assert set(episodes.row) <= {0, 1, 2, 3}
    assert len(nbviz.replay(names["run"], episodes=names["failures"][:1]).episodes) == 1


@runs("docs/replay.md")
def test_the_replay_examples_show_players(manual):
    cells, _ = in_a_kernel(manual, "")
    shown = [cell.outputs[-1].data for cell in cells]
    first, _, pair, branches, starts, drawn, saliency, failures, widget = shown
    assert "an episode and 4 branches" in branches["text/plain"]
    assert "3 episodes" in starts["text/plain"]
    assert "nbviz-replay" in first["text/html"]
    assert "Always down" in pair["text/html"]
    assert 'alt="Drawing"' in drawn["text/html"]
    assert '"method":"input gradient' in saliency["text/html"]
    assert "return 0," in failures["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in widget


@runs("docs/training-episodes.md")
def test_the_kept_episodes_of_the_example_play(manual):
    assert len(nbviz.replay(as_a_script(manual)["run"], training=True).episodes) > 5


@runs("docs/language-models.md")
def test_the_language_model_example_keeps_every_completion(manual):
    from support import trainers

    trainers.model().save_pretrained("tiny")
    trainers.tokenizer().save_pretrained("tiny")
    names = {}
    for code in examples(manual):
        code = re.sub(r'model = ".+"', 'model = "tiny"', code)
        exec(code.replace('"max_steps": 14', '"max_steps": 2'), names)
    completions = nbviz.load("sums").completions
    assert completions.step.tolist() == [1] * 8 + [2] * 8
    assert {"reward/correct", "reward/brief"} <= set(completions)
    assert len(names["run"].history.completions) == 12


@runs("docs/run-folder.md")
def test_the_run_folders_examples_run(manual):
    names = as_a_script(manual)
    assert names["history"].evaluations.step.max() == 1000
    assert names["run"].history.evaluations.step.tolist() == [0, 100, 200, 300, 400]


@runs("docs/folder-format.md")
def test_pandas_alone_reads_a_rewound_run(manual):
    for resume, lengths in [(False, [2, 2, 2]), (2, [3, 3])]:
        with nbviz.Run(directory="runs/mine", resume=resume, show=False) as run:
            drive(run.watch(Countdown(lengths)), 6)
    assert as_a_script(manual)["rows"].step.tolist() == [2, 5, 8]
    assert run.history.episodes.step.tolist() == [2, 5, 8]


@runs("docs/checkpoints.md")
def test_the_checkpoint_examples_run(manual):
    names = as_a_script(manual)
    assert names["step"] == names["best"].saved[-1].step
    assert {0, 200, 1000} <= set(names["history"].evaluations.step)
    assert Path("curve.png").exists()


@runs("docs/text-and-tensorboard.md")
def test_the_log_examples_run(manual):
    as_a_script(manual)
    assert "loss/actor_loss" in set(nbviz.load("runs/ppo-2/tensorboard").metrics.name)
    losses = nbviz.load("boards/mine").metrics.query("name == 'Losses/loss'")
    assert losses.step.tolist() == [50, 100, 150, 200]


@pytest.mark.filterwarnings("error::UserWarning")
@runs("docs/agents.md", "docs/teaching.md")
def test_the_examples_run_and_their_agent_finds_the_way_up(manual):
    assert as_a_script(manual, short=False)["run"].history.evaluations.return_mean.iloc[-1] == -13


@runs("docs/diagnosis.md")
def test_the_diagnosis_finds_no_reward_and_the_model_is_watched(manual):
    names = as_a_script(manual)
    assert names["diagnosis"].findings.kind[0] == "no_reward"
    assert len(list(Path("runs/media/media").glob("*.png"))) == 40
    assert "model/dormant/actor.0" in set(names["run"].history.metrics.name)


@runs("docs/compare.md")
def test_the_comparison_has_two_groups_of_three(manual):
    assert as_a_script(manual)["comparison"].table.runs.tolist() == [3, 3]


@runs("docs/movies.md")
def test_both_movies_are_written(manual):
    as_a_script(manual)
    assert Path("training.mp4").read_bytes()[4:8] == b"ftyp"
    with Image.open("play.gif") as gif:
        assert gif.n_frames > 1


@runs("docs/logs.md")
def test_a_monitor_log_is_loaded(manual):
    Path("sb3_logs/ppo-0").mkdir(parents=True)
    with Monitor(Countdown([3, 2]), "sb3_logs/ppo-0") as env:
        drive(env, 5)
    assert as_a_script(manual)["history"].episodes.episode_return.tolist() == [6, 3]


@runs("docs/follow.md")
def test_finished_runs_are_followed_and_a_tune_experiment_is_compared(manual, tmp_path):
    with nbviz.Run(directory="runs/a-0", show=False) as run:
        drive(run.watch(Countdown()), 6)
    # With no cluster file, Ray probes cloud metadata addresses, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    private = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(tmp_path),
        "USERPROFILE": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: use the loopback address.
    }
    with tempfile.TemporaryDirectory() as sockets:  # Their names have to be short.
        start = (
            "import ray; ray.init(address='local', num_cpus=1, include_dashboard=False, "
            f"object_store_memory=80 * 2**20, _temp_dir={sockets!r})"
        )
        script = "\n".join([start, *examples(manual), "ray.shutdown()"])
        subprocess.run([sys.executable, "-c", script], env=private, check=True, timeout=300)
    table = nbviz.compare("results/sweep", by="lr", metric="eval_return").table
    assert table.runs.to_dict() == {"lr=0.1": 3, "lr=0.5": 3}


class ToyModel:
    __module__ = "toyrl"

    def __init__(self):
        self.env = gym.make("CartPole-v1")

    def predict(self, observation):
        return 0

    def update(self):
        return 10, 0.5


@runs("docs/development.md")
def test_the_three_recipes_work(manual, monkeypatch):
    monkeypatch.setitem(sys.modules, "toyrl", types.SimpleNamespace(Model=ToyModel))
    names = as_a_script(manual)

    with nbviz.Run([names["ReturnByLength"]()], show=False) as run:
        run.log_episode(7, 3)
    assert titles(run.figure) == ["Return by length"]
    assert run.figure.axes[0].collections[0].get_offsets().tolist() == [[3, 7]]

    Path("a.returns").write_text("10 1.5\n30 2.5\n")
    READERS.append(names["ReturnsReader"]())
    try:
        episodes = nbviz.load(".").episodes
    finally:
        READERS.pop()
    assert episodes[["step", "episode_return"]].to_numpy().tolist() == [[10, 1.5], [30, 2.5]]

    monkeypatch.setitem(sys.modules, "toyrl_library", types.SimpleNamespace(**names))
    monkeypatch.setitem(registry._LIBRARIES, "toyrl", "toyrl_library")
    history = nbviz.train(ToyModel(), total_steps=20, eval_episodes=1, show=False).history
    assert history.metrics.step.tolist() == [10, 20]
    assert history.evaluations.step.tolist() == [0, 10, 20]
    assert len(nbviz.play(ToyModel()).episodes) == 1
