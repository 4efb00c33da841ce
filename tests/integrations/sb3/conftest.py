import pytest


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """Stable-Baselines3 makes a log folder at every learn()."""
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path / "sb3"))
