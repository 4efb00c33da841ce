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
from nbformat.v4 import new_code_cell
from support.kernel import pictures, printed
from support.lesson_claims import ANSWERED, CLAIMS, PLAIN_LOOP

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
WITH_TORCH = {"01", "03", "03b", "05", "08", "09"}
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


def test_each_lesson_links_to_the_next_and_the_tour_and_the_manual_list_them_in_order():
    names = [path.name for path in NOTEBOOKS]
    lessons = [nbformat.read(path, as_version=4) for path in NOTEBOOKS]
    following = [re.findall(r"Next: \[.*\]\((.*)\)$", one.cells[-1].source) for one in lessons]
    assert following == [*([name] for name in names[1:]), []]
    assert re.findall(r"^\| \[.*\]\((.*)\)", prose(lessons[0]), flags=re.M) == names[1:]
    manual = (FOLDER.parent / "docs" / "teaching.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| \[.*\]\(\.\./notebooks/(.*?)\)", manual, flags=re.M) == names


def answered_cells(notebook):
    """What a student runs again, after copying the folded answers in."""
    folded = "".join(re.findall(r"<details>.*?</details>", prose(notebook), flags=re.S))
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    again = []
    for wrong, right in re.findall(r"Change `(.+?)` to `(.+?)`", folded):
        [source] = [source for source in sources if wrong in source]
        again.append(source.replace(wrong, right))
    for answer in re.findall(r"```python\n(.*?)\n```", folded, flags=re.S):
        [gap] = re.findall(re.escape(answer.splitlines()[0]) + r"(?:\n    .*)+", "\n".join(sources))
        again += [source.replace(gap, answer) for source in sources]
    return [new_code_cell(source) for source in again]


def shown(cells, kind):
    return "".join(one.get("data", {}).get(kind, "") for cell in cells for one in cell.outputs)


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


def execute(notebook, folder):
    """Run it, and return its workers' peak memory. A worker ends with its env, so it is polled."""
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}})
    peaks, done = [0], threading.Event()

    def poll():
        kernel = psutil.Process(client.km.provisioner.pid)
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.3):
                peaks.append(workers_peak(kernel, folder))

    client.on_notebook_start = lambda **_: threading.Thread(target=poll).start()
    try:
        client.execute()
    finally:
        done.set()
    return max(peaks)


@each_notebook
def test_a_lesson_runs_in_under_1_gb_and_shows_what_it_claims(path, tmp_path):
    """One kernel runs it as it is stored, and then with its answers, as a student's does."""
    notebook = nbformat.read(path, as_version=4)
    claims = [CLAIMS.get(path.stem, {}), ANSWERED.get(path.stem, {})]
    assert any(claims)
    assert [claim for some in claims for claim in some if claim not in prose(notebook)] == []
    stored = [cell for cell in notebook.cells if cell.cell_type == "code"]
    answered = answered_cells(notebook)
    if path.stem == "09-does-it-generalise":
        stored.append(new_code_cell(PLAIN_LOOP))
    reporting = [new_code_cell(REPORT.format(claims=some)) for some in claims]
    notebook.cells = [*stored, reporting[0], *answered, reporting[1]]
    workers = execute(notebook, tmp_path)

    first, report = (json.loads(printed(cell)) for cell in reporting)
    cells = stored + answered
    assert first["false"] + report["false"] == []
    assert "".join(printed(cell, "stderr") for cell in cells) == ""  # A failed subplot only warns.
    assert any(map(pictures, cells))
    assert "<source" not in shown(cells, "text/html")  # An untrusted notebook removes it.
    if any("teach.check(" in cell.source for cell in stored):
        assert "still has a gap" in shown(stored, "text/plain")
        assert "Right: " in shown(answered, "text/plain")
    if path.stem == "07-movies-and-sharing":
        assert re.search('<video [^>]*src="data:video/mp4', shown(stored[:1], "text/html"))
    assert report["torch"] == (path.name.split("-")[0] in WITH_TORCH)
    if report["status"] is None:
        pytest.skip("Peak memory is read on Linux only.")
    kernel = peak_bytes(report["status"])
    print(f"{path.name}: {kernel / 1e6:.0f} + {workers / 1e6:.0f} MB, {report['seconds']:.0f} s")
    assert kernel + workers < 1e9
    assert workers or path.stem not in ("01-tour", "06-seeds")  # So the poll sees their workers.
