import warnings

import pytest

import nbviz


def _load(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        history = nbviz.load(path)
    shown = [w for w in caught if not issubclass(w.category, DeprecationWarning)]
    return history, [str(w.message) for w in shown]


@pytest.fixture(scope="session")
def clean():
    """Loads a log that must give no warning."""

    def load(path):
        history, messages = _load(path)
        assert messages == []
        return history

    return load


@pytest.fixture(scope="session")
def warned():
    """Loads a log that must give exactly one warning, and returns the history and the text."""

    def load(path):
        history, messages = _load(path)
        assert len(messages) == 1, messages
        return history, messages[0]

    return load


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, untouched, to a name under ``tmp_path``."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def points():
    """A metric's (step, value) pairs."""

    def points(history, name):
        rows = history.metrics[history.metrics.name == name]
        return list(zip(rows.step, rows.value, strict=True))

    return points
