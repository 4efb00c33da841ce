import pytest

from nbviz.cli import main


@pytest.fixture(autouse=True)
def no_job_is_left(tmp_path, monkeypatch):
    """A job would outlive a test that fails."""
    monkeypatch.chdir(tmp_path)
    yield
    if folders := [str(path.parent) for path in tmp_path.rglob(".nbviz-job")]:
        main(["stop", *folders])
