"""The dashboard in JupyterLab and Chromium: ``python -m benchmarks.browser [UPDATES]``.

A real kernel runs the cells. The rate counts the changes of the Return panel's curves in the page,
while Q-learning trains with the default dashboard. Memory is that of the page's scripts,
after a garbage collection, as ever more updates of growing curves have been drawn. The control
sends as many updates of a line of text, with no nbviz, to show what JupyterLab keeps of each.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.charts import ChartPage
from support.lab import PATIENCE, Lab, serve

TRAINING = """
import nbviz
nbviz.train(nbviz.agents.QLearning("FrozenLake-v1", seed=0), total_steps=10**8)
"""
BEGIN = """
import random, time, nbviz
run = nbviz.Run().start()
def update(times):
    for _ in range(times):
        run.advance(10)
        run.log_episode(random.random(), 10)
        run.log(loss=random.random())
        run.refresh()
        time.sleep(0.008)
"""
CONTROL = """
import itertools, time
from IPython.display import HTML, display
line, steps = display(HTML(""), display_id=True), itertools.count(10, 10)
def update(times):
    for _ in range(times):
        line.update(HTML(f"{next(steps):,} steps<script>void 0</script>"))
        time.sleep(0.004)
"""
CHANGES = """(plot, seconds) => new Promise((resolve) => {
    let count = 0;
    new MutationObserver(() => count++).observe(plot.querySelector("svg"), {childList: true});
    setTimeout(() => resolve(count / seconds), seconds * 1000);
})"""
BATCHES = 5


def rate(lab):
    charts = ChartPage(lab.page)
    lab.open(TRAINING)
    lab.start(0)
    charts.wait_for_updates("Return", 8)
    print(f"new data on screen: {charts.plot('Return').evaluate(CHANGES, 10):.1f} times a second")
    lab.server.stop_kernels()


def memory(lab, updates, begin):
    tools, batch = lab.page.context.new_cdp_session(lab.page), updates // BATCHES
    lab.open(begin, f"update({batch})")
    cell = lab.run(0)
    for done in range(batch, updates + 1, batch):
        lab.run(1)
        cell.get_by_text(f"{done * 10:,} steps").wait_for()
        tools.send("HeapProfiler.collectGarbage")
        heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
        nodes = tools.send("Memory.getDOMCounters")["nodes"]
        print(f"after {done:,} updates: {heap:.1f} MB, {nodes:,} nodes", flush=True)
    lab.server.stop_kernels()


def main(updates=10_000):
    with (
        tempfile.TemporaryDirectory() as home,
        serve(Path(home)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 1100})
        page.set_default_timeout(PATIENCE * 5)
        rate(Lab(server, page))
        for name, begin in (("nbviz", BEGIN), ("control", CONTROL)):
            print(name)
            memory(Lab(server, page), updates, begin)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
