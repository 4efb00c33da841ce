import io
import json
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import pandas as pd
import pytest
from PIL import Image
from support.logs import monitor, scored

import nbviz
from nbviz.cli import main
from nbviz.core.internal import internal


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, returns in {"dqn-0": [1, 10], "dqn-1": [3, 20], "ppo-0": [5, 7, 2]}.items():
        monitor(Path("runs", name), returns)


@pytest.fixture
def command(capsys):
    """Runs a command line, and gives its status, its output and its errors."""

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as exit_:
            status = exit_.code
        return status, *capsys.readouterr()

    return run


def test_panels_and_several_metrics_from_the_keys_of_a_pattern(tmp_path, capsys):
    monitor(tmp_path / "keyed" / "ppo" / "=walk", [1, 2])
    runs = [f"{tmp_path}/keyed/{{algo}}/{{task}}", "--by", "algo", "--panels", "task"]
    assert main(["summary", *runs, "--metrics", "return", "length", "--format", "csv"]) == 0
    rows = [line.split(",")[:7] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows[1] == ["length", "'=walk", "algo=ppo", "1", "20", "20", "10.0"]
    assert main(["summary", *runs]) == 0
    shown = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert shown == [["task", "group", "runs"], ["=walk", "algo=ppo", "1"]]
    assert main(["plot", *runs, "--ylim", "-5", "5", "-o", f"{tmp_path}/keyed.svg"]) == 0


def test_summary_prints_a_table(command):
    status, out, err = command("summary runs/dqn-0 runs/dqn-1 runs/ppo-0 --target 10")
    assert (status, err) == (0, "")
    assert [re.split(r"\s{2,}", line) for line in out.splitlines()[1:]] == [
        ["dqn", "2", "20", "15 (10 to 20)", "15 (10 to 20)", "1", "2 of 2", "20"],
        ["ppo-0", "1", "30", "2", "7", "1", "0 of 1", "-"],
    ]


def test_summary_for_programs(command):
    line = "summary -g 'α, β' runs/dqn-0 runs/dqn-1 -g PPO 'runs/ppo-*' --window 2 --format"
    table = pd.read_csv(io.StringIO(command(f"{line} csv")[1]), index_col="group")
    assert table.final.to_dict() == {"α, β": 8.5, "PPO": 4.5}
    rows = json.loads(command(f"{line} json")[1])
    assert [(row["group"], row["final_low"]) for row in rows] == [("α, β", 5.5), ("PPO", None)]


def test_a_label_cannot_drive_the_terminal(command):
    assert r"\x1b[2J" in command("summary -g '\x1b[2J' runs")[1]


def test_what_the_shells_star_adds_is_left_out_with_a_warning(command):
    Path("runs/notes.md").write_text("to do")
    status, out, err = command("summary runs/dqn-0 runs/dqn-1 runs/notes.md")
    assert (status, len(out.splitlines())) == (0, 2)
    assert err == "nbviz: warning: Left out what holds no logs: runs/notes.md.\n"


def test_plot_draws_what_compare_draws(command):
    flags = "--center median --band minmax --smooth ema --window 2 --each-run --lengths"
    assert command(f"plot runs --by name {flags} --frame-skip 4 --title T")[:2] == (
        0,
        "Drew comparison.png\n",
    )
    options = {"center": "median", "band": "minmax", "smooth": "ema", "window": 2, "title": "T"}
    same = nbviz.compare("runs", by="name", each_run=True, lengths=True, frame_skip=4, **options)
    assert Path("comparison.png").read_bytes() == same.save("same.png").read_bytes()


def test_following_ends_when_the_runs_have_finished(command):
    scored([1], directory="ours")
    status, out, err = command("plot ours --follow --band none -o live.svg")
    assert (status, out) == (0, "Drew live.svg\n")
    assert err.endswith("| done\n")


def test_following_nothing_is_a_failure(command):
    status, _, err = command("plot 'later/*' --follow --timeout 0")
    assert status == 1
    assert err.splitlines()[-1].startswith("nbviz: error: There was nothing to draw. The pattern")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_following_updates_the_file_until_ctrl_c():
    def wait_for_change(before):
        deadline, picture = time.monotonic() + 120, Path("live.png")
        while not picture.exists() or (now := picture.read_bytes()) == before:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        Image.open(io.BytesIO(now)).load()
        return now

    line = ["nbviz", "plot", "runs/*", "-f", "--every-seconds", "0.05", "-o", "live.png"]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            first = wait_for_change(None)
            monitor(Path("runs/ppo-1"), [50, 60])
            wait_for_change(first)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0
        finally:
            process.kill()
            signal.signal(signal.SIGINT, handler)
        assert re.search(r"Followed 4 runs .* interrupted\n$", process.stderr.read())


def test_replay_writes_a_page_or_a_movie(command):
    agent = nbviz.agents.QLearning("FrozenLake-v1", seed=0)
    run = nbviz.train(agent, total_steps=300, eval_episodes=1, directory="lake", show=False)
    assert command("replay lake --at 300")[:2] == (0, "Wrote replay.html\n")
    assert "lake · FrozenLake-v1" in Path("replay.html").read_text(encoding="utf-8")
    assert command("replay lake --at 0 -o first.mp4")[0] == 0
    with av.open("first.mp4") as movie:
        assert (
            len(list(movie.decode(video=0))) == len(internal(run.history).played[0].episodes[0]) + 1
        )


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("draw", 2, "invalid choice"),
        ("plot runs --band sem", 2, "invalid choice"),
        ("plot runs --window 2.5", 2, "--window"),
        ("plot", 1, "Name at least one run"),
        ("plot -g DQN", 1, "a label and then its runs"),
        ("plot nowhere", 1, "no file or folder at nowhere"),
        ("plot 'a\nb'", 1, "no file or folder at a b"),
        ("plot runs -o curves.txt", 1, "must end in .png"),
        ("plot runs -o runs/dqn-0/monitor.csv/a.png", 1, "cannot be written"),
        ("plot runs --timeout 5", 1, "need --follow"),
        ("summary runs --metric loss", 1, "Choose a metric from: 'return', 'length'"),
        ("replay runs/dqn-0", 1, "no evaluations"),
        ("replay runs", 1, "holds 3 runs"),
        ("replay runs/dqn-0 -o a.png", 1, "must end in .html"),
        ("demo --steps 0", 2, "--steps"),
        ("demo -o runs/dqn-0/monitor.csv", 1, "monitor.csv"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(command, line, status, words):
    found, out, err = command(line)
    assert (found, out) == (status, "")
    assert re.fullmatch(r"nbviz: error: .*\n", err)
    assert words in err
    assert list(Path().iterdir()) == [Path("runs")]


@pytest.mark.parametrize("name", ["", "demo", "plot", "summary", "replay", "stop"])
def test_help_has_examples_that_parse(command, monkeypatch, name):
    for module in ("demo", "plot", "summary", "replay", "stop"):
        monkeypatch.setattr(f"nbviz.cli.{module}.run", lambda given: 0)
    status, out, _ = command(f"{name} --help")
    examples = out.partition("\nexamples:\n")[2].splitlines()
    assert status == 0
    assert len(examples) >= 2
    for example in examples:
        assert example.startswith(f"  nbviz {name}")
        assert command(example.removeprefix("  nbviz").partition(">")[0]) == (0, "", "")


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x"])
def test_a_label_in_a_csv_is_no_formula(command, name):
    monitor(Path("odd", name), [-3])
    assert command("summary odd --by name --format csv")[1].splitlines()[1].startswith(f"'{name},")


def test_the_examples_give_the_same_groups_in_a_shell_that_expands_no_wildcards(command):
    monitor(Path("logs/ppo-0"), [1])
    helps = "".join(command(f"{name} --help")[1] for name in ("", "plot", "summary"))
    examples = re.findall(
        r"^ *nbviz (?:plot|summary) (.*runs.*?)(?: -o.*| --center.*)?$", helps, re.M
    )
    examples = [example for example in examples if "--follow" not in example]
    assert len(examples) >= 5
    for example in examples:
        words = [
            str(path) for word in example.split() for path in sorted(Path().glob(word)) or [word]
        ]
        assert command(f"summary {example}") == command(f"summary {' '.join(words)}")
