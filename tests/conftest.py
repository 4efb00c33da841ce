import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# No test may open a window, and small networks are quickest on one thread.
for name in ("DISPLAY", "WAYLAND_DISPLAY"):
    os.environ.pop(name, None)
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # They take longer than the tests.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the garbage collector the libraries' objects, which take it a second each time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def program():
    """Finds a program. Its absence skips a test on a user's machine, and fails it in CI."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
        return found

    return find


@pytest.fixture(scope="session")
def browser(program):
    from playwright.sync_api import expect, sync_playwright
    from support.lab import PATIENCE

    expect.set_options(timeout=PATIENCE)
    path = program(
        os.environ.get("NBVIZ_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    from support.lab import new_page

    page = new_page(browser)
    yield page
    page.context.close()


@pytest.fixture(scope="session")
def lab_server(browser, tmp_path_factory):
    from support.lab import serve

    with serve(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="session")
def spare_pages():
    """JupyterLab takes seconds to load, so a test hands its page on to the next."""
    return []


@pytest.fixture
def lab(lab_server, browser, spare_pages):
    from support.lab import Lab, new_page

    lab = Lab(lab_server, spare_pages.pop() if spare_pages else new_page(browser))
    yield lab
    if lab.tidy_up():
        spare_pages.append(lab.page)
    else:
        lab.page.context.close()
    lab_server.stop_kernels()
