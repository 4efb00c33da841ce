"""A real JupyterLab on loopback, driven through Chromium."""

import json
import os
import secrets
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import nbformat

from support.kernel import notebook

PATIENCE = 120_000  # Milliseconds. Generous, since a wait ends as soon as it can.
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
}
_VIEWPORT = {"width": 1300, "height": 1100}


def new_page(browser):
    context = browser.new_context(viewport=_VIEWPORT)
    context.set_default_timeout(PATIENCE)
    return context.new_page()


@contextmanager
def serve(home):
    """Start a server that keeps all of its state under ``home``. It has Notebook 7 too."""
    root, token = home / "notebooks", secrets.token_hex(16)
    root.mkdir()
    for plugin, values in _SETTINGS.items():
        path = home / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={root}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    with (home / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not (found := [p for p in home.glob("runtime/jpserver-*.json") if p.stat().st_size]):
            assert process.poll() is None, (home / "server.log").read_text()
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        yield Server(root, f"http://127.0.0.1:{json.loads(found[0].read_text())['port']}", token)
    finally:
        process.terminate()
        process.wait()


class Server:
    def __init__(self, root, url, token):
        self.root, self.url, self.token = root, url, token

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/{path}", headers=headers, method=method)
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")

    def stop_kernels(self):
        for session in self.api("sessions"):
            self.api(f"sessions/{session['id']}", "DELETE")


class Lab:
    """One notebook in one page. ``page.emulate_media(color_scheme="dark")`` changes the theme."""

    def __init__(self, server, page):
        self.server, self.page = server, page
        self.path = server.root / f"{secrets.token_hex(4)}.ipynb"

    def open(self, *cells):
        """Open a new notebook of these code cells, and wait for its kernel."""
        self.open_notebook(notebook(*cells))
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status === 'idle'"
        )

    def open_notebook(self, content):
        """Open a notebook as it is. Its outputs are untrusted, like those of a download."""
        if self.path.exists():
            self.page.goto("about:blank")
        nbformat.write(content, self.path)
        self._visit()

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def start(self, index):
        """Run a cell, and do not wait for it."""
        self.page.evaluate(
            """index => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.deselectAll();
                notebook.activeCellIndex = index;
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )

    def wait(self):
        """Until the cell that was last started has finished."""
        self.page.evaluate("void window.running.then(() => window.running = null)")
        self.page.wait_for_function("window.running === null")

    def run(self, index):
        self.start(index)
        self.wait()
        return self.cell(index)

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)

    def reopen_without_kernel(self):
        """Save, shut the kernel down, and open the saved file again with none."""
        self.command("docmanager:save")
        self.page.goto("about:blank")
        self.server.stop_kernels()
        self._visit(kernel=False)

    def reload(self, meanwhile=lambda: None):
        """Save, leave the page, and open the notebook again with the kernel that it has."""
        self.command("docmanager:save")
        address = self.page.url
        self.page.goto("about:blank")
        meanwhile()
        if "/lab/" in address:
            self._visit()
        else:
            self.page.goto(address)

    def open_in_notebook_7(self, *cells):
        """The same in the one-document interface. It has ``cell``, ``start`` and ``wait``."""
        nbformat.write(notebook(*cells), self.path)
        self.page.goto(f"{self.server.url}/notebooks/{self.path.name}?token={self.server.token}")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )
        self.cell(0).wait_for()

    def tidy_up(self):
        """Close the notebook. Returns whether the page can serve another test."""
        if not self._shows_jupyterlab() or self.page.locator(".jp-Dialog").count():
            return False
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(one => one.dispose())")
        self.page.unroute_all()
        self.page.mouse.move(0, 0)
        self.page.emulate_media(color_scheme="light")
        self.page.set_viewport_size(_VIEWPORT)
        return True

    def _shows_jupyterlab(self):
        return self.page.url.startswith(f"{self.server.url}/lab/")

    def _visit(self, kernel=True):
        if not self._shows_jupyterlab():
            workspace = f"{self.server.url}/lab/workspaces/{secrets.token_hex(4)}"
            self.page.goto(f"{workspace}?token={self.server.token}")
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate(
            """async ([path, kernel]) => {
                await jupyterapp.restored;
                jupyterapp.shell.collapseLeft();
                const kernelPreference = kernel ? undefined : {shouldStart: false, canStart: false};
                const panel = await jupyterapp.commands.execute(
                    "docmanager:open", {path, kernelPreference});
                await panel.context.ready;
                if (!kernel && panel.sessionContext.kernelPreference.shouldStart !== false) {
                    await panel.sessionContext.ready;  // An older JupyterLab starts one anyway.
                    await panel.sessionContext.shutdown();
                }
            }""",
            [self.path.name, kernel],
        )
        self.cell(0).wait_for()
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
